"""Recognises measurements that are means over a footprint, although each sits on one pixel.

Such a mean lies between the two sides of a depth edge. Taken as a point, it would teach the
corrections to blur an edge that the prior has right.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.default.points import Points, error_trend
from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import COARSE_DENSITY, Lattice, image_extent, matmul

SAMPLES = 6  # a side of the footprint


def footprint_bias(y: Array, valid: Array, points: Points, residual: Array, limit: float) -> Array:
    """The part of each `residual` that averaging y over the anchor's surroundings explains.

    The footprint is a square as wide as the anchors' spacing. The result is zero unless it leaves
    less than `limit` of the error at edges: points, or means under misplaced edges, leave more.
    """
    height, width = y.shape
    side = lax.stop_gradient(points.spacing) * (height / float(image_extent(y.shape)[0]))
    steps = jnp.round(side * np.float32((np.arange(SAMPLES) + 0.5) / SAMPLES - 0.5))
    row, column = jnp.divmod(points.pixel, width)
    rows, columns = (
        jnp.clip(centre[None] + steps.astype(jnp.int32)[:, None], 0, size - 1)
        for centre, size in ((row, height), (column, width))
    )
    index = (rows[:, None] * width + columns[None]).reshape(SAMPLES**2, -1)
    depths = materialise(lambda d: d.ravel()[index], jnp.where(valid, jnp.exp(y), 0))
    ones = jnp.ones(len(depths), y.dtype)  # on CPU, far faster than a sum down the columns
    total, count = matmul(ones, depths), matmul(ones, jnp.sign(depths))
    found = points.used & (count > 0)
    mean = jnp.where(found, total, 1) / jnp.maximum(count, 1)
    bias = jnp.where(found, jnp.log(mean) - y.ravel()[points.pixel], 0)

    lattice = Lattice.over(y.shape, COARSE_DENSITY)
    error = residual - lattice.sample(error_trend(lattice, points, residual), points.position)
    as_means, as_points = (jnp.sum(bias**2 * jnp.abs(e)) for e in (error - bias, error))
    left = as_means / (as_points + 1e-12) + (as_points < 1e-12)
    return bias * jnp.clip(5 * (limit - left), 0, 1)
