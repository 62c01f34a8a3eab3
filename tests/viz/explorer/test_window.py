"""The desktop windows, driven by their toolkits' own events on a virtual screen."""

import shutil
import subprocess

import pytest

from ardepth.viz.explorer import Settings
from ardepth.viz.explorer.window import QtWindow, TkWindow


@pytest.fixture
def screen(module, monkeypatch):
    pytest.importorskip(module, exc_type=ImportError)
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb on PATH")
    # Xlib ends a process whose screen goes away, so this one lasts until its last client has left.
    server = subprocess.Popen(["Xvfb", "-displayfd", "1", "-terminate"], stdout=subprocess.PIPE)
    with server.stdout:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
    server.returncode = 0  # nobody waits for it


class Tk:
    def __init__(self, session):
        self.window = TkWindow(session)
        self.wait, self.close = self.window.root.update, self.window.root.destroy

    def click(self, name):
        for event in ("<Enter>", "<ButtonPress-1>", "<ButtonRelease-1>"):
            self.window.widgets[name].event_generate(event, x=9, y=9)

    def key(self, name, key):
        self.window.widgets[name].focus_force()
        self.wait()
        self.window.widgets[name].event_generate(f"<{key}>")

    def choose_next(self, name):
        self.window.widgets[name].current(self.window.widgets[name].current() + 1)
        self.window.widgets[name].event_generate("<<ComboboxSelected>>")

    def drag(self, *points):
        widget = self.window.canvas.get_tk_widget()
        for event, (x, y) in zip(("<ButtonPress-1>", "<ButtonRelease-1>"), points, strict=True):
            x, y = x * widget.winfo_width(), (1 - y) * widget.winfo_height()
            widget.event_generate(event, x=round(x), y=round(y))


class Qt:
    def __init__(self, session):
        from PySide6 import QtCore, QtTest, QtWidgets

        self.window, self.test, self.core = QtWindow(session), QtTest.QTest, QtCore
        self.wait, self.close = QtWidgets.QApplication.processEvents, self.window.root.close

    def click(self, name):
        self.test.mouseClick(self.window.widgets[name], self.core.Qt.LeftButton)

    def key(self, name, key):
        self.test.keyClick(self.window.widgets[name], getattr(self.core.Qt, f"Key_{key}"))

    def choose_next(self, name):
        self.key(name, "Down")

    def drag(self, *points):
        canvas = self.window.canvas
        for send, (x, y) in zip(
            (self.test.mousePress, self.test.mouseRelease), points, strict=True
        ):
            at = self.core.QPoint(round(x * canvas.width()), round((1 - y) * canvas.height()))
            send(canvas, self.core.Qt.LeftButton, pos=at)


@pytest.mark.parametrize(("toolkit", "module"), [(Tk, "tkinter"), (Qt, "PySide6.QtWidgets")])
def test_a_window_follows_its_controls(toolkit, screen, explorer, session, at, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    user = toolkit(session)
    try:
        user.wait()
        for button in ("fit", "fit", "reset", "reset"):
            user.click(button)
            assert (explorer.outcome.settings.lam is None) == (button == "fit")
        user.key("lam", "Left")
        user.choose_next("stage")
        user.wait()
        user.wait()
        user.drag(at(next(iter(explorer.figure.pictures)), 99.5, 69.5), (1.2, -0.2))
        assert explorer.outcome.settings == Settings(
            lam=0.95, stage="paper", remove=((100, 70, 128, 96),)
        )
    finally:
        user.wait()
        user.close()
