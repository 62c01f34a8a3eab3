"""Corrections to calibrated log depth that vary over the image: kriging, then a local gain."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ardepth.solvers import kriging
from ardepth.solvers.anchors import cauchy_weight, extent, typical_size, weighted_mean
from ardepth.solvers.constants import Constants
from ardepth.solvers.fusion import materialise
from ardepth.solvers.lattice import (
    Lattice,
    Shape,
    block_means,
    centres_among,
    enlarge,
    image_extent,
    interpolate,
)

FINE_DENSITY = 140  # nodes a unit length: four pixels apart at 480×640
COARSE_DENSITY = 48
DETAIL_BLUR = 0.009
EDGE_BLUR = 0.003
CROWD_BLUR = 0.06
FINEST_SHARE = 0.35  # of the response's error, for the kernel's unit amplitude
DEPTH_MARGIN = 0.3  # the corrections stop varying this far beyond the anchors' depths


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


class Relief(NamedTuple):
    """Log depth on the fine lattice, blurred over its valid pixels."""

    blurred: Array
    slopes: Array  # (2, rows, columns): the gradient of `blurred`, per unit length
    steepness: Array  # |gradient|² of a sharper copy

    @classmethod
    def of(cls, y: Array, valid: Array) -> "Relief":
        lattice = Lattice.over(y.shape, FINE_DENSITY)
        cells = tuple(min(a, b) for a, b in zip(lattice.shape, y.shape, strict=True))
        sums = jnp.stack([block_means(a, cells) for a in (y * valid, valid.astype(y.dtype))])
        sums = sums if cells == lattice.shape else enlarge(sums, lattice.shape)

        def blur(sigma: float) -> tuple[Array, Array]:
            total, weight = lattice.blur(sums, sigma)
            blurred = materialise(jnp.divide, total, weight + 1e-6)
            steps = (lattice.extent / lattice.shape).tolist()
            return blurred, materialise(lambda y: jnp.stack(jnp.gradient(y, *steps)), blurred)

        return cls(*blur(DETAIL_BLUR), jnp.sum(blur(EDGE_BLUR)[1] ** 2, axis=0))


def krige(
    y: Array,
    relief: Relief,
    points: Points,
    at_points: Array,
    residual: Array,
    noise: Array,
    k: Constants,
) -> Array:
    """y plus the Gaussian-process estimate of its error, from `residual` at the points."""
    fine, coarse = Lattice.over(y.shape, FINE_DENSITY), Lattice.over(y.shape, COARSE_DENSITY)
    spread = depth_spread(at_points, points.used)

    # Both features level off, so that a depth edge gets no strong halo.
    length = jnp.sqrt(jnp.sum(relief.slopes**2, 0, keepdims=True) + (k.steep * spread) ** 2)
    tilts = k.tilt * relief.slopes / length

    def detail(difference: Array) -> Array:
        return k.detail * difference / (spread + jnp.abs(difference) / k.deep)

    # Anchors at the rim of a hole say the most about it.
    emptiness = 1 / jnp.maximum(points.crowding * points.spacing**2, 0.5)
    index, used = kriging.choose_nodes(emptiness ** lax.stop_gradient(k.rim) * points.used)
    position, depth = points.position[:, index], at_points[index]
    *features, blurred, steepness = (
        fine.sample(field, position) for field in (*tilts, relief.blurred, relief.steepness)
    )
    sensor = noise / (FINEST_SHARE * typical_size(residual, points.used))
    nodes = kriging.Nodes(
        position,
        depth / spread,
        jnp.stack([*features, detail(depth - blurred)]),
        residual[index],
        k.noise**2 + sensor**2 + k.edge_noise**2 * steepness / spread**2,
        used,
    )
    nodes = materialise(lambda nodes: nodes, nodes)

    low, high = depth_limits(at_points, points.used)
    depths = low + (high - low) * jnp.linspace(0, 1, kriging.DEPTH_BINS, dtype=y.dtype)
    table, gains = kriging.predict(nodes, kriging.fit_weights(nodes, k), coarse, depths / spread, k)

    def apply(y: Array, table: Array, offset: Array, gain: Array) -> Array:
        depth_index = (y - low) * ((kriging.DEPTH_BINS - 1) / (high - low))
        rows, columns = map(centres_among, coarse.shape, y.shape)
        offset, gain, blurred = (enlarge(f, y.shape) for f in (offset, gain, relief.blurred))
        change = interpolate(table, depth_index, rows[:, None], columns[None])
        return y + change + offset + gain * detail(y - blurred)

    offset = jnp.sum(enlarge(gains[:2], fine.shape) * tilts, axis=0)
    return materialise(apply, y, table, offset, gains[2])


def adjust_gain(
    y: Array,
    points: Points,
    at_points: Array,
    residual: Array,
    weight: Array,
    window: Array,
    gain_ridge: Array,
    outlier: Array,
    noise: Array,
    k: Constants,
) -> Array:
    """y plus a line in y, fitted to `residual` in a window around each pixel.

    It damps detail that the anchors contradict, and carries each correction along its own surface.
    """
    lattice = Lattice.over(y.shape, FINE_DENSITY)
    weight *= cauchy_weight(residual, outlier)
    terms = [1, at_points, at_points**2, residual, residual * at_points]
    moments = lattice.splat(points.position, jnp.stack([weight * term for term in terms]))
    total, sum_y, sum_yy, sum_r, sum_ry = lattice.blur(moments, window)

    mean_y = sum_y / (total + 1e-6)
    doubt = (noise / 0.004) ** 2
    ridge = gain_ridge * (1 + 10 * doubt) * (depth_spread(at_points, points.used) / 0.3) ** 2
    ridge = ridge + 1e-6 * sum_yy
    gain = (sum_ry - mean_y * sum_r) / (jnp.maximum(sum_yy - mean_y * sum_y, 0) + ridge)
    gain = jnp.clip(gain, -1, 1)  # below −1 the order of depths would reverse
    offset = sum_r / (total + k.offset_ridge + doubt) - gain * mean_y
    low, high = depth_limits(at_points, points.used)

    def apply(y: Array, offset: Array, gain: Array) -> Array:
        return y + enlarge(offset, y.shape) + enlarge(gain, y.shape) * jnp.clip(y, low, high)

    return materialise(apply, y, offset, gain)


def depth_spread(at_points: Array, used: Array) -> Array:
    """The standard deviation of log depth over the anchors, kept away from zero."""
    deviation = at_points - weighted_mean(at_points, used)
    return jnp.sqrt(weighted_mean(deviation**2, used) + 0.05**2)


def depth_limits(at_points: Array, used: Array) -> tuple[Array, Array]:
    """The range of log depth over which the anchors say something."""
    low, high = extent(at_points, used.at[0].set(True))
    return low - DEPTH_MARGIN, high + DEPTH_MARGIN
