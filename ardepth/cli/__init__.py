"""The `ardepth` command. Each subcommand is the function of its name in the module of its name."""

import importlib
import sys
from collections.abc import Callable

import typer

from ardepth.runtime.cache import enable_compilation_cache
from ardepth.runtime.extras import MissingExtra

COMMANDS = ("demo", "complete", "evaluate", "explore")


def run(*commands: Callable[..., None], group: bool = False) -> None:
    """Runs typer-annotated functions as a program; bad input ends in one line and exit status 1."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=group)
    if group:
        app.callback(help="Training-free depth completion.")(lambda: None)
    for command in commands:
        app.command()(command)
    enable_compilation_cache()
    try:
        app()
    except (ValueError, OSError, MissingExtra) as error:
        sys.exit(f"error: {error}")


def main() -> None:
    """Imports only the subcommand that is asked for, as the others are slow to load."""
    names = [name for name in COMMANDS if [name] == sys.argv[1:2]] or COMMANDS
    modules = {name: importlib.import_module(f"{__name__}.{name}") for name in names}
    run(*(getattr(module, name) for name, module in modules.items()), group=True)
