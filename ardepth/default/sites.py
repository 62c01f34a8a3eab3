"""The places at which the process is observed or wanted, and what the prior looks like there."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.default.constants import Constants
from ardepth.default.view import FINE, Sketch
from ardepth.numerics.barrier import materialise
from ardepth.numerics.grid import corners, pool
from ardepth.numerics.lattice import blur

Blurs = list[tuple[Array, Array, Array]]  # depth and its two slopes under each blur, finest first


class Sites(NamedTuple):
    """Arrays of one shape."""

    row: Array  # from 0 to 1
    column: Array
    depth: Array  # log depth after the response, in units of its spread
    relief: list[Array]  # φ: two slopes and the detail, under each blur

    @classmethod
    def at(cls, row: Array, column: Array, depth: Array, blurs: Blurs, k: Constants) -> Sites:
        """Each feature levels off, so that a depth edge gets no strong halo."""
        relief = []
        for weight, (blurred, down, across) in zip((k.sharp, 1, 1), blurs, strict=True):
            damping = weight * lax.rsqrt(down**2 + across**2 + k.saturation**2)
            detail = (depth - blurred) * lax.rsqrt((depth - blurred) ** 2 + k.saturation**2)
            relief += [damping * down, damping * across, weight * k.detail * detail]
        return cls(row, column, depth, relief)

    @classmethod
    def of_surfaces(cls, mean: Sketch, blurs: Blurs, k: Constants) -> Sites:
        """The nearest and the farthest surface around each node of the fine lattice: (2, h, w)."""

        def highest(values: Array) -> Array:
            values = jnp.pad(jnp.where(mean.known, values, -1e3), 1, constant_values=-1e3)
            blocks = materialise(lambda v: functools.reduce(jnp.maximum, corners(v)), values)
            blocks = jnp.maximum(blocks[1:], blocks[:-1])
            return jnp.maximum(blocks[:, 1:], blocks[:, :-1])

        near, far = -highest(-mean.values), highest(mean.values)
        half = jnp.hypot(jnp.maximum(far - near, 0) / 2, 0.01)
        depth = materialise(lambda m, h: jnp.stack([m - h, m + h]), (near + far) / 2, half)
        row, column = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in half.shape)
        place = jnp.asarray(row[None, :, None]), jnp.asarray(column[None, None]), depth
        sites = cls.at(*place, jax.tree.map(lambda a: a[None], blurs), k)
        return materialise(lambda s: jax.tree.map(lambda a: a + 0 * s.depth, s), sites)


def blurs_of(mean: Sketch, k: Constants, count: int = 3) -> Blurs:
    """On the fine lattice. A slope is the change in depth over its blur's width."""
    sums = materialise(lambda m: jnp.stack([pool(m.values), pool(jnp.float32(m.known))]), mean)

    def with_slopes(blurred: Array, width: Array) -> tuple[Array, Array, Array]:
        down, across = jnp.gradient(blurred)
        return blurred, width * down, width * across

    widths = [FINE * k.blur * k.growth**n for n in range(count)]
    blurred = (materialise(lambda b: b[0] / (b[1] + 1e-6), blur(sums, w)) for w in widths)
    return [materialise(with_slopes, *pair) for pair in zip(blurred, widths, strict=True)]
