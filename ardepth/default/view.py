"""The model's own picture of a frame, whose size does not depend on the image's.

The image is cut into about 1,200 cells, 16 pixels wide at 480×640, and lengths are counted in
cells. So the constants hold at every resolution, and images of a similar shape share compiled code.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import Shape, blur, enlarge
from ardepth.runtime.cache import storable

SKETCH = 8  # pixels of a sketch along a cell's side
FINE = SKETCH // 2  # and nodes of the fine lattice


@storable
class Sketch(NamedTuple):
    """A map at SKETCH pixels a cell; 0 where it is not `known`."""

    values: Array
    known: Array

    @classmethod
    def sampled(cls, image: Array, known: Array) -> "Sketch":
        """From the nearest pixels, which mixes no values."""
        rows, columns = (
            (2 * np.arange(SKETCH * m) + 1) * n // (2 * SKETCH * m)
            for n, m in zip(image.shape, cells_over(image.shape), strict=True)
        )
        image, known = (a[rows][:, columns] for a in (image, known))
        return cls(jnp.where(known, image, 0), known)

    @classmethod
    def interpolated(cls, image: Array, known: Array) -> "Sketch":
        shape = tuple(SKETCH * n for n in cells_over(image.shape))
        total, share = (enlarge(a, shape) for a in (image * known, jnp.float32(known)))
        return cls(total / jnp.maximum(share, 1e-6), share > 1e-6)

    @property
    def cells(self) -> Shape:
        return tuple(n // SKETCH for n in self.values.shape)


@storable
class Observations(NamedTuple):
    """Measurements beside the response, as a padded list in the order of the raster."""

    pixel: Array  # flat index into the measurements' grid
    position: Array  # (2, n), from 0 to 1 down and across the image
    level: Array  # log depth after the response
    residual: Array  # measured log depth, less `level`
    noise: Array  # the standard deviation that was given, or 0
    used: Array


def cells_over(shape: Shape) -> Shape:
    """Rows and columns of cells: 30×40, times a power of two in aspect ratio."""
    octaves = min(max(round(math.log2(shape[1] / shape[0] * 3 / 4)), -3), 2)
    return round(30 / 2 ** (octaves / 2)), round(40 * 2 ** (octaves / 2))


def position_of(pixel: Array, grid: Shape) -> Array:
    """The centres of a grid's flat indices."""
    return (jnp.float32(jnp.stack(jnp.divmod(pixel, grid[1]))) + 0.5) / np.array(grid, np.float32)[
        :, None
    ]


def cell_of(position: Array, shape: Shape) -> Array:
    """The flat index of each position's cell, in a grid of `shape` over the image."""
    row, column = (
        jnp.minimum(jnp.int32(p * n), n - 1) for p, n in zip(position, shape, strict=True)
    )
    return row * shape[1] + column


def cell_sums(position: Array, values: list[Array], shape: Shape) -> Array:
    """Each of `values`, summed over the points in each cell: (len(values), *shape)."""
    index, terms = materialise(lambda: (cell_of(position, shape), jnp.stack(values, axis=1)))
    return jax.ops.segment_sum(terms, index, math.prod(shape)).T.reshape(-1, *shape)


def local_mean(position: Array, values: Array, weight: Array, cells: Shape) -> Array:
    """On the cells, the mean of `values` over the dozen or so nearest points, or 0 far from any."""
    window = 1.5 * jnp.sqrt(jnp.maximum(math.prod(cells) / (1 + jnp.sum(weight)), 0.5))
    total, weighted = blur(cell_sums(position, [weight, weight * values], cells), window)
    return weighted / (total + 1)
