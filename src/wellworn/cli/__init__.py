"""The `wellworn` command. Results go to stdout; progress, warnings and errors to stderr."""

import io
import logging
import sys

from wellworn.errors import WellwornError


def main() -> None:
    _speak_utf8()
    logging.basicConfig(format="wellworn: %(message)s", level=logging.WARNING)
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        # A hook must start quickly, and must not fail its harness even on bad arguments.
        from wellworn.integrations.claude_code import hook

        sys.exit(hook.main(sys.argv[2:]))
    from wellworn.cli.app import app
    from wellworn.cli.common import note

    try:
        app(prog_name="wellworn")
    except (WellwornError, OSError) as error:
        note(f"wellworn: {error}")
        sys.exit(1)


def _speak_utf8() -> None:
    """A legacy console encoding would lose or refuse most of the world's text."""
    for stream, errors in ((sys.stdin, "strict"), (sys.stdout, "replace"), (sys.stderr, "replace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)
