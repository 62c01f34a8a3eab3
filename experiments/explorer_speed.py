"""One step of each of the explorer's sliders at 480×640: refit, score, redraw and encode.

The steps are real mouse events on the browser's canvas, timed until the frame is ready to send.
The network and the browser's own painting are not included.
"""

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import typer
from matplotlib.backend_bases import MouseButton, MouseEvent
from matplotlib.widgets import Slider

from ardepth.cli import run
from ardepth.viz.explorer import Explorer, Settings
from ardepth.viz.explorer.server import attach
from ardepth.viz.explorer.subject import from_file, from_scene
from experiments import harness

DRAGS = (
    ("lam", "response"),
    ("lam", "paper"),
    ("data_weight", "paper"),
    *itertools.product(("anchors", "noise"), ("paper", "default")),
)


def mover(slider: Slider) -> Callable[[str, float], None]:
    """Sends a mouse event at a fraction of the slider's length, and draws the next frame."""

    def move(event: str, fraction: float) -> None:
        canvas = slider.ax.figure.canvas
        x, y = slider.ax.transAxes.transform((fraction, 0.5))
        canvas.callbacks.process(event, MouseEvent(event, canvas, x, y, MouseButton.LEFT))
        canvas.draw()

    return move


def main(
    frame: Annotated[Path | None, typer.Option(help="An .npz frame; else a generated one.")] = None,
    steps: Annotated[int, typer.Option(min=1, max=20, help="Timed steps for each drag.")] = 12,
    pixel_ratio: Annotated[int, typer.Option(help="2 for a high-density screen.")] = 1,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    subject = from_file(frame) if frame else from_scene("room", harness.VGA, 0)
    explorer = Explorer(subject, Settings())
    canvas = attach(explorer).canvas
    canvas.handle_event({"type": "set_device_pixel_ratio", "device_pixel_ratio": pixel_ratio})
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration_secs, **_: events.append(event)
    )

    rows: list[dict[str, Any]] = []
    for slider, stage in DRAGS:
        explorer.set(stage=stage, lam=None, anchors=None, noise=0.0, data_weight=None)
        move = mover(explorer.controls.sliders[slider])
        move("button_press_event", 0.1)
        for fraction in np.linspace(0.2, 0.9, steps):
            events.clear()
            wall, cpu = time.perf_counter(), time.process_time()
            move("motion_notify_event", fraction)
            rows.append(
                {
                    "slider": slider,
                    "stage": stage,
                    "ms": 1e3 * (time.perf_counter() - wall),
                    "cpu_ms": 1e3 * (time.process_time() - cpu),
                    "compiles": sum("backend_compile" in name for name in events),
                }
            )
        move("button_release_event", 0.9)
    drags = harness.save_rows(rows, out, "explorer_speed").groupby(["slider", "stage"], sort=False)
    columns = {"median_ms": ("ms", "median"), "max_ms": ("ms", "max")}
    print(drags.agg(**columns, cpu_ms=("cpu_ms", "median"), compiles=("compiles", "sum")).round())


if __name__ == "__main__":
    run(main)
