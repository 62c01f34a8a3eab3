"""The explorer's page in Chromium. The server is a thread, so tests can ask where things are."""

import asyncio
import contextlib
import queue
import re
import shutil
import signal
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

import ardepth
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import observe
from ardepth.viz.explorer import Settings
from ardepth.viz.explorer.server import serve

PATIENCE = 300  # seconds; a first use compiles, perhaps on a busy machine
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def address(session):
    started = queue.Queue()

    def ready(address):
        started.put((address, asyncio.get_running_loop(), asyncio.current_task()))

    def run():
        with contextlib.suppress(asyncio.CancelledError):
            asyncio.run(serve(session, "127.0.0.1", 0, ready))

    thread = threading.Thread(target=run)
    thread.start()
    address, loop, task = started.get(timeout=PATIENCE)
    yield address
    loop.call_soon_threadsafe(task.cancel)
    thread.join()


class User:
    """Each of its actions waits for the page's answer."""

    def __init__(self, page, at):
        self.page, self.mouse, self._at = page, page.mouse, at

    def wait(self):
        self.page.wait_for_selector(".ardepth[aria-busy=false]")

    def read(self, part):
        self.wait()
        return self.page.text_content(f".{part}")

    def score(self, name="AbsRel"):
        return float(re.search(rf"{name} ([\d.]+)", self.read("scores"))[1])

    def on(self, ax, *point):
        (x, y), box = self._at(ax, *point), self.page.locator(".figure").bounding_box()
        return np.array([box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"]])

    def knob(self, name):
        slider = self.page.locator(f"[name={name}]")
        box, at = slider.bounding_box(), slider.evaluate("input => input.value / input.max")
        return np.array([box["x"] + 8 + at * (box["width"] - 16), box["y"] + box["height"] / 2])

    def drag(self, start, end):
        self.mouse.move(*map(float, start))
        self.mouse.down()
        self.mouse.move(*map(float, end), steps=2)
        self.mouse.up()
        self.wait()


@pytest.fixture
def user(address, at):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 580})
        page.set_default_timeout(1000 * PATIENCE)
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(address)
        user = User(page, at)
        user.wait()
        yield user
        browser.close()
    assert not problems


def test_the_keyboard_and_a_box_change_the_numbers_rightly(user, explorer, room):
    truth, prior, keys = room.truth, room.priors["warped"].values, user.page.keyboard
    sparse, scored = observe(truth, "grid")

    def expected(depth, region=scored):
        return pytest.approx(absrel(depth, truth, region), abs=6e-5)

    keys.press("Tab")
    for lam in (1, 0.95, 0.9):
        response = ardepth.fit_response(prior, sparse, lam=lam, prior_kind="depth")
        assert user.score() == expected(response(prior))
        keys.press("ArrowLeft")
    user.page.click("text=Reset")

    ax, box = next(iter(explorer.figure.pictures)), np.zeros(truth.shape, bool)
    user.drag(user.on(ax, 29.5, 19.5), user.on(ax, 99.5, 79.5))
    user.page.focus("[name=stage]")
    keys.press("ArrowDown")
    assert user.read("command").endswith("--stage=paper --remove=30,20,100,80")
    box[20:80, 30:100] = True
    depth = ardepth.complete(prior, sparse * ~box, method="paper", prior_kind="depth").depth
    assert user.score() == expected(depth)
    assert user.score("AbsRel in boxes") == expected(depth, box & scored)

    with user.page.expect_download() as download:
        user.page.click("text=Download the figure")
    with Image.open(download.value.path()) as figure:
        assert figure.width > 1500


