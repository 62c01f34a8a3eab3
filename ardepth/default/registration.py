"""Finds measurements that are shifted against the prior, from where both put the depth edges."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.default.constants import Constants
from ardepth.default.view import SKETCH, Sketch, cell_of
from ardepth.numerics.barrier import materialise
from ardepth.numerics.samples import draw, extremes_by_group

EDGES = 256
REACH = SKETCH  # the search covers one cell each way


def find_shift(position: Array, measured: Array, used: Array, mean: Sketch, k: Constants) -> Array:
    """How far to move the measurements, in shares of the image's sides; 0 unless that is decisive.

    The nearest and the farthest measurement of a cell differ by a jump. A shift costs the share of
    that jump which the prior then misses. A prior's own edges are a little off too, so the best
    shift must be larger than that, and must gain on many edges at once.
    """
    cells = math.prod(mean.cells)
    near, far = extremes_by_group(cell_of(position, mean.cells), measured, used, cells)
    jump = measured[far] - measured[near]
    cell, edge = draw(jnp.where(jump > k.gap / 4, jump**2, 0), EDGES)
    padded, side = jnp.pad(mean.values, REACH, "edge"), 2 * REACH + 1

    def around(slot: Array) -> Array:
        corner = jnp.divmod(cell_of(position[:, slot], mean.values.shape), mean.values.shape[1])
        return lax.dynamic_slice(padded, corner, (side, side)).ravel()

    predicted = materialise(lambda: jax.vmap(around)(far[cell]) - jax.vmap(around)(near[cell]))
    missed = jnp.minimum(jnp.abs(predicted / jnp.where(edge, jump[cell], 1)[:, None] - 1), 1)
    gain = jnp.where(edge[:, None], missed[:, side**2 // 2, None] - missed, 0)
    best = jnp.argmax(jnp.sum(gain, axis=0))
    steps = jnp.float32(jnp.stack(jnp.divmod(best, side)) - REACH)
    clear = jnp.sum(gain[:, best]) > k.decisive * jnp.linalg.norm(gain[:, best])
    own_share = (k.edge_error * SKETCH) ** 2 / (jnp.sum(steps**2) + 1e-6)
    decisive = clear & (own_share < 1 / 4) & (jnp.max(jnp.abs(steps)) < REACH)
    return jnp.where(decisive, steps * (1 - own_share) / np.array(mean.values.shape, np.float32), 0)


def moved(grid: Array, steps: Array) -> Array:
    """A map moved down and right by traced whole `steps`, with zeros where nothing arrives."""
    margins = [n // 8 + 1 for n in grid.shape]  # more than a cell of the narrowest image
    padded = jnp.pad(grid, [(m, m) for m in margins])
    return lax.dynamic_slice(
        padded, [m - s for m, s in zip(margins, steps, strict=True)], grid.shape
    )
