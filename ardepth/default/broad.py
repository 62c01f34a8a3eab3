"""The process's broad terms, which are solved densely on up to NODES of the measurements.

With G a Gaussian, each term is

    G(Δ row) · G(Δ column) · (variance · G(Δ depth) + relief · φ·φ′).

That is separable, so its posterior mean on a table of (depth, row, column) is a matrix product.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ardepth.default.constants import Constants
from ardepth.default.sites import Sites
from ardepth.default.view import Sketch
from ardepth.numerics.barrier import materialise
from ardepth.numerics.kernels import solve_dense
from ardepth.numerics.lattice import Shape, blur, decay, enlarge, gaussian, interpolate, matmul
from ardepth.numerics.samples import cauchy_weight, draw, extent, typical_size, weighted_mean

NODES = 512
DEPTH_BINS = 24
TABLE_DENSITY = 0.6  # of the table's rows and columns, in a cell


class Terms(NamedTuple):
    """Three round terms, whose lengths and amplitudes grow alike, and one that runs up walls."""

    row_length: Array
    column_length: Array
    depth_length: Array
    variance: Array
    relief: Array

    @classmethod
    def of(cls, k: Constants) -> Terms:
        length, depth = (g ** jnp.float32([0, 1, 2]) for g in (k.growth, k.depth_growth))
        return cls(
            k.length * jnp.append(length, length[-1]),
            k.length * jnp.append(length, 0.7),
            k.depth_length * jnp.append(depth, k.growth),
            jnp.append(depth**2, k.upright),
            k.relief * jnp.float32([1, 1, 1, 0]),
        )


def fit(
    sites: Sites,
    residual: Array,
    noise: Array,
    on: Array,
    wanted: Sites,
    mean: Sketch,
    spread: Array,
    k: Constants,
) -> tuple[Array, Array]:
    """The terms' posterior mean at the `wanted` sites, and whether the solve converged.

    `residual` and its `noise` variance lie on a lattice of `sites`, observed where `on`.
    Depths are in units of `spread`.
    """
    index, used = draw(_importance(on, mean.cells).ravel(), NODES)
    nodes, residual, noise = materialise(
        lambda *maps: jax.tree.map(lambda a: a.reshape(*a.shape[:-2], -1)[..., index], maps),
        *(sites, residual, noise),
    )
    residual = residual * used
    nodes = nodes._replace(depth=_fairly_sampled(nodes.depth, residual, used, mean, spread, k))
    table = _Table.over(nodes, used, mean.cells, Terms.of(k))

    misplaced = _misplaced(table, residual, used / jnp.sqrt(1 + noise), 3 * k.gap / spread)
    left = used * (residual - table.read(misplaced, nodes))
    # Errors have heavy tails. The fewer the measurements, the less one of them can be spared.
    surprise = k.mistrust * left / typical_size(residual, used)
    noise += jnp.sqrt(jnp.mean(used, dtype=jnp.float32)) * surprise**2
    kernel = materialise(
        _covariance, nodes, matmul(nodes.relief.T, nodes.relief), used, mean.cells, k
    )
    weights, converged = solve_dense(kernel, jnp.where(used, noise, 1), left)
    by_relief = Terms.of(k).relief[None, :, None] * nodes.relief[:, None]
    fields = table.sum(jnp.concatenate([table.by_depth, by_relief]) * weights[None, None])

    def evaluate(surfaces: Array, gains: Array, at: Sites) -> Array:
        pairs = zip(gains, at.relief, strict=True)
        return table.read(surfaces, at) + sum(gain[None] * feature for gain, feature in pairs)

    gains = enlarge(fields[DEPTH_BINS:], wanted.depth.shape[1:])
    return materialise(evaluate, fields[:DEPTH_BINS] + misplaced, gains, wanted), converged


def _misplaced(table: _Table, residual: Array, weight: Array, gross: Array) -> Array:
    """A table of the errors beyond `gross`, each averaged over the measurements on its surface.

    A Gaussian process cannot carry so large an error across a whole object, but this average can.
    """

    def if_gross(error: Array) -> Array:
        return error * (1 - cauchy_weight(error**4, gross**4))

    vote = table.by_depth * weight[None, None]
    both = jnp.concatenate([vote, vote * if_gross(residual)[None, None]])
    votes, voted = jnp.split(table.sum(both, 1), 2)
    return if_gross(voted * votes / (votes**2 + 0.003))  # it fades where few measurements are near


def _importance(on: Array, cells: Shape) -> Array:
    """Measurements at the rim of a hole say the most about it, and more so if the hole is large."""
    cell = len(on) / cells[0]
    crowding = blur(jnp.float32(on)[None], cell)
    crowding /= weighted_mean(crowding[0], on) + 1e-9
    [hole] = blur(1 / (1 + 50 * crowding), 6 * cell) / (2 * math.pi * (6 * cell) ** 2)
    return on * (hole + 0.01) / jnp.maximum(crowding[0], 0.5) ** 4


def ran_out(beyond: Array, known: Array, k: Constants) -> Array:
    """The belief that the sensor ran out of range, from a map of log depth `beyond` its last."""
    # Sky is further out still, and says nothing of the sensor's range.
    outside = jnp.clip(beyond / (k.gap / 4), 0, 1) * (beyond < k.trusted)
    return jnp.minimum(weighted_mean(outside, known) / k.out_of_range, 1) ** 2


def _fairly_sampled(
    depth: Array, residual: Array, used: Array, mean: Sketch, spread: Array, k: Constants
) -> Array:
    """The nodes' depths, with the last of them merged if the sensor ran out of range.

    At the end of its range a sensor returns only the surfaces that happen to be nearer, so those
    measurements all say that the prior is too far. That must not be carried to the depths beyond.
    """
    farthest = extent(depth + residual, used.at[0].set(True))[1]
    probes, known = (a[::4, ::4] for a in mean)
    belief = ran_out(spread * (probes - farthest), known, k)
    return depth - belief * jnp.maximum(depth - farthest + k.depth_length, 0)


def _covariance(nodes: Sites, products: Array, used: Array, cells: Shape, k: Constants) -> Array:
    place = nodes.row * cells[0], nodes.column * cells[1], nodes.depth
    down, across, deeper = (0.5 * jnp.square(x[:, None] - x[None]) for x in place)
    total = sum(
        decay(down * t.row_length**-2 + across * t.column_length**-2)
        * (t.variance * decay(deeper * t.depth_length**-2) + t.relief * products)
        for t in map(Terms._make, zip(*Terms.of(k), strict=True))
    )
    return jnp.where(used[:, None] & used[None], total, 0)


class _Table(NamedTuple):
    """The factors of each term between the table's places and the nodes: (places, terms, nodes)."""

    by_depth: Array
    by_row: Array
    by_column: Array
    depths: Array  # of the first and last bins; the table is constant beyond them

    @classmethod
    def over(cls, nodes: Sites, used: Array, cells: Shape, terms: Terms) -> _Table:
        def window(places: Array, of_nodes: Array, length: Array) -> Array:
            return gaussian(places[:, None, None] - of_nodes[None, None], length[None, :, None])

        def along(of_nodes: Array, length: Array, cells: int) -> Array:
            count = round(TABLE_DENSITY * cells)
            return window(
                (jnp.arange(count, dtype=jnp.float32) + 0.5) / count, of_nodes, length / cells
            )

        low, high = depths = extent(nodes.depth, used.at[0].set(True)) + jnp.float32([0, 0.01])
        bins = low + (high - low) * jnp.linspace(0, 1, DEPTH_BINS, dtype=jnp.float32)
        table = cls(
            terms.variance[None, :, None] * window(bins, nodes.depth, terms.depth_length),
            along(nodes.row, terms.row_length, cells[0]),
            along(nodes.column, terms.column_length, cells[1]),
            depths,
        )
        return materialise(lambda table: table, table)

    def sum(self, channels: Array, terms: int | None = None) -> Array:
        """Σ channel · by_row · by_column over the nodes and the first `terms`."""
        channels, rows, columns = materialise(
            lambda *factors: [a[:, :terms].reshape(len(a), -1) for a in factors],
            *(channels, self.by_row, self.by_column),
        )
        flat = materialise(
            lambda: matmul((channels[:, None] * rows[None]).reshape(-1, rows.shape[1]), columns.T)
        )
        return flat.reshape(-1, len(rows), len(columns))

    def read(self, values: Array, at: Sites) -> Array:
        (low, high), (_, rows, columns) = self.depths, values.shape
        bins = (at.depth - low) * ((DEPTH_BINS - 1) / (high - low))
        return interpolate(values, bins, at.row * rows - 0.5, at.column * columns - 0.5)
