"""Smooth fields on regular grids: blurring, resampling and interpolation."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from ardepth.numerics.barrier import materialise, stored
from ardepth.numerics.grid import crop
from ardepth.numerics.samples import sum_by_group

Shape = tuple[int, ...]


def decay(exponent: Array) -> Array:
    """exp(−exponent), cut to zero before it becomes a slow subnormal in a product."""
    return jnp.where(exponent < 20, jnp.exp(-exponent), 0)


def gaussian(distance: ArrayLike, sigma: Array | float) -> Array:
    return decay(0.5 * jnp.square(jnp.divide(distance, sigma)))


def matmul(a: Array, b: Array) -> Array:
    """a @ b in full float32, which is not the default on TPUs and recent GPUs.

    A matrix times a vector is a sum of products, which a CPU runs ten times as fast as XLA's dot.
    """
    if (a.ndim, b.ndim) == (2, 1):
        return jnp.sum(a * b[None], axis=1)
    if (a.ndim, b.ndim) == (1, 2):
        return jnp.sum(a[:, None] * b, axis=0)
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def bracket(position: Array, size: Array | int) -> tuple[Array, Array]:
    """The node before each fractional index, and the share of the next one; the ends are held."""
    last = size - 1
    position = jnp.clip(position, 0, last)
    lower = jnp.minimum(lax.stop_gradient(position).astype(jnp.int32), last - (last > 0))
    return lower, position - lower


def enlarge(field: Array, shape: Shape, source: Any = None, target: Any = None) -> Array:
    """Bilinear resampling of the last two axes: the slow columns are done at the lesser height.

    `source` and `target` are the rows and columns in use, where a map is padded. They are traced.
    """
    source = field.shape[-2:] if source is None else source
    target = shape[-2:] if target is None else target

    def along(axis: int, field: Array) -> Array:
        centres = jnp.arange(shape[axis], dtype=jnp.float32) + 0.5
        lower, share = bracket(centres * (source[axis] / target[axis]) - 0.5, source[axis])
        share = share.reshape([-1 if i == axis % field.ndim else 1 for i in range(field.ndim)])
        first, second = (jnp.take(field, lower + i, axis, mode="clip") for i in (0, 1))
        return first + share * (second - first)

    first, second = (-2, -1) if shape[-2] < field.shape[-2] else (-1, -2)
    return along(second, materialise(partial(along, first), field))


def block_means(image: Array, shape: Shape) -> Array:
    """Means over the cells of a coarser grid. Row y belongs to the cells of row y·rows // H."""

    def along(axis: int, image: Array) -> Array:
        edges = -(-np.arange(shape[axis] + 1) * image.shape[axis] // shape[axis])
        first, size = np.int32(edges[:-1]), np.int32(np.diff(edges))

        def add(offset: Array, total: Array) -> Array:
            pixels = jnp.take(image, first + offset, axis, mode="clip")
            return total + jnp.where(jnp.expand_dims(offset < size, 1 - axis), pixels, 0)

        zeros = jnp.zeros_like(image, shape=(shape[0], shape[1] if axis else image.shape[1]))
        total = lax.fori_loop(0, int(size.max()), add, zeros, unroll=8)
        return total / np.expand_dims(np.float32(size), 1 - axis)

    return materialise(partial(along, 1), materialise(partial(along, 0), image))


def interpolate(table: Array, *positions: Array) -> Array:
    """Multilinear interpolation at fractional indices, one broadcastable array an axis."""
    flat, strides = table.ravel(), [math.prod(table.shape[i + 1 :]) for i in range(table.ndim)]
    lowers, shares = zip(*map(bracket, positions, table.shape, strict=True), strict=True)

    def blend(index: Array, axis: int) -> Array:
        if axis == table.ndim:
            return flat.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        near = blend(index, axis + 1)
        far = blend(index + strides[axis] * (table.shape[axis] > 1), axis + 1)
        return near + shares[axis] * (far - near)

    return blend(jnp.asarray(sum(a * b for a, b in zip(lowers, strides, strict=True))), 0)


def blur(fields: Array, sigma: Array | float) -> Array:
    """Sums of (n, rows, columns) fields under a Gaussian window of height 1, `sigma` nodes wide."""
    count, height, width = fields.shape
    rows, columns = (
        gaussian(np.subtract.outer(*2 * [np.arange(n, dtype=np.float32)]), sigma)
        for n in (height, width)
    )
    across = matmul(fields.reshape(-1, width), columns).reshape(count, height, width)
    return matmul(jnp.broadcast_to(rows, (count, height, height)), across)


def blur_onto(fields: Array, sigmas: Array, shape: Shape, margin: int) -> Array:
    """`blur` at each of `sigmas`, on a lattice of another `shape` with a margin around it.

    Widths are in that lattice's nodes. The result is (len(sigmas), n, rows, columns).
    """

    def window(nodes: int, old: int) -> Array:
        places = np.arange(-margin, nodes + margin) + 0.5, (np.arange(old) + 0.5) * nodes / old
        return gaussian(np.float32(np.subtract.outer(*places))[None], sigmas[:, None, None])

    rows, columns = map(window, shape, fields.shape[1:], strict=True)
    product = partial(jnp.einsum, precision=lax.Precision.HIGHEST)
    return product("sij,snjk->snik", rows, product("njl,skl->snjk", fields, columns))


def soften(fields: Array, sigma: Array | float) -> Array:
    """`blur` for a window of under half a node, which reaches only the adjacent nodes."""
    padded, side = stored(jnp.pad(fields, ((0, 0), (1, 1), (1, 1)))), jnp.exp(-0.5 / sigma**2)
    steps = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    return jnp.asarray(sum(side ** (i * i + j * j) * crop(padded, 1, i, j) for i, j in steps))


def sample(field: Array, position: Iterable[Array]) -> Array:
    """A field's values at rows and columns that run from 0 to 1 over it."""
    return interpolate(field, *(p * n - 0.5 for p, n in zip(position, field.shape, strict=True)))


def splat(position: Array, values: list[Array], shape: Shape) -> Array:
    """The transpose of `sample`: each of `values` is shared among the four nodes around a point."""
    height, width = shape
    (row, down), (column, across) = (
        bracket(p * n - 0.5, n) for p, n in zip(position, shape, strict=True)
    )
    steps = [(i, j) for i in (0, 1) for j in (0, 1)]
    shares = jnp.stack([(1 - down, down)[i] * (1 - across, across)[j] for i, j in steps], axis=1)
    shares, terms, node = stored((shares, jnp.stack(values, axis=1), row * width + column))
    # All four shares go to the first node, which is faster than a sum of four times as many rows.
    terms = stored((shares[:, :, None] * terms[:, None]).reshape(len(node), -1))
    sums = sum_by_group(terms, node, height * width).reshape(height, width, len(steps), -1)
    sums = stored(jnp.pad(sums, ((1, 0), (1, 0), (0, 0), (0, 0))))
    parts = (sums[1 - i :, 1 - j :, n][:height, :width] for n, (i, j) in enumerate(steps))
    return jnp.moveaxis(stored(jnp.asarray(sum(parts))), 2, 0)
