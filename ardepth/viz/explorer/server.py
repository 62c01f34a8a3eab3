"""Serves an explorer to a browser.

The address holds a random token, without which nothing is served, and the socket refuses pages of
other origins. So neither another user of the machine nor another web page can drive it.
"""

import asyncio
import contextlib
import json
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tornado import httpserver, netutil, web, websocket

from ardepth.viz.explorer.board import render
from ardepth.viz.explorer.session import Session

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; frame-ancestors 'none'"
)
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".png": "image/png"}


class Page(web.RequestHandler):
    """The page's files, and the current view as a picture."""

    def get(self, name: str) -> None:
        file = Path(__file__).with_name(name or "page.html")
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("Cache-Control", "no-store")
        self.set_header("Content-Type", _TYPES[file.suffix])
        outcome = self.settings["session"].explorer.outcome
        self.write(render(outcome, "png") if file.suffix == ".png" else file.read_bytes())


class Socket(websocket.WebSocketHandler):
    """Carries actions and replies. The figure has one size, so the newest page takes over."""

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)
        for older in self.settings["pages"]:
            older.close(reason="The explorer is open in another tab. Reload to use it here.")
        self.settings["pages"][:] = [self]

    async def on_message(self, message: str | bytes) -> None:
        with contextlib.suppress(websocket.WebSocketClosedError):  # the tab was closed meanwhile
            await self.write_message(self.settings["session"].reply(json.loads(message)))


async def serve(session: Session, host: str, port: int, ready: Callable[[str], Any]) -> None:
    """Calls `ready` with the page's address, then serves until it is cancelled."""
    if not 0 <= port <= 65535:
        raise ValueError(f"port must be from 0 to 65535, not {port}")
    if not host:
        raise ValueError("host is empty: name the address to listen on")
    try:
        sockets = netutil.bind_sockets(port, host)
    except OSError as error:
        raise ValueError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    pages: list[Socket] = []
    token = secrets.token_hex(16)
    files = rf"/{token}/(|page\.js|panel\.js|panel\.css|explorer\.png)"
    routes: list[Any] = [(files, Page), (f"/{token}/socket", Socket)]
    application = web.Application(routes, session=session, pages=pages, log_function=lambda _: None)
    server = httpserver.HTTPServer(application)
    server.add_sockets(sockets)
    try:
        name = f"[{host}]" if ":" in host else host
        ready(f"http://{name}:{sockets[0].getsockname()[1]}/{token}/")
        await asyncio.Event().wait()
    finally:
        server.stop()
        for socket in pages:
            socket.close()
