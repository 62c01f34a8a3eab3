"""An aggregation multigrid V-cycle for K = (graph Laplacian) + diag(ground).

Each 2×2 block becomes one coarse node, so every level is again a five-point stencil. A block keeps
only one connected piece of itself: a correction never crosses a gap in the mask, and a component
with no measurement stays at exactly zero.
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ardepth.numerics.barrier import materialise, stored
from ardepth.numerics.grid import Edges, corners, degree, neighbour_sum, parity, pool, unpool

COARSEST_NODES = 1400
COARSEST_HALF_SWEEPS = 17  # odd, so that the sweeps read the same backwards and stay symmetric
# Two edges cross between blocks, but the blocks' centres are twice as far apart.
EDGE_SCALE = 0.5
# ln 2 / 2π: the resistance of a unit sheet between radii r and 2r. A point pin holds a block less
# firmly than it holds a pixel, by this much in series.
SPREADING_RESISTANCE = 0.11


class Level(NamedTuple):
    """One grid of the hierarchy."""

    edges: Edges | None  # None for unit weights between all nodes with a non-zero diagonal
    inverse_diagonal: Array
    kept: Array | None  # the nodes that belong to a coarse node; None on the coarsest level


def build_levels(edges: Edges, ground: Array) -> list[Level]:
    """The hierarchy for K, finest first. Boolean `edges` must join all adjacent nodes."""
    levels: list[Level] = []
    while True:
        inverse_diagonal, linked = materialise(_diagonal, edges, ground)
        weights = None if edges.right.dtype == bool else edges
        if ground.size <= COARSEST_NODES:
            return [*levels, Level(weights, inverse_diagonal, None)]
        pieces = materialise(_largest_pieces, edges, linked)
        kept = materialise(partial(_unpack_pieces, ground.shape), pieces)
        levels.append(Level(weights, inverse_diagonal, kept))
        edges, ground = materialise(_aggregate, *materialise(_restrict_to, kept, edges, ground))


def v_cycle(levels: list[Level], residual: Array) -> Array:
    """A symmetric positive definite approximation of K⁻¹ residual, by red-black Gauss–Seidel."""
    level, *coarser = levels
    if level.kept is None:
        return lax.fori_loop(
            0,
            COARSEST_HALF_SWEEPS,
            lambda i, x: _relax(i & 1, level, residual, x),
            jnp.zeros_like(residual),
        )
    x = materialise(_first_sweep, level, residual)
    coarse_residual = materialise(pool, materialise(_residual_after_sweep, level, level.kept, x))
    x = jnp.where(level.kept, x + unpool(v_cycle(coarser, coarse_residual), x.shape), x)
    x = materialise(_relax_black, level, residual, x)
    return materialise(_relax_red, level, residual, x)


def _colour(shape: tuple[int, ...]) -> Array:
    """0 on the red squares of a chessboard, 1 on the black ones."""
    return parity(shape, 0) ^ parity(shape, 1)


def _relax(colour: Array | int, level: Level, residual: Array, x: Array) -> Array:
    relaxed = level.inverse_diagonal * (residual + neighbour_sum(x, level.edges))
    return jnp.where(_colour(x.shape) == colour, relaxed, x)


_relax_red, _relax_black = partial(_relax, 0), partial(_relax, 1)


def _first_sweep(level: Level, residual: Array) -> Array:
    """Red, then black, from zero."""
    return _relax_black(level, residual, level.inverse_diagonal * residual)


def _residual_after_sweep(level: Level, kept: Array, x: Array) -> Array:
    """Black nodes are solved exactly; red ones lack only what their neighbours gained since."""
    return jnp.where((_colour(x.shape) == 0) & kept, neighbour_sum(x, level.edges), 0)


def _diagonal(edges: Edges, ground: Array) -> tuple[Array, Array]:
    coupling = degree(edges)
    diagonal = coupling + ground
    return jnp.where(diagonal > 0, 1 / diagonal, 0), coupling > 0


def _largest_pieces(edges: Edges, linked: Array) -> Array:
    """The largest connected piece of each block, as one bit a corner; the first wins a tie."""
    top, _, bottom, _ = corners(edges.right > 0)
    left, right, _, _ = corners(edges.down > 0)
    bottom, right = bottom & (left | right | ~top), right & (top | bottom | ~left)
    chosen = top | bottom | left | right
    bits = jnp.zeros(top.shape, jnp.uint8)
    joined = (top | left, top | right, bottom | left, bottom | right)
    for corner, (in_piece, candidate) in enumerate(zip(joined, corners(linked), strict=True)):
        bits |= (in_piece | (candidate & ~chosen)).astype(jnp.uint8) << corner
        chosen |= candidate
    return bits


def _unpack_pieces(shape: tuple[int, ...], bits: Array) -> Array:
    corner = 2 * parity(shape, 0) + parity(shape, 1)
    return (unpool(bits, shape) >> corner) & 1 > 0


def _restrict_to(kept: Array, edges: Edges, ground: Array) -> tuple[Edges, Array]:
    """K on the kept nodes: an edge to a dropped node ties its other end to zero."""
    inner = stored(edges.within(kept))
    ground = kept * (ground + (degree(edges) - degree(inner)))
    return inner, ground / (1 + SPREADING_RESISTANCE * ground)


def _aggregate(edges: Edges, ground: Array) -> tuple[Edges, Array]:
    _, east_top, _, east_bottom = corners(edges.right.astype(ground.dtype))
    _, _, south_left, south_right = corners(edges.down.astype(ground.dtype))
    crossing = Edges(EDGE_SCALE * (east_top + east_bottom), EDGE_SCALE * (south_left + south_right))
    return crossing, pool(ground)
