"""Speed, agreement with the CPU and repeatability on whatever device JAX finds, as one table."""

import operator
import os
import platform
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any, get_args

import jax
import numpy as np
import pandas as pd
import typer

import ardepth
from ardepth.api import Method
from ardepth.batch import CHUNK_FRAMES
from ardepth.evaluation.cases import Case
from ardepth.runtime.provenance import versions
from experiments import harness

# Each pixel of a prior becomes nine, and each measurement the middle one of them.
LARGER = np.ones((3, 3), np.float32), np.pad(np.ones((1, 1), np.float32), 1)


class Trial:
    """One method on `cases`. Each of `calls` comes with the number of frames that it completes."""

    def __init__(self, method: Method, cases: list[Case], batch: int, gradients: bool) -> None:
        self.cases, self.complete = cases, partial(ardepth.complete, method=method)
        self.pairs = [(case.prior.values, case.sparse) for case in cases]
        pairs, count = jax.device_put(self.pairs), len(cases)
        stacks = jax.device_put(harness.stacked(cases, batch))
        many = harness.stacked(cases, 8 * batch)
        large = jax.device_put([np.kron(a, b) for a, b in zip(self.pairs[0], LARGER, strict=True)])
        self.batched = partial(ardepth.complete_batch, *many, method=method)

        def each(function: Callable) -> tuple[Callable, int]:
            return lambda: [jax.block_until_ready(function(*pair)) for pair in pairs], count

        self.calls: dict[str, tuple[Callable, int]] = {
            "One frame, NumPy in and out": (self.depths, count),
            "One frame, on the device": each(self.complete),
            "One frame of 1440×1920, on the device": (partial(self.complete, *large), 1),
            f"`vmap` over {batch}, on the device": (
                partial(jax.jit(jax.vmap(self.complete)), *stacks),
                batch,
            ),
            f"`complete_batch` of {8 * batch}, NumPy in and out": (self.batched, 8 * batch),
        }
        if method == "default":
            self.calls["One frame and its uncertainty"] = each(
                lambda prior, sparse: ardepth.uncertainty(self.complete(prior, sparse), sparse)
            )
        if gradients:
            loss = partial(harness.mean_depth, method=method)
            self.calls["One frame and its gradient"] = each(jax.jit(jax.grad(loss, (0, 1))))

    def depths(self) -> list[np.ndarray]:
        return [np.asarray(self.complete(*pair).depth) for pair in self.pairs]

    def on_cpu(self) -> list[np.ndarray]:
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            return self.depths()

    def checks(self) -> dict[str, str]:
        depths, batched = self.depths(), self.batched().depth
        errors = [
            np.mean(np.abs(depth[scored] / case.truth[scored] - 1))
            for depth, case in zip(depths, self.cases, strict=True)
            for scored in [case.observation.scored]
        ]
        again = np.array_equal(depths, self.depths())
        again &= np.array_equal(batched, self.batched().depth)
        rows = {
            "AbsRel": f"{np.mean(errors):.5f}",
            "A second run gives the same bits": "yes" if again else "NO",
            "A batch differs from single calls, mean / most": difference(batched, depths),
        }
        if jax.default_backend() != "cpu":
            rows["The device differs from the CPU, mean / most"] = difference(depths, self.on_cpu())
        return rows


def difference(found: Any, expected: Any) -> str:
    """Relative to the larger depth, so that a pixel which only one of them has counts as 1."""
    count = min(len(found), len(expected))
    a, b = np.asarray(found[:count]), np.asarray(expected[:count])
    relative = np.abs(a - b) / np.maximum(np.maximum(a, b), 1e-30)
    return f"{relative.mean():.0e} / {relative.max():.0e}"


def main(
    frames: harness.FramesOption = None,
    batch: Annotated[int | None, typer.Option(help="Frames at once; 4 on a CPU, else 64.")] = None,
    gradients: Annotated[bool, typer.Option(help="These compile for the longest.")] = True,
) -> None:
    cases = list(harness.vga_cases(frames, 4))
    batch = batch or (4 if jax.default_backend() == "cpu" else CHUNK_FRAMES)
    trials = {method: Trial(method, cases, batch, gradients) for method in get_args(Method)}
    table: dict[str, dict[str, str]] = {}

    print("Compiling, which takes a few minutes", file=sys.stderr)
    for method, trial in trials.items():
        start = time.perf_counter()
        jax.block_until_ready(trial.complete(*trial.pairs[0]))
        table[method] = {"The first call, s": f"{time.perf_counter() - start:.1f}"}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        calls = [call for trial in trials.values() for call, _ in trial.calls.values()]
        calls += [trial.on_cpu for trial in trials.values()]
        jax.block_until_ready([*pool.map(operator.call, calls)])

    print("Timing", file=sys.stderr)
    for method, trial in trials.items():
        times = harness.race({name: call for name, (call, _) in trial.calls.items()})
        table[method] |= {f"{k}, ms": f"{ms / trial.calls[k][1]:.2f}" for k, ms in times.items()}
        table[method] |= trial.checks()

    known = versions()
    print(
        f"{jax.local_device_count()} × {jax.local_devices()[0].device_kind}, "
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        + ", ".join(f"{name} {known[name]}" for name in ("ardepth", "jax", "python"))
        + f"\n{len(cases)} {'real' if frames else 'generated'} cases; times are for one frame, "
        "of 480×640 unless stated.\n"
    )
    print(pd.DataFrame(table).fillna("").to_markdown(disable_numparse=True))


if __name__ == "__main__":
    typer.run(main)
