"""`python -m wellworn`."""

from wellworn.cli import main

main()
