"""The default method's corrections that vary over the image: kriging, then a local gain."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ardepth.default import kriging
from ardepth.default.ceiling import Ceiling
from ardepth.default.constants import Constants
from ardepth.default.footprint import footprint_bias
from ardepth.default.points import Points, depth_limits, depth_spread
from ardepth.default.relief import BLURS, BROAD, EDGE, FINE, Relief
from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import (
    COARSE_DENSITY,
    FINE_DENSITY,
    Lattice,
    centres_among,
    enlarge,
    interpolate,
)
from ardepth.numerics.samples import cauchy_weight, typical_size
from ardepth.problem.cells import log_cell_means

FINEST_SHARE = 0.35  # of the response's error, for the kernel's unit amplitude
FINE_ERROR = 0.008  # what kriging typically leaves; a sensor's noise is weighed against it
GROSS_ERROR = 0.6  # in the local gain, an anchor with this residual counts half


def refine(
    y: Array, valid: Array, points: Points, measured: Array, noise: Array, k: Constants
) -> Array:
    """Log depth y, corrected smoothly toward the map of `measured` log depths at `points`."""
    grid, target = measured.shape, measured.ravel()[points.pixel]

    def compare(y: Array, target: Array) -> tuple[Array, Array]:
        at_points = jnp.where(points.used, log_cell_means(y, valid, grid).ravel()[points.pixel], 0)
        return at_points, jnp.where(points.used, target - at_points, 0)

    if grid == y.shape:
        target -= footprint_bias(y, valid, points, compare(y, target)[1], k.footprint)
    relief = Relief.of(y, valid)
    y = _krige(y, relief, points, *materialise(compare, y, target), noise, k)

    steepness = Lattice.over(y.shape, FINE_DENSITY).sample(relief.steepness(EDGE), points.position)
    weight = points.used / (1 + steepness / k.edge_slope**2)
    # A noisier sensor needs more anchors in a window.
    window = k.wide_window * points.spacing * jnp.sqrt(1 + (noise / FINE_ERROR) ** 2)
    wide = jnp.maximum(window, k.narrow_window), k.wide_ridge
    narrow = k.narrow_window, k.narrow_ridge

    def adjust(y: Array, settings: Array) -> tuple[Array, None]:
        at_points, residual = materialise(compare, y, target)
        return _adjust_gain(y, points, at_points, residual, weight, settings, noise, k), None

    return lax.scan(adjust, y, jnp.array([wide, narrow], y.dtype))[0]


def _krige(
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
    spread, error = depth_spread(at_points, points.used), typical_size(residual, points.used)
    blurred, measured = relief.blurred[FINE], at_points + residual
    ceiling = Ceiling.of(blurred, at_points, measured, points.used, k.stretch * error / spread)
    low, high = depth_limits(at_points, points.used)
    high = jnp.maximum(ceiling.limit(high), low + 0.01)
    wary: Any = 1 + ceiling.belief  # of the terms that would carry the last anchors' bias furthest
    k = k._replace(depth_length=k.depth_length * wary, upright=k.upright / wary**2)

    def levelled(change: Array, squared: Array) -> Array:
        """A feature that levels off, so that a depth edge gets no strong halo."""
        return change * lax.rsqrt(squared + (k.saturation * spread) ** 2)

    def detail(change: Array) -> Array:
        return k.relief * levelled(change, change**2)

    def smooth_features() -> Array:
        fine, broad = (
            levelled(BLURS[i] * relief.slopes[:, i], BLURS[i] ** 2 * relief.steepness(i)[None])
            for i in (FINE, BROAD)
        )
        swell = detail(blurred - relief.blurred[BROAD])
        return jnp.concatenate([k.tilt * fine, k.relief * broad, swell[None]])

    # Anchors at the rim of a hole say the most about it.
    emptiness = 1 / jnp.maximum(points.crowding * points.spacing**2, 0.5)
    index, used = kriging.choose_nodes(emptiness ** lax.stop_gradient(k.rim) * points.used)
    position, depth = points.position[:, index], at_points[index]
    smooth = materialise(smooth_features)
    *features, around, steepness = (
        fine.sample(field, position) for field in (*smooth, blurred, relief.steepness(EDGE))
    )
    residual = residual[index] - ceiling.correction(depth)
    doubts = k.noise, noise / (FINEST_SHARE * error), k.mistrust * residual / error
    nodes = kriging.Nodes(
        position,
        jnp.minimum(depth, high) / spread,
        jnp.stack([*features, detail(depth - around)]),
        residual,
        sum(doubt**2 for doubt in doubts) + k.edge_noise**2 * steepness / spread**2,
        used,
    )
    nodes = materialise(lambda nodes: nodes, nodes)

    depths = low + (high - low) * jnp.linspace(0, 1, kriging.DEPTH_BINS, dtype=y.dtype)
    table, gains = kriging.predict(nodes, kriging.fit_weights(nodes, k), coarse, depths / spread, k)

    def apply(y: Array, table: Array, offset: Array, gain: Array) -> Array:
        depth_index = (y - low) * ((kriging.DEPTH_BINS - 1) / (high - low))
        rows, columns = map(centres_among, coarse.shape, y.shape)
        offset, gain, around = (enlarge(f, y.shape) for f in (offset, gain, blurred))
        change = interpolate(table, depth_index, rows[:, None], columns[None])
        return y + ceiling.correction(y) + change + offset + gain * detail(y - around)

    offset = sum(enlarge(gains[:-1], fine.shape) * smooth)
    return materialise(apply, y, table, offset, gains[-1])


def _adjust_gain(
    y: Array,
    points: Points,
    at_points: Array,
    residual: Array,
    weight: Array,
    settings: Array,
    noise: Array,
    k: Constants,
) -> Array:
    """y plus a line in y, fitted to `residual` in a window around each pixel.

    It damps detail that the anchors contradict, and carries each correction along its own surface.
    """
    lattice = Lattice.over(y.shape, FINE_DENSITY)
    window, gain_ridge = settings
    weight *= cauchy_weight(residual, GROSS_ERROR)
    terms = [jnp.ones_like(residual), at_points, at_points**2, residual, residual * at_points]
    moments = lattice.splat(points.position, jnp.stack([weight * term for term in terms]))
    total, sum_y, sum_yy, sum_r, sum_ry = lattice.blur(moments, window)

    mean_y = sum_y / (total + 1e-6)
    ridge = (gain_ridge + noise**2) * (depth_spread(at_points, points.used) / 0.3) ** 2
    ridge = ridge + 1e-6 * sum_yy
    gain = (sum_ry - mean_y * sum_r) / (jnp.maximum(sum_yy - mean_y * sum_y, 0) + ridge)
    gain = jnp.clip(gain, -1, 1)  # below −1 the order of depths would reverse
    offset = sum_r / (total + k.offset_ridge + 0.2 * (noise / FINE_ERROR) ** 2) - gain * mean_y
    low, high = depth_limits(at_points, points.used)

    def apply(y: Array, offset: Array, gain: Array) -> Array:
        return y + enlarge(offset, y.shape) + enlarge(gain, y.shape) * jnp.clip(y, low, high)

    return materialise(apply, y, offset, gain)
