"""The `ardepth` command."""

import sys

import typer

from ardepth.cli.cache import enable_compilation_cache
from ardepth.cli.complete import complete
from ardepth.cli.demo import demo

app = typer.Typer(
    help="Training-free depth completion.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, complete):
    app.command()(command)


def main() -> None:
    """Runs a command; bad input ends in one line and exit status 1."""
    enable_compilation_cache()
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")
