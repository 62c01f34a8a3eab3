"""Puts an explorer in a desktop window, a notebook or a browser."""

import asyncio
import contextlib
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Literal

from ardepth.runtime.extras import require
from ardepth.viz.explorer import window
from ardepth.viz.explorer.app import Explorer
from ardepth.viz.explorer.board import render
from ardepth.viz.explorer.session import Session
from ardepth.viz.explorer.study import rehearse

Display = Literal["auto", "window", "notebook", "browser", "none"]
LOOPBACK = "127.0.0.1"


def choose(display: Display) -> Display:
    """Resolves "auto", and raises early if the display cannot work here."""
    if display == "auto":
        display = "notebook" if _in_notebook() else "window" if window.toolkit() else "browser"
    if display == "window" and not window.toolkit():
        raise ValueError("no window can open without a screen and Tk or Qt: display in the browser")
    if display == "notebook" and not _in_notebook():
        raise ValueError("the notebook display only works inside Jupyter")
    if display == "browser" and _in_notebook():
        raise ValueError("inside Jupyter, use the notebook display")
    if display in ("browser", "notebook"):
        require("tornado" if display == "browser" else "anywidget", "explore")
    return display


def show(explorer: Explorer, display: Display, host: str = LOOPBACK, port: int = 0) -> None:
    """Shows it on a display from `choose`. A window or a browser blocks until it is ended."""
    session = Session(explorer)
    # The other stages compile while the user looks at the first.
    ahead = threading.Thread(target=rehearse, args=[explorer.subject, explorer.outcome.settings])

    def ready(address: str) -> None:
        print(f"Explorer at {address} (Ctrl+C stops it)", flush=True)
        ahead.start()
        if window.has_screen():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with contextlib.suppress(KeyboardInterrupt):
        if display == "notebook":
            _show_in_notebook(session)
            ahead.start()
        elif display == "window" and (toolkit := window.toolkit()):
            ahead.start()
            toolkit(session).run()
        elif display == "browser":
            from ardepth.viz.explorer.server import serve

            asyncio.run(serve(session, host, port, ready))


def _show_in_notebook(session: Session) -> None:
    """The browser's page as a widget, over the kernel's own channel."""
    from anywidget import AnyWidget
    from IPython.display import display

    class Panel(AnyWidget):
        _esm = Path(__file__).with_name("panel.js").read_text(encoding="utf-8")
        _css = Path(__file__).with_name("panel.css").read_text(encoding="utf-8")

    panel = Panel()
    panel.on_msg(lambda _, actions, buffers: panel.send(session.reply(actions)))
    session.explorer.on_set = lambda: None if session.busy else panel.send(session.reply([]))
    still = {"image/png": render(session.explorer.outcome, "png")}  # for viewers with no kernel
    widget = {"model_id": panel.model_id, "version_major": 2, "version_minor": 0}
    display(still | {"application/vnd.jupyter.widget-view+json": widget}, raw=True)


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")
