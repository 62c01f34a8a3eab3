"""The `ardepth` command. Each subcommand is the function of its name in the module of its name.

Help and mistakes in the options are answered before JAX loads, so a subcommand imports what it runs
only when it runs, and then turns the compilation cache on.
"""

import atexit
import gc
import importlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import partial

import typer

from ardepth.runtime.extras import MissingExtra
from ardepth.runtime.waiting import waiting

COMMANDS = {
    "demo": "Complete a generated scene, and save a picture of the method.",
    "complete": "Turn a prior or a photo, and sparse measurements, into dense metric depth.",
    "evaluate": "Score methods against true depth.",
    "explore": "See how the response's coordinate changes the fit.",
}


def main() -> None:
    """Runs the command. Only the chosen subcommand is imported, as the others are slow to load."""
    # Imports and traces make millions of lasting objects, in which there is no garbage to find.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app = _program(no_args_is_help=True)
    app.callback(help="Training-free depth completion.")(lambda: None)
    asked = next((word for word in sys.argv[1:] if word in COMMANDS), None)
    for name, summary in COMMANDS.items():
        if name == asked:
            command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
            # typer would keep the docstring's line breaks, on top of the terminal's own.
            text = re.sub(r"(?<=\S)\n(?=\S)", " ", inspect.getdoc(command) or "")
            app.command(name, help=text, short_help=summary)(command)
        else:
            app.command(name, short_help=summary)(lambda: None)
    _start(app)


def run(*commands: Callable[..., None]) -> None:
    """Runs a script's typer-annotated functions as a program, with the compilation cache on."""
    from ardepth.runtime.cache import enable_compilation_cache

    app = _program()
    for command in commands:
        app.command()(command)
    enable_compilation_cache()
    _start(app)


_program = partial(typer.Typer, add_completion=False, pretty_exceptions_enable=False)


def _start(app: typer.Typer) -> None:
    """Runs `app` with notices during long waits. Bad input gives one line and exit status 1."""
    try:
        with waiting.shown_by(lambda line: print(line, file=sys.stderr, flush=True)):
            app()
    except (ValueError, OSError, MissingExtra) as error:
        sys.exit(f"error: {error}")
