"""One step of each of the explorer's sliders at 480×640: refit, score, redraw and encode.

The steps are the actions that the browser sends, timed until the reply is ready to send.
The network and the browser's own painting are not included.
"""

import itertools
import json
import time
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import typer

from ardepth.cli import run
from ardepth.viz.explorer import Explorer, Settings
from ardepth.viz.explorer.session import Session
from ardepth.viz.explorer.subject import from_file, from_scene
from experiments import harness

DRAGS = (
    ("lam", "response"),
    ("lam", "paper"),
    ("data_weight", "paper"),
    *itertools.product(("anchors", "noise"), ("paper", "default")),
)


def main(
    frame: Annotated[Path | None, typer.Option(help="An .npz frame; else a generated one.")] = None,
    steps: Annotated[int, typer.Option(min=1, max=20, help="Timed steps for each drag.")] = 12,
    pixel_ratio: Annotated[int, typer.Option(help="2 for a high-density screen.")] = 1,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    subject = from_file(frame) if frame else from_scene("room", harness.VGA, 0)
    explorer = Explorer(subject, Settings())
    session = Session(explorer)
    session.reply([["size", 1236, 620, pixel_ratio]])  # in a window of 1440×800
    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration_secs, **_: events.append(event)
    )

    rows: list[dict[str, Any]] = []
    for slider, stage in DRAGS:
        explorer.set(stage=stage, lam=None, anchors=None, noise=0.0, data_weight=None)
        stops = len(session.reply([["rest"]])["controls"][slider]["stops"])
        session.reply([["pick", slider, stops // 6]])
        for fraction in np.linspace(0.2, 0.9, steps):
            events.clear()
            wall, cpu = time.perf_counter(), time.process_time()
            json.dumps(session.reply([["pick", slider, int(fraction * stops)]]))
            rows.append(
                {
                    "slider": slider,
                    "stage": stage,
                    "ms": 1e3 * (time.perf_counter() - wall),
                    "cpu_ms": 1e3 * (time.process_time() - cpu),
                    "compiles": sum("backend_compile" in name for name in events),
                }
            )
    drags = harness.save_rows(rows, out, "explorer_speed").groupby(["slider", "stage"], sort=False)
    columns = {"median_ms": ("ms", "median"), "max_ms": ("ms", "max")}
    print(drags.agg(**columns, cpu_ms=("cpu_ms", "median"), compiles=("compiles", "sum")).round())


if __name__ == "__main__":
    run(main)
