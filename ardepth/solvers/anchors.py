"""Fixed-size lists of anchors, so that their number never causes a recompilation."""

import jax.numpy as jnp
from jax import Array, lax

from ardepth.solvers.fusion import materialise

MAX_ANCHORS = 16_384  # fits take an even sample past this; the solve always uses all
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
    rank, used = even_ranks(ends[-1], min(size, mask.size))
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


def _pack(mask: Array) -> Array:
    bits = jnp.pad(mask.ravel(), (0, -mask.size % 32)).reshape(-1, 32).astype(jnp.uint32)
    return jnp.sum(bits << jnp.arange(32, dtype=jnp.uint32)[None], axis=1, dtype=jnp.uint32)


def _nth_set_bit(word: Array, n: Array) -> Array:
    position = jnp.zeros_like(word)
    for width in (16, 8, 4, 2, 1):
        below = lax.population_count(word & ((jnp.uint32(1) << (position + width)) - 1))
        position = jnp.where(below.astype(n.dtype) <= n, position + width, position)
    return position.astype(jnp.int32)
