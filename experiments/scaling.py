"""Iterations, time and memory of `complete` against image size, on a generated room."""

from functools import partial
from itertools import product
from typing import get_args

import jax
import typer

import ardepth
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import generate_scene
from ardepth.pipeline import Method
from experiments import harness

SIZES = [(240, 320), (480, 640), (1440, 1920), (3000, 4000)]


def main(out: harness.OutOption = harness.RESULTS) -> None:
    rows = []
    for size, method in product(SIZES, get_args(Method)):
        frame = generate_scene("room", size)
        prior = frame.priors["simulated"].values
        run = jax.jit(partial(ardepth.complete, method=method)).lower(prior, prior).compile()
        memory = run.memory_analysis()
        total = sum(getattr(memory, f"{k}_size_in_bytes") for k in ("argument", "output", "temp"))
        for pattern in ("grid", "central", "random500"):
            call = partial(run, prior, observe(frame.depth, pattern).sparse)
            ms = harness.race({method: call})[method]
            rows.append(
                {"method": method, "size": size, "pattern": pattern, "ms": ms}
                | {"iterations": int(call().iterations), "ns_per_pixel": 1e6 * ms / prior.size}
                | {"bytes_per_pixel": total / prior.size}
            )
    print(harness.save_rows(rows, out, "scaling").round(1).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
