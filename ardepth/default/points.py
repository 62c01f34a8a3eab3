"""Measurements as points in the image plane, and summaries of them."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ardepth.numerics.lattice import COARSE_DENSITY, Lattice, Shape, image_extent
from ardepth.numerics.samples import cauchy_weight, extent, weighted_mean

CROWD_BLUR = 0.06


class Points(NamedTuple):
    """Measurements as a padded list."""

    pixel: Array  # flat index into the grid of measurements
    position: Array  # (2, n), in units of the image's size
    used: Array
    crowding: Array  # anchors a unit area around each

    @classmethod
    def of(cls, pixel: Array, used: Array, grid: Shape, image: Shape) -> "Points":
        """The listed cells of `grid`, which covers the same view as `image`."""
        step = image_extent(image) / grid
        cells = jnp.stack(jnp.divmod(pixel, grid[1])).astype(jnp.float32)
        position = (cells + 0.5) * step[:, None].astype("float32")
        lattice = Lattice.over(image, COARSE_DENSITY)
        counts = lattice.blur(lattice.splat(position, used[None].astype(jnp.float32)), CROWD_BLUR)
        return cls(
            pixel,
            position,
            used,
            lattice.sample(counts[0], position) / (2 * jnp.pi * CROWD_BLUR**2),
        )

    @property
    def spacing(self) -> Array:
        """The typical distance between anchors, where there are any."""
        return lax.rsqrt(jnp.maximum(weighted_mean(self.crowding, self.used), 1))


def error_trend(lattice: Lattice, points: Points, residual: Array) -> Array:
    """A robust mean of `residual` over the dozen or so anchors around each node."""
    weight = points.used * cauchy_weight(residual, 0.4)
    moments = lattice.splat(points.position, jnp.stack([weight, weight * residual]))
    total, error = lattice.blur(moments, jnp.maximum(1.5 * points.spacing, 1 / COARSE_DENSITY))
    return error / (total + 1)


def depth_spread(at_points: Array, used: Array) -> Array:
    """The standard deviation of log depth over the anchors, kept away from zero."""
    deviation = at_points - weighted_mean(at_points, used)
    return jnp.sqrt(weighted_mean(deviation**2, used) + 0.05**2)


def depth_limits(at_points: Array, used: Array) -> Array:
    """The range of log depth over which the anchors say something."""
    return extent(at_points, used.at[0].set(True))
