"""`ardepth explore` as a process, driven by Chromium."""

import asyncio
import io
import os
import re
import shutil
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

import ardepth
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import observe

PATIENCE = 300  # seconds; a first use compiles, perhaps on a busy machine
# A shell's background job would inherit an ignored Ctrl+C.
PROGRAM = """
import signal, ardepth.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
ardepth.cli.main()
"""
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def address():
    """The explorer of the `room` fixture, started with no screen and ended as by Ctrl+C."""
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, "explore", "--size=96x128"],
        env=os.environ | {"DISPLAY": "", "WAYLAND_DISPLAY": "", "MPLBACKEND": "agg"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            announcement = process.stdout.readline()
            assert announcement, process.stderr.read()
            yield announcement.split()[2]
            process.send_signal(signal.SIGINT)
            farewell, errors = process.communicate(timeout=PATIENCE)
            assert process.returncode == 0 and "Traceback" not in errors, errors
            assert "ardepth explore --scene=room" in farewell
        finally:
            process.kill()


@pytest.fixture
def page(address):
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1340, "height": 696})  # the figure's own size
        page.set_default_timeout(1000 * PATIENCE)
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(address)
        yield page
        browser.close()
    assert not problems


def test_slider_stage_and_box_change_the_numbers_rightly(page, explorer, room):
    """The local `explorer` only says where things are; expected numbers come from the library."""
    truth, prior = room.frame.depth, room.frame.priors["warped"].values
    sparse, scored = observe(truth, "grid")

    def drag(transform, start, end=None):
        (x0, y0), (x1, y1) = transform.transform([start, end or start])
        page.mouse.move(x0, 670 - y0)
        page.mouse.down()
        page.mouse.move(x1, 670 - y1, steps=4)
        page.mouse.up()

    def shown(awaited, score="AbsRel"):
        expect(page.locator("#summary")).to_contain_text(awaited, timeout=1000 * PATIENCE)
        return float(re.search(rf"; {score} ([\d.]+)", page.text_content("#summary"))[1])

    def calibrated(lam, sparse=sparse):
        return ardepth.fit_response(prior, sparse, lam=lam, prior_kind="depth")(prior)

    def expected(depth, region=scored):
        return pytest.approx(absrel(depth, truth, region), abs=6e-5)

    in_depth, pearson = shown("λ 1.00"), shown("λ 1.00", "Pearson")
    assert in_depth == expected(calibrated(1))

    drag(explorer.controls.sliders["lam"].ax.transData, (1, 0.5), (-1, 0.5))
    in_disparity = shown("λ -1.00")
    assert in_disparity == expected(calibrated(-1)) and in_disparity < 0.8 * in_depth
    assert shown("λ -1.00", "Pearson") > pearson

    label = explorer.controls.choices["stage"].labels[1]
    drag(label.get_transform(), np.add(label.get_position(), (0.1, 0)).tolist())
    completed = shown("paper's method")
    assert completed == expected(ardepth.solve_residual(calibrated(-1), sparse).depth)
    assert completed < in_disparity

    drag(explorer.pictures.axes[1].transData, (29.5, 19.5), (99.5, 79.5))
    holed = shown("in boxes")
    assert page.text_content("#command").endswith("--lam=-1.0 --stage=paper --remove=30,20,100,80")
    box = np.zeros(truth.shape, bool)
    box[20:80, 30:100] = True
    depth = ardepth.solve_residual(calibrated(-1, sparse * ~box), sparse * ~box).depth
    assert holed == expected(depth) and holed > completed
    assert shown("in boxes", "AbsRel in boxes") == expected(depth, box & scored)

    # The page shows the same picture as the figure, to within JPEG's error.
    explorer.set(lam=-1.0, stage="paper", remove=[(30, 20, 100, 80)])
    drawn = np.asarray(explorer.figure.canvas.buffer_rgba())[..., :3].astype(int)
    for _ in range(100):
        seen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))[:670]
        if (differing := np.mean(np.abs(seen - drawn) > 60)) < 1e-3:
            break
    assert differing < 1e-3

    with page.expect_download() as download:
        page.click("text=Download the figure")
    with Image.open(download.value.path()) as figure:
        assert figure.width > 1500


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
        message = await socket.read_message()
        socket.close()
        while await socket.read_message() is not None:
            pass
        return message

    assert "resize" in asyncio.run(first_message(f"http://{urlsplit(address).netloc}"))
    with pytest.raises(HTTPClientError, match="403"):
        asyncio.run(first_message("http://elsewhere.example"))
