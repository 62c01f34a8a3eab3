"""Stencils on the 4-neighbour pixel graph, and moves between a grid and its 2×2 blocks."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ardepth.numerics.barrier import stored


class Edges(NamedTuple):
    """Weights from each pixel to its right and lower neighbours; zero where there is no edge."""

    right: Array
    down: Array

    def within(self, nodes: Array) -> Edges:
        """The edges with both ends among `nodes`."""
        return Edges(
            self.right * nodes * shift(nodes, 0, 1), self.down * nodes * shift(nodes, 1, 0)
        )


def shift(x: Array, rows: int, columns: int) -> Array:
    """`x[i + rows, j + columns]`, and zero beyond the border."""
    return lax.pad(x, jnp.zeros((), x.dtype), [(-rows, rows, 0), (-columns, columns, 0)])


def crop(padded: Array, margin: int, rows: int, columns: int) -> Array:
    """`shift` of a map that is stored with a `margin` of zeros: many such reads run far faster."""
    height, width = padded.shape[-2:]
    return padded[
        ..., margin + rows : height - margin + rows, margin + columns : width - margin + columns
    ]


def neighbour_sum(x: Array, edges: Edges | None = None) -> Array:
    """Σ w·x over each pixel's neighbours. Without `edges` every weight is 1, which is faster."""
    east, west, south, north = shift(x, 0, 1), shift(x, 0, -1), shift(x, 1, 0), shift(x, -1, 0)
    if edges is None:
        return east + west + south + north
    right, down = edges
    return right * east + shift(right, 0, -1) * west + down * south + shift(down, -1, 0) * north


def count_neighbours(mask: Array) -> Array:
    """How many of each pixel's four neighbours lie in `mask`, as bytes."""
    padded = stored(jnp.pad(mask.astype(jnp.uint8), 1))
    east, west, south, north = (
        crop(padded, 1, *step) for step in ((0, 1), (0, -1), (1, 0), (-1, 0))
    )
    return east + west + south + north


def degree(edges: Edges) -> Array:
    """The total weight of each pixel's edges."""
    right, down = (weight.astype(jnp.float32) for weight in edges)
    return right + shift(right, 0, -1) + down + shift(down, -1, 0)


def parity(shape: tuple[int, ...], axis: int) -> Array:
    """1 on odd rows (axis 0) or columns (axis 1), else 0."""
    return lax.broadcasted_iota(jnp.int32, shape, axis) & 1


def corners(x: Array) -> tuple[Array, Array, Array, Array]:
    """Top left, top right, bottom left and bottom right of each 2×2 block; odd sides get zeros."""
    x = jnp.pad(x, [(0, n % 2 if axis >= -2 else 0) for axis, n in enumerate(x.shape, -x.ndim)])
    return x[..., ::2, ::2], x[..., ::2, 1::2], x[..., 1::2, ::2], x[..., 1::2, 1::2]


def pool(x: Array) -> Array:
    """The sum of each 2×2 block. Four slices are several times faster than a reshape and a sum."""
    a, b, c, d = corners(x)
    return a + b + c + d


def unpool(x: Array, shape: tuple[int, ...]) -> Array:
    """Each value copied over its 2×2 block: the transpose of `pool`."""
    rows, columns = x.shape
    blocks = jnp.broadcast_to(x[:, None, :, None], (rows, 2, columns, 2))
    return blocks.reshape(2 * rows, 2 * columns)[: shape[0], : shape[1]]
