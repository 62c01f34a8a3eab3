"""Puts an explorer in a desktop window, a notebook or a browser."""

import asyncio
import contextlib
import os
import sys
import threading
import webbrowser
from typing import Any, Literal, cast

import matplotlib
from matplotlib.backends import backend_registry

from ardepth.runtime.extras import require
from ardepth.viz.explorer import layout, study
from ardepth.viz.explorer.app import Explorer

Display = Literal["auto", "window", "notebook", "browser", "none"]
LOOPBACK = "127.0.0.1"


def choose(display: Display) -> Display:
    """Resolves "auto", and raises early if the display cannot work here."""
    if display == "auto":
        display = "notebook" if _in_notebook() else "window" if _has_window() else "browser"
    if display == "window" and not _has_window():
        raise ValueError("no window can open without a screen and Tk or Qt: display in the browser")
    if display == "notebook" and not _in_notebook():
        raise ValueError("the notebook display only works inside Jupyter")
    if display == "browser" and _in_notebook():
        raise ValueError("inside Jupyter, use the notebook display")
    if display == "browser":
        require("tornado", "explore")
    if display == "notebook":
        backend = matplotlib.get_backend()
        require("ipympl", "explore")
        if matplotlib.get_backend() != backend:  # its import takes over every later plot
            matplotlib.use(backend)
    return display


def show(explorer: Explorer, display: Display, host: str = LOOPBACK, port: int = 0) -> None:
    """Shows it on a display from `choose`. A window or a browser blocks until it is ended."""
    if display == "notebook":
        _show_in_notebook(explorer)
    elif display == "window":
        _show_in_window(explorer)
    elif display == "browser":
        from ardepth.viz.explorer.server import serve

        def ready(address: str) -> None:
            print(f"Explorer at {address} (Ctrl+C stops it)", flush=True)
            _compile_ahead(explorer)
            if _has_screen():
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(serve(explorer, host, port, ready))


def _show_in_window(explorer: Explorer) -> None:
    from matplotlib import pyplot

    def existing(**options: Any) -> Any:
        return explorer.figure

    with matplotlib.rc_context({"toolbar": "none"}):
        window: Any = pyplot.figure("ardepth explorer", FigureClass=cast(Any, existing))
    window.canvas.mpl_disconnect(window.canvas.manager.key_press_handler_id)
    window.stale_callback = None  # it asks for its own draws
    _compile_ahead(explorer)
    with contextlib.suppress(KeyboardInterrupt):
        pyplot.show(block=True)
    pyplot.close(window)


def _show_in_notebook(explorer: Explorer) -> None:
    """On a canvas of its own, so that the notebook's other plots keep their backend."""
    from ipympl.backend_nbagg import Canvas, FigureManager
    from IPython.display import display

    explorer.figure.set(dpi=80, size_inches=layout.NOTEBOOK_SIZE)
    canvas = Canvas(explorer.figure)
    canvas.mpl_disconnect(FigureManager(canvas, 0).key_press_handler_id)
    canvas.header_visible = canvas.footer_visible = canvas.toolbar_visible = False
    canvas.explorer = explorer  # callbacks are weak references, and the caller may keep none
    display(canvas)
    _compile_ahead(explorer)


def _compile_ahead(explorer: Explorer) -> None:
    """Compiles the other stages while the user looks at the first."""
    threading.Thread(target=study.rehearse, args=[explorer.outcome]).start()


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _has_screen() -> bool:
    named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(named) or sys.platform in ("darwin", "win32")


def _has_window() -> bool:
    from matplotlib import pyplot

    return backend_registry.resolve_backend(pyplot.get_backend())[1] is not None
