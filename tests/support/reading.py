"""Short ways to look at results."""

import subprocess
import sys


def texts(records):
    return [record.text for record in records]


def recalled(memory, query, **options):
    return texts(memory.recall(query, **options).items)


def stored_bytes(sqlite_path):
    """Every byte of a store's files. Read by another process, since a close here drops locks."""
    script = "import sys; [sys.stdout.buffer.write(open(p, 'rb').read()) for p in sys.argv[1:]]"
    files = [str(path) for path in sqlite_path.parent.iterdir()]
    command = [sys.executable, "-S", "-c", script, *files]
    return subprocess.run(command, capture_output=True, check=True).stdout
