"""Coarse grids laid over an image, on which smooth fields are fitted at any resolution.

Lengths are in units of the image's size, √(height · width), so constants hold at every resolution.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.numerics.barrier import materialise

Shape = tuple[int, ...]

FINE_DENSITY = 140  # nodes a unit length: four pixels apart at 480×640
COARSE_DENSITY = 48


def image_extent(shape: Shape) -> np.ndarray:
    """An image's height and width in units of its size; neither exceeds 3, to bound the grids."""
    return np.array(shape, np.float32) / max(math.sqrt(math.prod(shape)), max(shape) / 3)


def gaussian(distance: Array, sigma: Array | float) -> Array:
    """exp(−distance² / 2σ²), cut to zero before it becomes a slow subnormal in a product."""
    exponent = 0.5 * jnp.square(distance / sigma)
    return jnp.where(exponent < 20, jnp.exp(-exponent), 0)


def matmul(a: Array, b: Array) -> Array:
    """a @ b in full float32, which is not the default on TPUs and recent GPUs."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def bracket(position: Array, size: int) -> tuple[Array, Array]:
    """The node before each fractional index, and the share of the next one; the ends are held."""
    position = jnp.clip(position, 0, size - 1)
    lower = jnp.minimum(lax.stop_gradient(position).astype(jnp.int32), max(size - 2, 0))
    return lower, position - lower


def centres_among(source: int, target: int) -> Array:
    """The centres of `target` cells, as fractional indices of `source` cells of the same span."""
    return (jnp.arange(target, dtype=jnp.float32) + 0.5) * (source / target) - 0.5


def enlarge(field: Array, shape: Shape) -> Array:
    """Bilinear resampling of the last two axes: columns first, so that rows are copied whole."""

    def along(axis: int, field: Array) -> Array:
        lower, share = bracket(centres_among(field.shape[axis], shape[axis]), field.shape[axis])
        share = share.reshape([-1 if i == axis % field.ndim else 1 for i in range(field.ndim)])
        first, second = (jnp.take(field, lower + i, axis, mode="clip") for i in (0, 1))
        return first + share * (second - first)

    return along(-2, materialise(lambda field: along(-1, field), field))


def block_means(image: Array, shape: Shape, *, whole_pixels: bool = False) -> Array:
    """Means by area over the cells of a coarser grid.

    With `whole_pixels`, no pixel is shared: row y belongs to the cells of row y·rows // H.
    """
    for axis in (0, 1):
        edges = np.arange(shape[axis] + 1) * image.shape[axis] / shape[axis]
        edges = np.ceil(edges) if whole_pixels else edges
        first, total = edges[:-1].astype(np.int32), jnp.zeros((), image.dtype)
        for offset in range(int(np.ceil(edges[1:] - first).max())):
            pixel = first + offset
            overlap = np.minimum(pixel + 1, edges[1:]) - np.maximum(pixel, edges[:-1])
            share = np.expand_dims(np.float32(overlap.clip(0) / np.diff(edges)), 1 - axis)
            total += share * jnp.take(image, pixel, axis, mode="clip")
        image = materialise(lambda means: means, total)
    return image


def interpolate(table: Array, *positions: Array) -> Array:
    """Multilinear interpolation at fractional indices, one broadcastable array an axis."""
    flat, strides = table.ravel(), [math.prod(table.shape[i + 1 :]) for i in range(table.ndim)]
    lowers, shares = zip(*map(bracket, positions, table.shape), strict=True)

    def blend(index: Array, axis: int) -> Array:
        if axis == table.ndim:
            return flat.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
        near = blend(index, axis + 1)
        far = blend(index + strides[axis] * (table.shape[axis] > 1), axis + 1)
        return near + shares[axis] * (far - near)

    return blend(jnp.asarray(sum(a * b for a, b in zip(lowers, strides, strict=True))), 0)


class Lattice(NamedTuple):
    """Nodes at the centres of equal cells that cover an image."""

    shape: tuple[int, int]
    extent: np.ndarray

    @classmethod
    def over(cls, image_shape: Shape, density: int) -> "Lattice":
        """About `density` nodes a unit length."""
        extent = image_extent(image_shape)
        rows, columns = (max(round(density * float(length)), 2) for length in extent)
        return cls((rows, columns), extent)

    def centres(self, axis: int) -> Array:
        step = float(self.extent[axis]) / self.shape[axis]
        return (jnp.arange(self.shape[axis], dtype=jnp.float32) + 0.5) * step

    def blur(self, fields: Array, sigma: Array | float) -> Array:
        """Sums of (n, rows, columns) fields under a Gaussian window of height 1."""
        rows, columns = (
            gaussian(centres[:, None] - centres[None], sigma)
            for centres in (self.centres(0), self.centres(1))
        )
        count, height, width = fields.shape
        across = matmul(fields.reshape(-1, width), columns).reshape(count, height, width)
        return matmul(jnp.broadcast_to(rows, (count, height, height)), across)

    def indices(self, position: Array) -> list[Array]:
        """The fractional rows and columns of (2, n) positions."""
        return [position[i] * (n / float(self.extent[i])) - 0.5 for i, n in enumerate(self.shape)]

    def sample(self, field: Array, position: Array) -> Array:
        """A field's values at (2, n) positions."""
        return interpolate(field, *self.indices(position))

    def splat(self, position: Array, values: Array) -> Array:
        """(k, n) values at points, shared bilinearly among their nodes: (k, rows, columns)."""
        (row, down), (column, right) = map(bracket, self.indices(position), self.shape)
        first, width = row * self.shape[1] + column, self.shape[1]
        nodes = jnp.stack([first, first + 1, first + width, first + width + 1])
        shares = jnp.stack([a * b for a in (1 - down, down) for b in (1 - right, right)])
        parts = materialise(lambda s, v: s[..., None] * v.T[None], shares, values)
        total = jnp.zeros((math.prod(self.shape), len(values)), values.dtype).at[nodes].add(parts)
        return total.T.reshape(-1, *self.shape)
