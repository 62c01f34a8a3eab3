"""Serves an explorer to a browser, with matplotlib's own web client.

The address holds a random token, without which nothing is served, and the socket refuses pages of
other origins. So neither another user of the machine nor another web page can drive it.
"""

import asyncio
import io
import json
import secrets
from collections.abc import Callable
from importlib import resources
from typing import Any

import numpy as np
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore, FigureManagerWebAgg
from PIL import Image
from tornado import httpserver, netutil, web, websocket

from ardepth.viz.explorer.app import Explorer
from ardepth.viz.explorer.readout import summary

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; img-src blob: data:; "
    "connect-src 'self'; frame-ancestors 'none'"
)


class Manager(FigureManagerWebAgg):
    """Sends each frame as a JPEG, several times as fast to encode as the usual PNG."""

    explorer: Explorer

    def refresh_all(self) -> None:
        if self.canvas.is_saving():  # the canvas holds the saved figure, not the view
            return
        pixels = np.asarray(self.canvas.buffer_rgba())  # type: ignore[attr-defined]
        image = Image.frombuffer("RGBX", pixels.shape[1::-1], pixels, "raw", "RGBX", 0, 1)
        frame = io.BytesIO()
        image.save(frame, "jpeg", quality=92, subsampling=0)
        state = {"summary": summary(self.explorer.outcome), "command": self.explorer.command()}
        for socket in self.web_sockets:
            socket.send_binary(frame.getvalue())
            socket.send_json({"type": "state"} | state)


class Page(web.RequestHandler):
    """The page, its script, and the current view as a file."""

    def get(self, name: str) -> None:
        files = resources.files(__package__)
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("Cache-Control", "no-store")
        if name == "page.js":
            self.set_header("Content-Type", "text/javascript; charset=utf-8")
            self.write(Manager.get_javascript() + (files / name).read_text(encoding="utf-8"))
        elif name == "explorer.png":
            self.set_header("Content-Type", "image/png")
            self.write(self.settings["manager"].explorer.render())
        else:
            self.write((files / "page.html").read_bytes())


class Socket(websocket.WebSocketHandler):
    """Carries events in and frames out. The figure has one size, so the newest page takes over."""

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)
        manager = self.settings["manager"]
        for older in [*manager.web_sockets]:
            older.on_close()
            older.close(reason="The explorer is open in another tab.")
        manager.add_web_socket(self)

    def on_close(self) -> None:
        self.settings["manager"].web_sockets.discard(self)

    def on_message(self, message: str | bytes) -> None:
        event = json.loads(message)
        if event["type"] != "supports_binary":
            self.settings["manager"].handle_json(event)

    def send_json(self, content: dict[str, Any]) -> None:
        self._send(json.dumps(content))

    def send_binary(self, content: bytes) -> None:
        self._send(content)

    def _send(self, content: str | bytes) -> None:
        try:
            sent = self.write_message(content, binary=isinstance(content, bytes))
            sent.add_done_callback(lambda done: done.cancelled() or done.exception())
        except websocket.WebSocketClosedError:  # the tab was closed while a frame was drawn
            self.on_close()


def attach(explorer: Explorer) -> Any:
    """Moves the explorer's figure to a browser's canvas, and returns that canvas's manager."""
    manager: Any = Manager(FigureCanvasWebAggCore(explorer.figure), 0)
    manager.explorer = explorer
    manager.canvas.mpl_disconnect(manager.key_press_handler_id)  # matplotlib's own shortcuts
    return manager


async def serve(explorer: Explorer, host: str, port: int, ready: Callable[[str], Any]) -> None:
    """Calls `ready` with the page's address, then serves until it is cancelled."""
    if not 0 <= port <= 65535:
        raise ValueError(f"port must be from 0 to 65535, not {port}")
    if not host:
        raise ValueError("host is empty: name the address to listen on")
    try:
        sockets = netutil.bind_sockets(port, host)
    except OSError as error:
        raise ValueError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    manager = attach(explorer)
    token = secrets.token_hex(16)
    routes: list[Any] = [(f"/{token}/(|page.js|explorer.png)", Page), (f"/{token}/socket", Socket)]
    application = web.Application(routes, manager=manager, log_function=lambda request: None)
    server = httpserver.HTTPServer(application)
    server.add_sockets(sockets)
    try:
        name = f"[{host}]" if ":" in host else host
        ready(f"http://{name}:{sockets[0].getsockname()[1]}/{token}/")
        await asyncio.Event().wait()
    finally:
        server.stop()
        for socket in [*manager.web_sockets]:
            socket.close()
