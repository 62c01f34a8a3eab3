"""`python -m ardepth` is the `ardepth` command."""

from ardepth.cli import main

main()
