"""A sequence's time beside single frames, and how its time and memory grow with its length."""

import itertools
import resource
import time
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
import typer
from tabulate import tabulate

import ardepth
from ardepth.cli import run
from ardepth.evaluation.patterns import observe
from ardepth.synthetic.sequences import generate_sequence
from experiments import harness

Frames = list[dict[str, Any]]


def generated(size: tuple[int, int]) -> Frames:
    return [
        {"prior": shot.prior, "sparse": observe(shot.depth, "random100", seed=number).sparse}
        | {"intrinsics": shot.intrinsics, "pose": shot.pose, "rgb": shot.rgb}
        for number, shot in enumerate(generate_sequence(16, size, seed=3))
    ]


def to_and_fro(frames: Frames, count: int) -> Iterator[dict[str, Any]]:
    return itertools.islice(itertools.cycle(frames + frames[::-1]), count)


def alone(frames: Frames) -> None:
    for frame in frames:
        np.asarray(ardepth.complete(frame["prior"], frame["sparse"]).depth)


def together(frames: Any, online: bool) -> None:
    for _ in ardepth.complete_sequence(frames, online):
        pass


def main(
    length: Annotated[list[int] | None, typer.Option(help="Else 100 and 1000.")] = None,
) -> None:
    small, rows = generated((192, 256)), []
    for online in (True, False):
        together(small, online)
        for count in length or [100, 1000]:
            started = time.perf_counter()
            together(to_and_fro(small, count), online)
            ms = 1000 * (time.perf_counter() - started) / count
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            rows.append(["online" if online else "offline", count, ms, peak])
    print(tabulate(rows, ["192×256", "frames", "ms a frame", "peak MB"], "pipe", ".0f"))

    frames = generated(harness.VGA)
    unposed = [frame | {"pose": None} for frame in frames]
    calls = {"alone": partial(alone, frames)}
    for label, given in (("", frames), (", without poses", unposed)):
        calls[f"online{label}"] = partial(together, given, True)
        calls[f"offline{label}"] = partial(together, given, False)
    times = harness.race(calls, rounds=2)
    rows = [[name, ms / len(frames), ms / times["alone"]] for name, ms in times.items()]
    print(tabulate(rows, ["480×640", "ms a frame", "over alone"], "pipe", ".1f"))


if __name__ == "__main__":
    run(main)
