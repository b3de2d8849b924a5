"""Opens a store when a line comes in, and kills itself after the migration's Nth statement.

With N = 0 it lives, makes one write, and prints how many statements the migration ran.
"""

import os
import signal
import sys

from tests.support.embedders import Hashing
from wellworn import Memory
from wellworn.store import schema


def main(db, fatal):
    statements, migrate = 0, schema.migrate

    def count(frame, event, argument):
        nonlocal statements
        if event == "return" and frame.f_code.co_name == "run":
            statements += 1
            if statements == int(fatal):
                os.kill(os.getpid(), signal.SIGKILL)

    def watched(connection, version):
        sys.setprofile(count if version else None)
        migrate(connection, version)
        sys.setprofile(None)

    schema.migrate = watched
    print("ready", flush=True)
    sys.stdin.readline()
    with Memory(db, scope="newcomers", embedder=Hashing()) as memory:
        memory.remember(f"Process {os.getpid()} was here")
    print(statements)


if __name__ == "__main__":
    main(*sys.argv[1:])
