"""`python -m wellworn`."""

import os
import sys

# `-m` puts the working directory first, where a project's `logging.py` would be taken for Python's.
if not sys.flags.safe_path and os.path.exists(sys.path[0]) and os.path.samefile(sys.path[0], "."):
    del sys.path[0]

from wellworn.cli import main

main()
