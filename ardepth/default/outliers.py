"""Finds lone wrong measurements: those that neither the prior nor their neighbours bear out."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.default.points import Points, error_trend
from ardepth.numerics.barrier import materialise
from ardepth.numerics.grid import shift
from ardepth.numerics.lattice import COARSE_DENSITY, Lattice, enlarge
from ardepth.numerics.samples import MAX_ANCHORS, locate

NEIGHBOURS = 10
SUPPORTERS = 3
SAME_DEPTH = 0.1  # in log depth
SAME_ERROR = 0.04  # one neighbour that is wrong in just the same way is support enough
CLOSE_SPACING = 0.06  # anchors further apart than this may differ by more
LIST_WINDOW = 512  # candidates from the raster-ordered list of anchors, and
PATCH_RADIUS = 3  # from the pixels close by, since that list is only a sample of a dense map
CHUNK = 64


def find_outliers(
    y: Array, residual: Array, anchors: Array, points: Points, tolerance: Array | float
) -> Array:
    """The `anchors` to set aside, from maps of measured log depth and of its `residual`."""
    tolerance = tolerance * jnp.sqrt(jnp.maximum(points.spacing / CLOSE_SPACING, 1))
    suspects = _suspects(y, residual, anchors, points, tolerance)
    pixels, listed = locate(suspects, max(MAX_ANCHORS, CHUNK))
    size = -(-pixels.size // CHUNK) * CHUNK
    pixels, listed = (jnp.pad(a, (0, size - a.size)) for a in (pixels, listed))
    order = jnp.where(points.used, points.pixel, anchors.size)

    def examine(chunk: Array, verdicts: Array) -> Array:
        pixel = lax.dynamic_slice(pixels, (chunk * CHUNK,), (CHUNK,))
        others, found = _nearest(pixel, order, anchors)
        by_depth, by_error = (
            jnp.abs(a.ravel()[others] - a.ravel()[pixel][:, None]) for a in (y, residual)
        )
        # Where the prior is poor, the neighbours disagree among themselves too.
        theirs = residual.ravel()[others]
        scatter = jnp.median(jnp.abs(theirs - jnp.median(theirs, 1, keepdims=True)), 1)
        agree = (by_depth < SAME_DEPTH) | (by_error < jnp.maximum(tolerance, 4 * scatter)[:, None])
        twin = (by_depth < SAME_DEPTH) & (by_error < SAME_ERROR)
        lone = found & (jnp.sum(agree, axis=1) < SUPPORTERS) & ~jnp.any(twin, axis=1)
        return lax.dynamic_update_slice(verdicts, lone, (chunk * CHUNK,))

    chunks = -(-jnp.sum(listed, dtype=jnp.int32) // CHUNK)
    lone = lax.fori_loop(0, chunks, examine, jnp.zeros(size, bool)) & listed
    return jnp.zeros(anchors.size, bool).at[pixels].max(lone).reshape(anchors.shape)


def _suspects(
    y: Array, residual: Array, anchors: Array, points: Points, tolerance: Array | float
) -> Array:
    """A quick first look, which clears nearly every anchor."""
    lattice = Lattice.over(anchors.shape, COARSE_DENSITY)
    trend = error_trend(lattice, points, residual.ravel()[points.pixel])

    def screen(trend: Array, residual: Array, measured: Array) -> Array:
        adjacent = [shift(measured, i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
        support = sum(jnp.where(jnp.abs(a - measured) < SAME_DEPTH, 1.0, 0.0) for a in adjacent)
        unexpected = jnp.abs(residual - enlarge(trend, anchors.shape)) > tolerance
        return anchors & unexpected & (support < SUPPORTERS)

    # Offset from zero, which stands for no measurement here and beyond the border.
    return materialise(screen, trend, residual, jnp.where(anchors, y + 200, 0))


def _nearest(pixel: Array, order: Array, anchors: Array) -> tuple[Array, Array]:
    """The NEIGHBOURS nearest other anchors of each pixel, and whether there are that many."""
    height, width = anchors.shape
    row, column = jnp.divmod(pixel[:, None], width)
    window = min(LIST_WINDOW, order.size)
    count = jnp.searchsorted(order, anchors.size)
    start = jnp.maximum(
        jnp.minimum(jnp.searchsorted(order, pixel) - window // 2, count - window), 0
    )
    listed = order[start[:, None] + jnp.arange(window)[None]]
    down, right = jnp.divmod(listed, width)
    down, right = (down - row).astype(jnp.float32), (right - column).astype(jnp.float32)
    beyond_patch = (jnp.maximum(abs(down), abs(right)) > PATCH_RADIUS) & (listed < anchors.size)
    far = jnp.where(beyond_patch, down**2 + right**2, jnp.inf)

    i, j = (np.indices((2 * PATCH_RADIUS + 1,) * 2, np.int32) - PATCH_RADIUS).reshape(2, 1, -1)
    patch = (row + i) * width + column + j
    inside = (row + i >= 0) & (row + i < height) & (column + j >= 0) & (column + j < width)
    present = inside & anchors.ravel()[patch] & ((i != 0) | (j != 0))
    near = jnp.where(present, np.float32(i**2 + j**2), jnp.inf)

    closeness = -jnp.concatenate([far, near], axis=1)
    closeness, rank = materialise(lambda c: lax.top_k(c, NEIGHBOURS), closeness)  # fused, it sorts
    others = jnp.take_along_axis(jnp.concatenate([listed, patch], axis=1), rank, axis=1)
    return others, closeness[:, -1] > -jnp.inf
