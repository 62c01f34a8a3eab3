"""The places at which the process is observed or wanted, and what the prior looks like there."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.default.constants import Constants
from ardepth.default.view import FINE, Sketch
from ardepth.numerics.barrier import materialise, stored
from ardepth.numerics.grid import corners, crop, pool
from ardepth.numerics.lattice import blur_onto, soften


class Sites(NamedTuple):
    """Positions and log depths, each with the prior's relief φ there."""

    row: Array  # from 0 to 1
    column: Array
    depth: Array  # log depth after the response, in units of its spread
    relief: Array  # (9, ...): the detail and two slopes, under each blur

    @classmethod
    def at(cls, row: Array, column: Array, depth: Array, blurs: Array, k: Constants) -> Sites:
        """From `blurs_of` at those places. Each feature levels off, so an edge gets no halo."""
        axes = (1,) * depth.ndim
        is_detail = np.reshape([True, False, False], (1, 3, *axes))
        feature = jnp.where(is_detail, depth[None, None] - blurs, blurs)
        squared = jnp.where(is_detail, feature**2, blurs[:, 1:2] ** 2 + blurs[:, 2:] ** 2)
        weight = jnp.float32([k.sharp, 1, 1]).reshape(3, 1, *axes)
        relief = weight * feature * lax.rsqrt(squared + k.saturation**2)
        return cls(row, column, depth, stored(relief.reshape(9, *depth.shape)))

    @classmethod
    def of_surfaces(cls, mean: Sketch, blurs: Array, k: Constants) -> Sites:
        """The nearest and the farthest surface around each node of the fine lattice: (2, h, w)."""
        sign = np.float32([-1, 1])[:, None, None]
        signed = jnp.where(mean.known[None], sign * mean.values[None], -1e3)
        signed = jnp.pad(signed, ((0, 0), (1, 1), (1, 1)), constant_values=-1e3)
        blocks = materialise(lambda v: functools.reduce(jnp.maximum, corners(v)), signed)
        blocks = jnp.maximum(blocks[:, 1:], blocks[:, :-1])
        near, far = stored(sign * jnp.maximum(blocks[..., 1:], blocks[..., :-1]))[:, None]
        half = jnp.sqrt(jnp.maximum(far - near, 0) ** 2 / 4 + 1e-4)
        depth = stored((near + far) / 2 + sign * half)
        row, column = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in depth.shape[1:])
        place = jnp.asarray(row[None, :, None]), jnp.asarray(column[None, None]), depth
        return cls.at(*place, blurs[:, :, None], k)

    @property
    def steepness(self) -> Array:
        """The squared finest slope, which is large on one of the prior's edges."""
        return self.relief[1] ** 2 + self.relief[2] ** 2


def blurs_of(mean: Sketch, k: Constants) -> Array:
    """Depth and its two slopes under three blurs, finest first, on the fine lattice: (3, 3, h, w).

    A slope is the change in depth over its blur's width.
    """
    sums = stored(pool(stored(jnp.stack([mean.values, jnp.float32(mean.known)]))))
    widths = FINE * k.blur * jnp.float32([1, 4, 16])
    finest = soften(jnp.pad(sums, ((0, 0), (1, 1), (1, 1))), widths[0])
    wider = blur_onto(stored(pool(sums)), widths[1:], sums.shape[1:], margin=1)
    total, weight = stored(jnp.concatenate([finest[None], wider])).swapaxes(0, 1)
    blurred, half = stored(total / (weight + 1e-6)), widths[:, None, None] / 2
    down = half * (crop(blurred, 1, 1, 0) - crop(blurred, 1, -1, 0))
    across = half * (crop(blurred, 1, 0, 1) - crop(blurred, 1, 0, -1))
    return stored(jnp.stack([crop(blurred, 1, 0, 0), down, across], axis=1))
