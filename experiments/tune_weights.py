"""Tunes the paper's two weights on held-out measurements, with optax, through the solver."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import typer
from jax import Array

import ardepth
from ardepth.paper.completion import PAPER_WEIGHT
from experiments import harness


@jax.jit
@jax.value_and_grad
def held_out_error(log_weights: Array, prior: Array, given: Array, held: Array) -> Array:
    data, laplacian = jnp.exp(log_weights)
    out = ardepth.complete(
        prior, given, method="paper", data_weight=data, laplacian_weight=laplacian
    )
    return jnp.mean(jnp.abs(out.depth / jnp.where(held > 0, held, 1) - 1), where=held > 0)


def main(
    frames: harness.FramesOption = None,
    count: int = 3,
    steps: int = 30,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    problems = []
    for case in harness.vga_cases(frames, count):
        if case.pattern == "random500":
            held = case.sparse * (np.random.default_rng(0).random(case.sparse.shape) < 0.2)
            problems.append((case.prior.values, case.sparse - held, held))

    optimiser, log_weights = optax.adam(0.25), jnp.log(jnp.full(2, PAPER_WEIGHT))
    state = optimiser.init(log_weights)
    rows: list[dict[str, Any]] = []
    for step in range(steps + 1):
        errors, gradients = zip(*(held_out_error(log_weights, *p) for p in problems), strict=True)
        weights = dict(zip(("data", "laplacian"), np.exp(log_weights), strict=True))
        rows.append({"step": step, "held_out_absrel": np.mean(errors), **weights})
        change, state = optimiser.update(sum(gradients), state)
        log_weights += change
    print(harness.save_rows(rows, out, "tune_weights").iloc[::5].to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