def test_double_clicks_and_releases_outside_leave_it_working(user, explorer, tmp_path):
    for button in ("Fit λ", "Reset", "Save"):
        user.page.get_by_role("button", name=button).dblclick()
    assert "explorer-2.png" in user.read("note") and (tmp_path / "explorer-2.png").exists()
    assert user.page.evaluate("document.querySelector('.command').offsetTop + 16 <= innerHeight")
    assert explorer.outcome.settings == Settings()

    user.mouse.dblclick(*user.knob("lam").tolist())
    user.drag(user.knob("anchors"), user.knob("anchors") + (-30, 600))
    user.drag(user.knob("noise"), user.knob("noise") + (30, 600))
    settings = explorer.outcome.settings
    assert settings.anchors and settings.noise > 0
    user.mouse.move(60, 250, steps=3)
    user.mouse.move(900, 15, steps=3)
    user.page.click("text=Undo box")
    assert "noise added" in user.read("caption") and explorer.outcome.settings == settings

    ax = next(iter(explorer.figure.pictures))
    user.drag(user.on(ax, 40, 40), user.on(ax, 40, 40) + 1)
    assert explorer.outcome.settings == settings
    for corner, outside in (((99.5, 69.5), (1400, 700)), ((29.5, 19.5), (-20, -20))):
        user.drag(user.on(next(iter(explorer.figure.pictures)), *corner), outside)
    assert explorer.outcome.settings.remove == ((100, 70, 128, 96), (0, 0, 30, 20))
    user.page.click("text=Undo box")
    assert user.read("command").endswith("--remove=100,70,128,96")


def test_maps_zoom_pan_and_enlarge_together(user, explorer):
    first, *others = explorer.figure.pictures
    point = user.on(first, 40, 30)
    user.mouse.move(*point.round().tolist())
    before = user.read("readout")
    user.mouse.wheel(0, -400)
    user.page.wait_for_selector("text=zoom 2.44×")
    assert user.read("readout") == before
    left = first.get_xlim()[0]
    user.page.keyboard.down("Shift")
    user.drag(point, point - (40, 0))
    user.page.keyboard.up("Shift")
    assert first.get_xlim()[0] > left + 5 and not explorer.outcome.settings.remove
    assert all(ax.get_xlim() == first.get_xlim() for ax in others)

    picture = user.page.get_attribute("img", "src")
    user.mouse.dblclick(*user.on(others[1], 55, 30).tolist())
    assert "--view=error" in user.read("command")
    (enlarged,) = explorer.figure.pictures
    assert enlarged.bbox.width > 2 * first.bbox.width and enlarged.get_xlim() == first.get_xlim()
    assert user.page.get_attribute("img", "src") != picture


def test_with_no_screen_it_prints_an_address_and_serves_until_ctrl_c(monkeypatch, capsys):
    monkeypatch.setattr("ardepth.viz.explorer.window.toolkit", lambda: None)
    monkeypatch.setattr("ardepth.viz.explorer.window.has_screen", lambda: False)
    ctrl_c = threading.get_ident(), signal.SIGINT
    monkeypatch.setattr(
        "ardepth.viz.explorer.display.rehearse", lambda *_: signal.pthread_kill(*ctrl_c)
    )
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have ignored it
    try:
        explorer = ardepth.explore(size=(96, 128))
    finally:
        signal.signal(signal.SIGINT, before)
    assert "Explorer at http://127.0.0.1:" in capsys.readouterr().out and explorer.outcome.lam == 1


def test_only_the_announced_address_is_served(address):
    url = urlsplit(address)
    assert url.hostname == "127.0.0.1"

    def status(path):
        connection = HTTPConnection(url.hostname, url.port, timeout=PATIENCE)
        connection.request("GET", path)
        code = connection.getresponse().status
        connection.close()
        return code

    assert status(url.path) == 200
    assert {status(path) for path in ("/", "/socket", "/explorer.png", f"/{'0' * 32}/")} == {404}


def test_a_page_of_another_origin_cannot_open_the_socket(address):
    async def first_message(origin):
        url = f"ws{address.removeprefix('http')}socket"
        request = HTTPRequest(url, headers={"Origin": origin}, request_timeout=PATIENCE)
        socket = await websocket_connect(request)
        await socket.write_message("[]")
        message = await socket.read_message()
        socket.close()
        while await socket.read_message() is not None:
            pass
        return message

    assert "caption" in asyncio.run(first_message(f"http://{urlsplit(address).netloc}"))
    with pytest.raises(HTTPClientError, match="403"):
        asyncio.run(first_message("http://elsewhere.example"))
