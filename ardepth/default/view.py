"""The model's own picture of a frame, whose size does not depend on the image's.

The image is cut into about 1,200 cells, 16 pixels wide at 480×640, and lengths are counted in
cells. So the constants hold at every resolution, and images of a similar shape share compiled code.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import Shape, blur, enlarge
from ardepth.numerics.samples import sum_by_group
from ardepth.runtime.cache import storable

SKETCH = 8  # pixels of a sketch along a cell's side
FINE = SKETCH // 2  # and nodes of the fine lattice


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Extent:
    """The rows and columns that a frame fills of its padded maps. They are traced."""

    image: tuple[Any, ...]
    grid: tuple[Any, ...]  # of the measurements
    cells: Shape = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, size: Shape, image: Any, sparse: Any) -> Extent:
        """For an image of `size`, given its maps. A coarser grid is never padded."""
        grid = size if sparse.shape == image.shape else sparse.shape
        return cls(tuple(map(np.int32, size)), tuple(map(np.int32, grid)), cells_over(size))


@storable
class Sketch(NamedTuple):
    """A map at SKETCH pixels a cell; 0 where it is not `known`."""

    values: Array
    known: Array

    @classmethod
    def sampled(cls, image: Array, known: Array, extent: Extent) -> Sketch:
        """From the nearest pixels, which mixes no values."""
        rows, columns = (
            lax.div(
                (2 * jnp.arange(SKETCH * m, dtype=jnp.int32) + 1) * n, jnp.int32(2 * SKETCH * m)
            )
            for n, m in zip(extent.image, extent.cells, strict=True)
        )
        image, known = (
            a.take(rows, 0, mode="clip").take(columns, 1, mode="clip") for a in (image, known)
        )
        return cls(jnp.where(known, image, 0), known)

    @classmethod
    def interpolated(cls, image: Array, known: Array, extent: Extent) -> Sketch:
        shape = tuple(SKETCH * n for n in extent.cells)
        total, share = (
            enlarge(a, shape, extent.image) for a in (image * known, jnp.float32(known))
        )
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


def position_of(pixel: Array, shape: Shape, size: Any = None) -> Array:
    """The centres of flat indices into a grid of `shape`, which may be padded from `size`."""
    step = 1 / jnp.array(shape if size is None else size, jnp.float32)
    return (jnp.float32(jnp.stack(jnp.divmod(pixel, shape[1]))) + 0.5) * step[:, None]


def cell_of(position: Array, shape: Shape) -> Array:
    """The flat index of each position's cell, in a grid of `shape` over the image."""
    row, column = (
        jnp.minimum(jnp.int32(p * n), n - 1) for p, n in zip(position, shape, strict=True)
    )
    return row * shape[1] + column


def cell_sums(position: Array, values: list[Array], shape: Shape) -> Array:
    """Each of `values`, summed over the points in each cell: (len(values), *shape)."""
    index, terms = materialise(lambda: (cell_of(position, shape), jnp.stack(values, axis=1)))
    return sum_by_group(terms, index, math.prod(shape)).T.reshape(-1, *shape)


def local_mean(position: Array, values: Array, weight: Array, cells: Shape) -> Array:
    """On the cells, the mean of `values` over the dozen or so nearest points, or 0 far from any."""
    window = 1.5 * jnp.sqrt(jnp.maximum(math.prod(cells) / (1 + jnp.sum(weight)), 0.5))
    total, weighted = blur(cell_sums(position, [weight, weight * values], cells), window)
    return weighted / (total + 1)
