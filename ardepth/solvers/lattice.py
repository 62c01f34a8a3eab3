"""Coarse grids laid over an image, on which smooth fields are fitted at any resolution.

Lengths are in units of the image's size, √(height · width), so constants hold at every resolution.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.solvers.fusion import materialise

Shape = tuple[int, ...]


def image_extent(shape: Shape) -> np.ndarray:
    """An image's height and width in units of its size; neither exceeds 3, to bound the grids."""
    return np.float32(shape) / np.float32(max(math.sqrt(math.prod(shape)), max(shape) / 3))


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


def brackets(source: int, target: int) -> tuple[Array, Array]:
    """`bracket` for the centres of `target` cells among `source` cells of the same total length."""
    return bracket((jnp.arange(target, dtype=jnp.float32) + 0.5) * (source / target) - 0.5, source)


def enlarge(field: Array, shape: Shape) -> Array:
    """Bilinear resampling of the last two axes: columns first, so that rows are copied whole."""

    def along(axis: int, field: Array) -> Array:
        lower, share = brackets(field.shape[axis], shape[axis])
        share = share.reshape([-1 if i == axis % field.ndim else 1 for i in range(field.ndim)])
        first, second = (jnp.take(field, lower + i, axis, mode="clip") for i in (0, 1))
        return first + share * (second - first)

    return along(-2, materialise(lambda field: along(-1, field), field))


def block_means(image: Array, shape: Shape) -> Array:
    """Means over the cells of a coarser grid, in which pixel row y belongs to row y·rows // H."""
    for axis in (0, 1):
        size, cells = image.shape[axis], shape[axis]
        edges = -(-np.arange(cells + 1) * size // cells)
        counts = np.diff(edges)
        total = jnp.zeros((), image.dtype)
        for offset in range(counts.max()):
            share = np.expand_dims(np.float32((offset < counts) / counts), 1 - axis)
            total += share * jnp.take(image, edges[:-1] + offset, axis, mode="clip")
        image = materialise(lambda means: means, total)
    return image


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

    def corners(self, position: Array) -> tuple[Array, Array]:
        """(4, n) flat indices and bilinear weights of the nodes around (2, n) positions."""
        (row, down), (column, right) = (
            bracket(position[axis] * (size / float(self.extent[axis])) - 0.5, size)
            for axis, size in enumerate(self.shape)
        )
        first, width = row * self.shape[1] + column, self.shape[1]
        shares = [a * b for a in (1 - down, down) for b in (1 - right, right)]
        return jnp.stack([first, first + 1, first + width, first + width + 1]), jnp.stack(shares)

    def splat(self, position: Array, values: Array) -> Array:
        """(k, n) values at points, shared among their nodes: (k, rows, columns)."""
        nodes, shares = self.corners(position)
        parts = materialise(lambda s, v: s[..., None] * v.T[None], shares, values)
        total = jnp.zeros((math.prod(self.shape), len(values)), values.dtype).at[nodes].add(parts)
        return total.T.reshape(-1, *self.shape)

    def sample(self, field: Array, position: Array) -> Array:
        """A field's values at (2, n) positions."""
        nodes, shares = self.corners(position)
        return jnp.sum(shares * field.ravel()[nodes], axis=0)
