"""How much of the process the measurements leave unknown.

A term of the covariance whose window holds n measurements keeps about 1 / (1 + n) of its variance.
That stands in for the exact posterior variance, which would cost more than the completion itself.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ardepth.default.broad import ran_out
from ardepth.default.constants import Constants
from ardepth.default.process import Line
from ardepth.default.view import SKETCH, Observations, Sketch, cell_sums
from ardepth.numerics.barrier import stored
from ardepth.numerics.lattice import Shape, blur, enlarge
from ardepth.numerics.samples import extent, weighted_mean

WEIGHTS = ("sigma_sparse", "sigma_hole", "sigma_ran_out", "sigma_outside")
MUCH = 0.1  # of the image


def local_size(seen: Observations, error: Array, window: float, cells: Shape) -> Array:
    """The mean |error| around each cell; the overall one where few measurements are near."""
    error = jnp.minimum(jnp.abs(error), 0.5) * seen.used
    count, total = blur(cell_sums(seen.position, [jnp.float32(seen.used), error], cells), window)
    return (total + weighted_mean(error, seen.used)) / (count + 1)


def unexplained(
    seen: Observations, depth: Sketch, cells: Shape, k: Constants, filled: Any = None
) -> tuple[list[Array], Array]:
    """For each of WEIGHTS, a map of something that the error in log `depth` grows with.

    The second result is the response's error, within the holes of a dense sensor. `filled` is the
    image's size, where `depth` is padded.
    """
    occupied = jnp.minimum(cell_sums(seen.position, [jnp.float32(seen.used)], cells), 1)
    size = local_size(seen, seen.residual, 5, cells) + k.scarcity / (1 + jnp.sum(occupied))
    near, wide = (1 / (1 + blur(occupied, window)[0]) for window in (0.5, 1.5))
    hole = near**4 * jnp.mean(occupied)
    smooth = jnp.stack([size * wide, wide, hole, size * hole])
    sparse, wide, hole, in_holes = stored(enlarge(smooth, depth.values.shape, target=filled))

    low, high = extent(seen.level + seen.residual, seen.used.at[0].set(True))
    outside = jnp.abs(depth.values - jnp.clip(depth.values, low, high)) * jnp.any(seen.used)
    # If the holes lie among the farthest measurements, the scene may run on there, out of range.
    at_the_end = stored(jnp.clip(1 + (depth.values - high) / k.gap, 0, 1))
    runs_on = hole * at_the_end * weighted_mean(at_the_end, hole * depth.known) ** 2
    remoteness = jnp.clip(depth.values - weighted_mean(seen.level, seen.used), -1, 1)
    terms = [sparse, runs_on, ran_out(outside, depth.known, k) * wide, outside]
    return terms, in_holes * jnp.exp(remoteness)


def is_unsure(seen: Observations, mean: Sketch, f: Line, k: Constants) -> Array:
    """Whether MUCH of the image is out of the measurements' reach, or far from the prior."""
    level, known = (a[SKETCH // 2 :: SKETCH, SKETCH // 2 :: SKETCH] for a in mean)
    change = f.on(level)
    terms, _ = unexplained(seen, Sketch(level + change, known), mean.cells, k)
    sigma = sum(getattr(k, name) * term for name, term in zip(WEIGHTS, terms, strict=True))
    unsure = (sigma > k.gap / 2) | (jnp.abs(change) > 2 * k.gap)
    sky = (terms[-1] > k.trusted) & (jnp.mean(terms[2]) < 0.5)
    return weighted_mean(jnp.float32(unsure & ~sky), known) > MUCH
