"""How far the solve is from the time that its memory traffic alone would take."""

from functools import partial

import jax
import jax.numpy as jnp
import typer
from jax import Array, lax

import ardepth
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import generate_scene
from ardepth.io.resample import resize_prior
from experiments import harness

# Counted from the code, in float32 maps read or written: 17 in the V-cycle's finest level, a third
# more in its coarser ones, and 19.5 in the operator and CG. The set-up is not counted.
MAPS_AN_ITERATION = 17 * 4 / 3 + 19.5
PASSES = 50


@jax.jit
def stream(x: Array) -> Array:
    """Each pass reads two maps and writes one."""
    return lax.fori_loop(0, PASSES, lambda _, total: 0.5 * total + x, x)


def main(out: harness.OutOption = harness.RESULTS) -> None:
    frame, rows = generate_scene("room", harness.VGA), []
    for shape in (harness.VGA, harness.SIZES[-1]):
        prior = jnp.asarray(resize_prior(frame.priors["simulated"].values, shape))
        sparse = jnp.asarray(observe(resize_prior(frame.depth, shape), "random500").sparse)
        solve = partial(ardepth.solve_residual, ardepth.fit_response(prior, sparse)(prior), sparse)
        ms = harness.race({"solve": solve, "stream": partial(stream, prior)})
        a_map = ms["stream"] / (3 * PASSES)
        limit = int(solve().iterations) * MAPS_AN_ITERATION * a_map
        rows.append(
            {"size": shape, "gb_per_s": prior.nbytes / a_map / 1e6, "limit_ms": limit}
            | {"solve_ms": ms["solve"], "ratio": ms["solve"] / limit}
        )
    print(harness.save_rows(rows, out, "bandwidth").to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    typer.run(main)
