"""Fixed-size lists of measurements, so that their number never causes a recompilation."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ardepth.numerics.barrier import materialise

MAX_ANCHORS = 16_384  # fits take an even sample past this; the solve always uses all
BINS = 128
_CONCORDANCE_SAMPLE = 512


def jitter(slot: Array) -> Array:
    """Golden-ratio offsets in [0, 1): a fixed stride may visit only a few columns of an image."""
    return ((slot * 40503) & 0xFFFF).astype(jnp.float32) / 0x10000


def even_ranks(count: Array, size: int) -> tuple[Array, Array]:
    """`size` increasing ranks spread over range(count), and which of them are in use."""
    slot = jnp.arange(size, dtype=jnp.int32)
    stride, remainder = jnp.divmod(jnp.maximum(count, size), size)
    offset = (jitter(slot) * stride).astype(jnp.int32)
    return slot * stride + slot * remainder // size + offset, slot < count


def locate(mask: Array, size: int = MAX_ANCHORS) -> tuple[Array, Array]:
    """Flat indices of an even sample of `mask`'s pixels, in order, and which are in use.

    `jnp.nonzero` would scan and scatter every pixel; this counts 32 of them at a time.
    """
    words = materialise(_pack, mask)
    counts = lax.population_count(words).astype(jnp.int32)
    ends = jnp.cumsum(counts, dtype=jnp.int32)
    rank, used = even_ranks(ends[-1], size)
    word = jnp.minimum(jnp.searchsorted(ends, rank, side="right"), words.size - 1)
    bit = materialise(_nth_set_bit, words[word], rank - (ends - counts)[word])
    return jnp.where(used, 32 * word + bit, 0), used


def concordance(x: Array, y: Array, count: Array) -> Array:
    """Rank agreement of the first `count` entries, from −1 to 1 (Goodman and Kruskal's γ).

    It compares all pairs of a sample, which needs no sort. Ties do not vote; with no vote it is 0.
    """
    rank, used = even_ranks(count, min(_CONCORDANCE_SAMPLE, x.size))
    x, y = materialise(lambda: (x[rank], y[rank]))
    votes = jnp.sign(x[:, None] - x[None]) * jnp.sign(y[:, None] - y[None])
    votes = jnp.where(used[:, None] & used[None], votes, 0)
    return jnp.sum(votes) / jnp.maximum(jnp.sum(jnp.abs(votes)), 1)


def extremes_by_group(group: Array, key: Array, used: Array, groups: int) -> tuple[Array, Array]:
    """For each group, the entries with its least and greatest `key`; both 0 if it is empty."""
    slot, group = jnp.arange(key.size, dtype=jnp.int32), jnp.where(used, group, groups)
    keys = lax.stop_gradient(jnp.stack([-key, key], axis=1))
    best = jax.ops.segment_max(keys, group, groups)[group]  # unused entries fall off the end
    chosen = jnp.zeros((groups, 2), jnp.int32).at[group].max(slot[:, None] * (keys == best))
    return chosen[:, 0], chosen[:, 1]


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def sum_by_group(terms: Array, group: Array, groups: int) -> Array:
    """The sum of each group's rows of `terms`, with the same bits in every run."""
    in_order, in_integers = (
        partial(add, num_segments=groups) for add in (jax.ops.segment_sum, _sum_in_integers)
    )
    return lax.platform_dependent(terms, group, cpu=in_order, default=in_integers)


@sum_by_group.defjvp
def _sum_derivative(groups: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    return sum_by_group(*primals, groups), jax.ops.segment_sum(tangents[0], primals[1], groups)


def _sum_in_integers(terms: Array, group: Array, num_segments: int) -> Array:
    """A GPU adds in any order, which changes the rounding of floats but not a sum of integers.

    Each group counts in the finest unit in which its sum cannot overflow.
    """
    group = jnp.where(jnp.any(terms != 0, axis=1), group, num_segments)  # padding is not added
    largest = jnp.maximum(jax.ops.segment_max(jnp.abs(terms), group, num_segments), 1e-30)
    count = jax.ops.segment_sum(jnp.ones_like(group), group, num_segments)
    units = (2**30 // jnp.maximum(count, 1)).astype(terms.dtype)[:, None]  # in `largest`
    whole = jnp.round(terms / largest[group] * units[group]).astype(jnp.int32)
    return jax.ops.segment_sum(whole, group, num_segments) / units * largest


def draw(importance: Array, size: int) -> tuple[Array, Array]:
    """Up to `size` entries, drawn evenly in proportion to `importance`; all, if they are few."""
    importance = lax.stop_gradient(importance)
    chance = lax.fori_loop(
        0, 6, lambda _, p: jnp.minimum(p * size / jnp.maximum(jnp.sum(p), 1e-9), 1), importance
    )
    chance = jnp.where(jnp.sum(importance > 0) <= size, importance > 0, chance)
    ends, slot = jnp.cumsum(chance), jnp.arange(size, dtype=jnp.int32)
    marks = (slot + jitter(slot)) * jnp.maximum(ends[-1] / size, 1)
    index = jnp.minimum(jnp.searchsorted(ends, marks, side="right"), importance.size - 1)
    return index, (marks < ends[-1]) & (jnp.diff(index, prepend=-1) > 0) & (importance[index] > 0)


def extent(x: Array, mask: Array) -> Array:
    """[min, max] of x over `mask`."""
    return jnp.stack([jnp.min(jnp.where(mask, x, jnp.inf)), jnp.max(jnp.where(mask, x, -jnp.inf))])


def weighted_mean(x: Array, weight: Array) -> Array:
    """Σ weight·x / Σ weight, and 0 with no weight."""
    total = jnp.sum(weight.astype(x.dtype))
    return jnp.sum(weight * x) / jnp.where(total > 0, total, 1)


def typical_size(residual: Array, weight: Array, floor: float = 1e-4) -> Array:
    """A robust standard deviation that needs no sort, from the geometric mean of |residual|."""
    return 1.89 * jnp.exp(0.5 * weighted_mean(jnp.log(residual**2 + floor**2), weight))


def cauchy_weight(residual: Array, scale: Array | float) -> Array:
    """Weights under which least squares ignores residuals far beyond `scale`."""
    return 1 / (1 + jnp.square(residual / scale))


class Samples(NamedTuple):
    """Weighted points (x, target) that a curve is fitted to."""

    x: Array
    target: Array
    weight: Array


def condense(samples: Samples) -> Samples:
    """2·BINS points whose squared-error cost equals that of `samples`, up to a constant.

    The samples in each narrow bin of x become two points with the same weight, mean, variance and
    regression line. That is exact for any curve that is straight within a bin, and makes a step of
    the fit independent of the number of measurements.
    """
    x, target, weight = samples
    low, high = extent(x, weight > 0)
    # Bins widen away from the bulk, so that a few extreme priors do not coarsen all of them.
    unit = jnp.maximum(weighted_mean(jnp.abs(x), weight), 1e-6)
    first, last = jnp.arcsinh(low / unit), jnp.arcsinh(high / unit)
    width = jnp.maximum(last - first, 1e-6) / BINS
    index = jnp.clip((jnp.arcsinh(x / unit) - first) / width, 0, BINS - 1).astype(jnp.int32)
    starts = jnp.sinh(first + width * jnp.arange(BINS, dtype=x.dtype)) * unit

    def terms(index: Array, starts: Array) -> Array:
        dx = x - starts[index]
        return weight[:, None] * jnp.stack([dx * 0 + 1, dx, dx * dx, target, target * dx], axis=1)

    sums = sum_by_group(materialise(terms, index, starts), index, BINS).T
    mean_dx, mean_dx2, mean, mean_product = sums[1:] / jnp.where(sums[0] > 0, sums[0], 1)[None]
    spread = jnp.sqrt(jnp.maximum(mean_dx2 - mean_dx**2, 0))
    resolved = spread > 0.02 * jnp.abs(mean_dx)  # else it is rounding, as with an 8-bit prior
    spread, rise = jnp.where(
        resolved[None], jnp.stack([spread, (mean_product - mean * mean_dx) / spread]), 0
    )
    centre, share = starts + mean_dx, 0.5 * sums[0] / jnp.sum(sums[0])
    return Samples(
        jnp.clip(jnp.concatenate([centre - spread, centre + spread]), low, high),
        jnp.concatenate([mean - rise, mean + rise]),
        jnp.concatenate([share, share]),
    )


def _pack(mask: Array) -> Array:
    bits = jnp.pad(mask.ravel(), (0, -mask.size % 32)).reshape(-1, 32).astype(jnp.uint32)
    return jnp.sum(bits << jnp.arange(32, dtype=jnp.uint32)[None], axis=1, dtype=jnp.uint32)


def _nth_set_bit(word: Array, n: Array) -> Array:
    position = jnp.zeros_like(word)
    for width in (16, 8, 4, 2, 1):
        below = lax.population_count(word & ((jnp.uint32(1) << (position + width)) - 1))
        position = jnp.where(below.astype(n.dtype) <= n, position + width, position)
    return position.astype(jnp.int32)
