"""Normal error before and after completion, on accurate depth with simulated priors."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, get_args

import numpy as np
import typer

import ardepth
from ardepth.api import Method
from ardepth.evaluation.frames import Frame, load_frame
from ardepth.evaluation.metrics import nmed
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import SCENES, generate_scene
from ardepth.synthetic.priors import simulate_prior
from experiments import harness

PATTERNS = ("random100", "random500", "random20000", "lidar", "grid")


def scenes(laser: Path | None) -> Iterator[tuple[Frame, np.ndarray]]:
    for kind in SCENES:
        frame = generate_scene(kind, seed=3)
        yield frame, frame.priors["simulated"].values
    for path in sorted(laser.glob("*.npz")) if laser else []:
        frame = load_frame(path)
        yield frame, simulate_prior(frame.depth)


def main(
    laser: Annotated[Path | None, typer.Option(help="A folder of .npz frames to add.")] = None,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    rows = []
    for frame, prior in scenes(laser):
        for pattern, method in product(PATTERNS, get_args(Method)):
            sparse, scored = observe(frame.depth, pattern)
            result = ardepth.complete(prior, sparse, method=method)
            before, after = (
                nmed(depth, frame.depth, scored, frame.intrinsics)
                for depth in (result.calibrated, result.depth)
            )
            rows.append(
                {"frame": frame.name, "pattern": pattern, "method": method}
                | {"response": before, "final": after, "change": after - before}
            )
    table = harness.save_rows(rows, out, "surfaces")
    print(
        table.pivot(index="frame", columns=["method", "pattern"], values="change")
        .round(2)
        .to_string()
    )
    print(table.groupby(["method", "pattern"])[["response", "final"]].mean().round(2))


if __name__ == "__main__":
    typer.run(main)
