"""Records explorer.gif beside this file, on a generated scene. It needs Playwright and Chromium."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright


def record(page: Page) -> list[tuple[Image.Image, int]]:
    """Each frame, and its milliseconds on screen."""
    frames = []

    def keep(duration: int) -> None:
        page.wait_for_selector(".ardepth[aria-busy=false]", timeout=300_000)
        frames.append((Image.open(io.BytesIO(page.screenshot())).convert("RGB"), duration))

    keep(1800)
    for stop in range(100, 45, -10):
        page.fill("[name=lam]", str(stop))
        keep(260)
    page.click("text=Fit λ")
    keep(1800)
    page.select_option("[name=stage]", "paper")
    keep(1800)
    page.mouse.move(585, 475)
    page.mouse.down()
    page.mouse.move(680, 580)
    page.mouse.up()
    keep(1800)
    page.select_option("[name=view]", "compare")
    keep(3000)
    return frames


def main() -> None:
    command = [sys.executable, "-m", "ardepth", "explore", "--display=browser"]
    screenless = os.environ | {"DISPLAY": "", "WAYLAND_DISPLAY": ""}
    with subprocess.Popen(command, env=screenless, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1340, "height": 700})
                page.goto(server.stdout.readline().split()[2])
                images, durations = zip(*record(page), strict=True)
        finally:
            server.kill()
    # One palette, so that a frame stores only what changed.
    palette = Image.fromarray(np.vstack(images)).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    path = Path(__file__).with_name("explorer.gif")
    first.save(path, save_all=True, append_images=rest, duration=list(durations), loop=0)


if __name__ == "__main__":
    main()
