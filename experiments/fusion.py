"""How well, how fast and in how much memory a generated sequence's frames are fused.

Each frame's depth is the truth with a simulated error of about 4 %, and a figure walks through.
"""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.spatial import KDTree
from tabulate import tabulate

from ardepth.cli import run
from ardepth.clouds.fusion import fuse
from ardepth.clouds.surface import Surface
from ardepth.jobs.gathered import load_surface, save_surface
from ardepth.problem.camera import Camera
from ardepth.synthetic.priors import simulate_prior
from ardepth.synthetic.sequences import generate_sequence

SAMPLE = 20_000  # points of each cloud that are scored


def main(
    frames: Annotated[list[int] | None, typer.Option(help="Else 100 and 1000.")] = None,
    height: int = 240,
) -> None:
    """The default size is what a VGA frame is reduced to."""
    counts, size, rows = frames or [100, 1000], (height, height * 4 // 3), []
    rng, truth, piled = np.random.default_rng(0), [], []
    with tempfile.TemporaryDirectory() as folder:
        pieces = [Path(folder, f"{number}.npz") for number in range(max(counts))]
        for number, shot in enumerate(generate_sequence(len(pieces), size, moving=True)):
            camera = Camera(shot.intrinsics, from_world=np.linalg.inv(shot.pose))
            depth = simulate_prior(shot.depth, lam=1e-6, drift=0.03, seed=number)  # at any scale
            depth *= np.exp(np.log(shot.depth / depth).mean())
            save_surface(pieces[number], surface := Surface.of(depth, camera, shot.rgb))
            still = Surface(camera, shot.depth, surface.sigma, ~shot.moving).cloud().points
            truth.append(rng.choice(still, 2_000_000 // len(pieces)))
            piled.append(rng.choice(surface.cloud().points, SAMPLE // min(counts)))
        nearest = KDTree(np.concatenate(truth), balanced_tree=False, compact_nodes=False)

        def errors(points: np.ndarray) -> list[float]:
            distances = nearest.query(rng.choice(points, SAMPLE), distance_upper_bound=0.2)[0]
            gaps = KDTree(points).query(rng.choice(nearest.data, SAMPLE))[0]
            return [
                100 * np.median(distances),
                100 * np.mean(np.isinf(distances)),
                100 * np.mean(gaps > 0.2),
            ]

        for count in counts:
            surfaces, started = partial(map, load_surface, pieces[:count]), time.process_time()
            points = fuse(surfaces).points
            milliseconds = 1000 * (time.process_time() - started) / count
            tracemalloc.start()  # which slows it, so it runs again
            fuse(surfaces)
            cost = milliseconds, tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            rows.append(
                [count, len(points), *cost, *errors(points), *errors(np.concatenate(piled[:count]))]
            )
    scores = [
        f"{kind}: {score}"
        for kind in ("Fused", "Piled")
        for score in ("median cm", "% over 20 cm", "% missed")
    ]
    print(
        tabulate(
            rows,
            ["Frames", "Points", "CPU ms a frame", "Peak MB", *scores],
            "github",
            floatfmt=".1f",
        )
    )


if __name__ == "__main__":
    run(main)
