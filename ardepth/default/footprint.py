"""Measurements that are means over a footprint, although each sits on one pixel.

    measurementᵢ = log(mean depth around xᵢ) = log depth(xᵢ) + biasᵢ

Such a mean lies between the two sides of a depth edge. Taken as a point, it would teach the process
to blur edges that the prior has right. The footprint is as wide as the measurements' spacing.
"""

import jax.numpy as jnp
from jax import Array, lax

from ardepth.default.constants import Constants
from ardepth.default.view import FINE, Observations, Sketch, cell_sums
from ardepth.numerics.barrier import materialise
from ardepth.numerics.grid import pool
from ardepth.numerics.lattice import blur, sample
from ardepth.numerics.samples import extent, weighted_mean


def footprint_bias(seen: Observations, trend: Array, mean: Sketch, k: Constants) -> Array:
    """The bias that the response predicts, or 0 unless that explains most of the error at edges."""
    counts = cell_sums(seen.position, [jnp.float32(seen.used)], mean.cells)[0]
    around, area = blur(jnp.stack([counts, jnp.ones_like(counts)]), 1)
    spacing = FINE * lax.rsqrt(weighted_mean(around / area, counts) + 1e-6)  # in nodes
    # A box's variance is a twelfth of its side squared. Pooling and sampling have given 1/4 of it.
    width = lax.stop_gradient(jnp.sqrt(jnp.maximum(spacing**2 / 12 - 1 / 4, 1e-3)))
    # A sensor averages only what it reaches, which leaves out the sky.
    reached = mean.known & (mean.values < extent(seen.level, seen.used)[1] + k.gap / 4)
    maps = materialise(
        lambda y, on: jnp.stack([pool(jnp.exp(y) * on), pool(jnp.float32(on))]),
        mean.values,
        reached,
    )

    def bias_at(maps: Array, seen: Observations) -> Array:
        total, share = (sample(a, seen.position) + 1e-9 for a in maps)
        return seen.used * (jnp.log(total / share) - seen.level)

    bias = materialise(bias_at, blur(maps, width), seen)
    error = seen.residual - trend
    as_means, as_points = (jnp.sum(bias**2 * jnp.abs(e)) + 1e-9 for e in (error - bias, error))
    return bias * lax.stop_gradient(jnp.clip(5 * (k.footprint - as_means / as_points), 0, 1))
