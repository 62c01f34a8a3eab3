"""Batches and gradients at 480×640, on whatever device JAX finds, NumPy in and out."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, get_args

import jax
import numpy as np
import typer

import ardepth
from ardepth.api import Method
from experiments import harness


def main(
    frames: harness.FramesOption = None,
    ldcm: harness.LdcmOption = None,
    sizes: Annotated[list[int], typer.Option("--size")] = [1, 16, 256],  # noqa: B006
    out: harness.OutOption = harness.RESULTS,
) -> None:
    cases = list(harness.vga_cases(frames, 4))
    peer = harness.load_ldcm(ldcm) if ldcm else None
    rows: list[dict[str, Any]] = []

    def singly(priors: np.ndarray, sparses: np.ndarray, method: Method) -> list[np.ndarray]:
        maps = zip(priors, sparses, strict=True)
        return [np.asarray(ardepth.complete(*pair, method=method).depth) for pair in maps]

    ways: dict[str, Callable] = {"batch": ardepth.complete_batch, "singly": singly}
    for size in sizes:
        priors, sparses = harness.stacked(cases, size)
        calls: dict[str, Callable] = {
            f"{method}, {name}": partial(function, priors, sparses, method=method)
            for method in get_args(Method)
            for name, function in ways.items()
        }
        if peer:
            depths = np.stack([harness.as_depth_prior(c.prior, c.sparse) for c in cases[:size]])
            depths = depths.take(range(size), axis=0, mode="wrap")
            calls["LDCM"] = partial(peer, depths, sparses)
        rows += [{"size": size, "call": k, "ms": v / size} for k, v in harness.race(calls).items()]

    for method in get_args(Method):
        forward = partial(harness.mean_depth, method=method)
        maps = cases[1].prior.values, cases[1].sparse
        passes: dict[str, Callable] = {
            "forward": forward,
            "forward and backward": jax.value_and_grad(forward, (0, 1)),
        }
        calls = {f"{method}, {name}": partial(jax.jit(f), *maps) for name, f in passes.items()}
        rows += [{"size": 1, "call": name, "ms": ms} for name, ms in harness.race(calls).items()]

    table = harness.save_rows(rows, out, "batch_speed")
    print(f"Milliseconds a frame on {jax.local_device_count()} × {jax.devices()[0].device_kind}")
    print(table.pivot(index="call", columns="size", values="ms").to_markdown(floatfmt=".2f"))


if __name__ == "__main__":
    typer.run(main)
