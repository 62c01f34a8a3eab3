"""Measurements on a grid coarser than the image, where each is a mean over its cell."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import Shape, block_means, enlarge
from ardepth.runtime.compiled import bounded_jit

MATCHING_STEPS = 8
# A bilinear bump keeps between 1/4 and all of its mean in its cell; this step suits both.
MATCHING_RELAXATION = 1.5


def cell_means(image: Array, valid: Array, grid: Shape) -> tuple[Array, Array]:
    """Each cell's mean over its `valid` pixels, and whether those are most of the cell."""
    if image.shape == grid:
        return image, valid
    maps = jnp.where(valid, image, 0), valid.astype(image.dtype)
    total, share = (block_means(a, grid) for a in maps)
    return total / jnp.maximum(share, 1e-9), share > 0.5


def log_cell_means(y: Array, valid: Array, grid: Shape) -> Array:
    """The log of each cell's mean depth, from log depth y."""
    if y.shape == grid:
        return y
    means, covered = cell_means(jnp.exp(y), valid, grid)
    return jnp.log(jnp.where(covered, means, 1))


def fill_cells(cells: Array, shape: Shape) -> Array:
    """Enlarges a grid to `shape` by repeating each cell's value on all its pixels."""
    rows, columns = (np.arange(n) * m // n for n, m in zip(shape, cells.shape, strict=True))
    return cells if cells.shape == shape else cells[:, columns][rows]


def at_centres(cells: Array, shape: Shape) -> Array:
    """Enlarges a grid to `shape`, with each value on its cell's central pixel and 0 elsewhere."""
    if cells.shape == shape:
        return cells
    centres = [
        (2 * np.arange(m) + 1) * n // (2 * m) for n, m in zip(shape, cells.shape, strict=True)
    ]
    return jnp.zeros(shape, cells.dtype).at[np.ix_(*centres)].set(cells)


def match_cells(y: Array, valid: Array, target: Array, measured: Array) -> Array:
    """Smoothly changes log depth `y` until its cell means equal `target` where `measured`."""

    def misfit(y: Array) -> Array:
        return jnp.where(measured, target - log_cell_means(y, valid, target.shape), 0)

    def step(_: Array, y: Array) -> Array:
        return y + enlarge(MATCHING_RELAXATION * materialise(misfit, y), y.shape)

    y = lax.fori_loop(0, MATCHING_STEPS, step, y)
    return y + fill_cells(misfit(y), y.shape)  # what is left is too small to show as steps


@bounded_jit()
def match_means(depth: Array, model: Array, cells: Array) -> Array:
    """Smoothly changes `depth` to have the same means as `model` in the mask `cells`."""
    known = depth > 0
    y, wanted = (jnp.log(jnp.where(known, a, 1)) for a in (depth, model))
    target = log_cell_means(wanted, known, cells.shape)
    return jnp.where(known, jnp.exp(match_cells(y, known, target, cells)), model)
