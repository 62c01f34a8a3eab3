"""How long a user waits for a first result, for a new image size, and for a capture of many."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

import jax
import numpy as np
import typer

import ardepth
from ardepth.api import Method
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import generate_scene
from experiments import harness

CAPTURE = [(656 + i % 7, 875) for i in range(23)]  # as COLMAP leaves undistorted photos
MISTAKE = "a mistake in the options"
SIZES = {
    "first call": harness.VGA,
    "a little smaller": (450, 620),
    "a little larger, after a camera's format": (500, 660),
    "a little larger again": (540, 700),
    "another size": (768, 1024),
    "another aspect ratio": (352, 1216),
}


def frame(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    scene = generate_scene("room", size)
    return scene.priors["simulated"].values, observe(scene.depth, "random500").sparse


def commands(folder: Path) -> Iterator[dict[str, Any]]:
    """Seconds from a new process to its end, with an empty and a filled cache."""
    for name, array in zip(("prior", "depth"), frame(harness.VGA), strict=True):
        np.save(folder / name, array)
    for name, array in zip(("priors", "depths"), frame(max(CAPTURE)), strict=True):
        (folder / name).mkdir()
        for number, (height, _) in enumerate(CAPTURE):
            np.save(folder / name / f"{number:02}", array[:height])
    many = ["--prior", "priors", "--depth", "depths", "-o", "out", "--force"]
    lines = {
        "import jax": ["-c", "import jax"],
        "--help": ["-m", "ardepth", "--help"],
        MISTAKE: ["-m", "ardepth", "complete", "--no-such-option"],
        **{f"complete, {m}": [*harness.COMPLETE_FILES, "--method", m] for m in get_args(Method)},
        "complete, 23 frames of seven sizes": ["-m", "ardepth", "complete", *many],
        "demo": ["-m", "ardepth", "demo", "-o", "demo"],
    }
    for number, (name, arguments) in enumerate(lines.items()):
        status, cache = 2 if name == MISTAKE else 0, f"{folder}/cache{number}"
        run = partial(
            harness.run_python, folder, *arguments, status=status, JAX_COMPILATION_CACHE_DIR=cache
        )
        empty, *filled = (run().seconds for _ in range(4))
        yield {"command": name, "empty": empty, "filled": np.median(filled)}


def calls() -> Iterator[dict[str, Any]]:
    """`ardepth.complete` on one size after another, in this process and with no cache."""
    events: list[str] = []
    jax.config.update("jax_enable_compilation_cache", False)
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, duration_secs, **_: events.append(event)
    )
    for name, size in SIZES.items():
        maps = frame(size)
        events.clear()
        start = time.perf_counter()
        ardepth.complete(*maps).depth.block_until_ready()
        seconds = time.perf_counter() - start
        compiled = sum("backend_compile" in event for event in events)
        yield {"call": name, "size": "{}×{}".format(*size), "s": seconds, "compiled": compiled}


def main(out: harness.OutOption = harness.RESULTS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in (("startup", commands(Path(folder))), ("new_sizes", calls())):
            table = harness.save_rows([*rows], out, name)
            print(table.to_markdown(index=False, floatfmt=".1f"), end="\n\n")


if __name__ == "__main__":
    typer.run(main)
