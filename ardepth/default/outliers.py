"""The likelihood's heavy tail: which measurements are wrong, and are left out of the model.

A measurement is suspect if it departs from the local trend of the residuals. It is then weighed
against its nearest neighbours: a right one shares its depth or its residual with some of them, and
a wrong one, which comes at a rate that is inferred, may have any depth. With N a normal density,

    odds(right) = mean over neighbours j of  bⱼ · (N(Δ residual) + N(Δ log depth)) / rate.

A like depth counts only close by, as across an edge that is a little off, and there the prior's own
depths count too. bⱼ is 1, except for the best two neighbours that are suspect themselves. For those
it is the chance that all lie on something that the prior missed, which falls as the rate grows.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.stats import norm, t

from ardepth.default.constants import Constants
from ardepth.default.view import Extent, Observations, Sketch
from ardepth.numerics.barrier import materialise
from ardepth.numerics.grid import crop
from ardepth.numerics.lattice import Shape, sample
from ardepth.numerics.ragged import fill_rows
from ardepth.numerics.samples import typical_size

NEIGHBOURS = 10
CANDIDATES = 512  # the stretch of the list in which they are sought
CHUNK = 128
# Where the prior is asked for the far side of an edge, in cells from a suspect.
RING = 0.75 * np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j], np.float32).T
SEE_THROUGH_WINDOW = (0.72, 0.2)  # in cells: up or down, and to either side


def in_company(measured: Array, anchors: Array, k: Constants) -> Array:
    """Where three of the eight adjacent pixels measure the same depth, as in any dense map."""

    def count(padded: Array) -> Array:
        depth = crop(padded, 1, 0, 0)
        adjacent = (crop(padded, 1, i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j)
        alike = sum(jnp.where(jnp.abs(a - depth) < k.gap / 2, 1.0, 0.0) for a in adjacent)
        return jnp.greater_equal(alike, 3)

    # Offset from zero, which stands for no measurement here and beyond the border.
    return materialise(count, jnp.pad(jnp.where(anchors, measured + 200, 0), 1))


def seen_through(measured: Array, anchors: Array, extent: Extent, k: Constants) -> Array:
    """Returns from behind a nearer surface, which a LiDAR beside the camera sees and it does not.

    Much nearer returns lie both just above and just below them.
    """
    window = np.divide(SEE_THROUGH_WINDOW, extent.cells, dtype=np.float32)
    height, half = jnp.int32(jnp.round(window * jnp.array(extent.grid, jnp.float32)))
    tallest, widest = (round(n) for n in window * np.array(anchors.shape, np.float32))
    if tallest < 2:
        return jnp.zeros_like(anchors)
    (rows, columns), nearness = anchors.shape, jnp.where(anchors, 200 - measured, 0)
    most = jnp.pad(nearness, ((tallest, 2 * tallest), (widest, 2 * widest)))
    most = _running_max(most, 0, tallest - height, height, tallest, rows + tallest + 1)
    most = _running_max(most, 1, widest - half, 2 * half + 1, 2 * widest + 1, columns)
    above, below = most[:rows], lax.dynamic_slice_in_dim(most, height + 1, rows)
    return anchors & (height >= 2) & (jnp.minimum(above, below) - nearness > k.gap)


def _running_max(
    x: Array, axis: int, start: Array, length: Array, longest: int, count: int
) -> Array:
    """The maxima of `count` runs of `length` entries, from `start` on, in two short passes."""

    def over(size: int, offsets: list[Array], x: Array) -> Array:
        runs = (
            lax.dynamic_slice_in_dim(x, i, size, axis, allow_negative_indices=False)
            for i in offsets
        )
        return functools.reduce(jnp.maximum, runs)

    step = math.isqrt(longest)
    short = [start + jnp.minimum(i, length - 1) for i in range(step)]
    long = [jnp.clip(length - step, 0, i) for i in range(0, longest, step)]
    x = materialise(functools.partial(over, count + longest - step), short, x)
    return materialise(functools.partial(over, count), long, x)


def weigh_suspects(
    suspects: Observations,
    every: Observations,
    suspected: Array,
    trend: Array,
    mean: Sketch,
    k: Constants,
) -> tuple[Array, Array]:
    """The chance of being wrong for each of the `suspects`, and for each of `every` observation.

    `suspected` marks the suspects among `every`, and `trend` is the local mean residual there.
    """
    order = jnp.where(every.used, every.pixel, jnp.iinfo(jnp.int32).max)
    count, scatter = jnp.sum(every.used, dtype=jnp.int32), every.residual - trend
    data = suspects, every, order, count, suspected, scatter, typical_size(scatter, every.used)
    chunks = -(-jnp.sum(suspects.used, dtype=jnp.int32) // CHUNK)
    found = jnp.zeros((suspects.used.size // CHUNK, 3, CHUNK), jnp.float32)
    found = fill_rows(_examine, chunks, found, *data, mean, k)
    from_plain, from_suspects, slot = found.swapaxes(0, 1).reshape(3, -1)
    slot = jnp.minimum(jnp.int32(slot), order.size - 1)
    listed = suspects.used & (order[slot] == suspects.pixel)

    def chance_wrong(rate: Array) -> Array:
        support = from_plain + from_suspects * k.wrong_rate / rate
        return rate / (rate + support)

    def infer_rate(_: Array, rate: Array) -> Array:
        return k.wrong_rate + jnp.sum(chance_wrong(rate) * listed) / jnp.float32(count + 100)

    rate = lax.fori_loop(0, 5, infer_rate, jnp.float32(0.1))
    chance = suspects.used * chance_wrong(rate)
    return chance, jnp.zeros(order.size, jnp.float32).at[slot].max(chance * listed)


def _examine(
    chunk: Array,
    suspects: Observations,
    every: Observations,
    order: Array,
    count: Array,
    suspected: Array,
    scatter: Array,
    overall: Array,
    mean: Sketch,
    k: Constants,
) -> Array:
    """For a chunk of suspects: their sure support, that which may be chance, and their slots."""

    def same_depth(difference: Array) -> Array:
        return k.edge_share * norm.pdf(difference, scale=k.gap / 4)

    own = Observations(*(lax.dynamic_slice_in_dim(a, chunk * CHUNK, CHUNK, -1) for a in suspects))
    slot = jnp.searchsorted(order, own.pixel)
    others, squared = _nearest(own, slot, every, count, mean.cells)
    present = squared < jnp.inf
    by_error = every.residual[others] - own.residual[:, None]
    by_depth = every.level[others] - own.level[:, None] + by_error
    plain = present & ~suspected[others]
    # Where the prior is poor, the neighbours disagree among themselves too.
    local = jax.vmap(typical_size)(scatter[others], present)
    width = (k.agreement * jnp.sqrt(local * overall) + own.noise + 0.01)[:, None]
    alike = t.pdf(by_error, 4, scale=width) + same_depth(by_depth) / (1 + squared**2)
    ring = [own.position[i][:, None] + RING[i][None] / n for i, n in enumerate(mean.cells)]
    across = same_depth(sample(mean.values, ring) - (own.level + own.residual)[:, None])
    alike /= jnp.maximum(jnp.sum(present, axis=1), 1)[:, None]
    # Two wrong measurements may agree with a third by chance, but more do not.
    by_chance = jnp.sum(lax.top_k(alike * (present & ~plain), 2)[0], axis=1)
    sure = jnp.maximum(jnp.sum(alike * present, axis=1) - by_chance, 0)
    return jnp.stack([sure + jnp.mean(across, axis=1), by_chance, jnp.float32(slot)])


def _nearest(
    own: Observations, slot: Array, every: Observations, count: Array, cells: Shape
) -> tuple[Array, Array]:
    """The NEIGHBOURS nearest other observations of each of `own`, and their squared distances."""
    start = jnp.maximum(jnp.minimum(slot - CANDIDATES // 2, count - CANDIDATES), 0)

    def closeness(start: Array, pixel: Array, position: Array) -> Array:
        pixels, used, *places = (
            lax.dynamic_slice_in_dim(a, start, CANDIDATES)
            for a in (every.pixel, every.used, *every.position)
        )
        squared = sum(((a - b) * n) ** 2 for a, b, n in zip(places, position, cells, strict=True))
        return jnp.where(used & (pixels != pixel), -squared, -jnp.inf)

    close = materialise(jax.vmap(closeness), start, own.pixel, own.position.T)
    close, rank = materialise(lambda c: lax.top_k(c, NEIGHBOURS), close)  # fused, it sorts
    return start[:, None] + rank, -close
