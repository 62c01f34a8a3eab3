"""Gaussian-process regression of the response's error on image position and depth.

A network's error is shared by pixels that are close in the image, and more so if they are also
close in depth: it belongs to surfaces. It also goes with features of the prior: a surface's slope,
and its relief. So each term of the covariance is a Gaussian in position times

    variance · a Gaussian in log depth + feature_variance · the dot product of the features.

Every term is separable, so the prediction on a grid in (row, column, depth) is a matrix product.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.sparse.linalg import cg

from ardepth.default.constants import Constants
from ardepth.numerics.barrier import materialise
from ardepth.numerics.cg import Operator
from ardepth.numerics.lattice import Lattice, gaussian, matmul
from ardepth.numerics.samples import jitter, typical_size

NODES = 512
DEPTH_BINS = 32
PIVOT_STRIDE = 8  # five times fewer CG steps


class Nodes(NamedTuple):
    """The anchors that the regression uses."""

    position: Array  # (2, n)
    depth: Array  # log depth, in units of its spread
    features: Array  # (k, n)
    residual: Array
    noise: Array  # a variance, relative to the kernel
    used: Array


def choose_nodes(importance: Array) -> tuple[Array, Array]:
    """Up to NODES anchors, drawn evenly in proportion to `importance`; all, if they are few."""
    size = min(NODES, importance.size)
    chance = lax.fori_loop(
        0, 6, lambda _, p: jnp.minimum(p * size / jnp.maximum(jnp.sum(p), 1e-9), 1), importance
    )
    chance = jnp.where(jnp.sum(importance > 0) <= size, importance > 0, chance)
    ends, slot = jnp.cumsum(chance), jnp.arange(size, dtype=jnp.int32)
    marks = (slot + jitter(slot)) * jnp.maximum(ends[-1] / size, 1)
    index = jnp.minimum(jnp.searchsorted(ends, marks, side="right"), importance.size - 1)
    return index, (marks < ends[-1]) & (jnp.diff(index, prepend=-1) > 0) & (importance[index] > 0)


class _Terms(NamedTuple):
    """The covariance's terms: three round ones, finest first, then an upright one."""

    row_length: Array
    column_length: Array
    depth_length: Array
    variance: Array  # of the part that follows depth
    feature_variance: Array

    @classmethod
    def of(cls, k: Constants) -> "_Terms":
        return cls(
            k.length * jnp.float32([1, 3, 9, 9]),
            k.length * jnp.float32([1, 3, 9, 0.75]),
            k.depth_length * jnp.float32([1, 3.5, 12, 2]),
            jnp.float32([1, k.growth, k.growth**2, k.upright]) ** 2,
            jnp.float32([1, 1, 1, 0]),
        )


def fit_weights(nodes: Nodes, k: Constants) -> Array:
    """The dual weights (K + noise)⁻¹ residual, with more noise given to nodes that fit badly."""

    def covariance(nodes: Nodes) -> Array:
        rows, columns, depths = (x[:, None] - x[None] for x in (*nodes.position, nodes.depth))
        features = sum(f[:, None] * f[None] for f in nodes.features)
        total = sum(
            gaussian(rows, t.row_length)
            * gaussian(columns, t.column_length)
            * (t.variance * gaussian(depths, t.depth_length) + t.feature_variance * features)
            for t in map(_Terms._make, zip(*_Terms.of(k), strict=True))
        )
        return jnp.where(nodes.used[:, None] & nodes.used[None], total, 0)

    kernel = materialise(covariance, nodes)
    precondition = _partial_inverse(*lax.stop_gradient((kernel, nodes.noise)))

    def solve(noise: Array) -> Array:
        return cg(
            lambda v: matmul(kernel, v) + noise * v,
            nodes.residual * nodes.used,
            tol=1e-3,
            maxiter=2 * NODES,
            M=precondition,
        )[0]

    # No warm start for the second solve: JAX would reuse it for the derivative's, and diverge.
    misfit = solve(nodes.noise) * jnp.sqrt(nodes.noise)
    surprise = misfit / (k.surprise * typical_size(misfit, nodes.used))
    return solve(nodes.noise * (1 + surprise**2))


def _partial_inverse(kernel: Array, noise: Array) -> Operator:
    """(K + noise)⁻¹ if the nodes were independent, given every PIVOT_STRIDE-th of them."""
    pivots = slice(None, None, PIVOT_STRIDE)
    rows = kernel[pivots]
    inverse = _invert(rows[:, pivots] + jnp.diag(noise[pivots]))
    regression = matmul(inverse, rows).at[:, pivots].set(0)
    variance = noise + jnp.maximum(jnp.diag(kernel) - jnp.sum(rows * regression, axis=0), 0)
    precision = (1 / variance).at[pivots].set(0)

    def apply(v: Array) -> Array:
        others = precision * (v - matmul(v[pivots], regression))
        return others.at[pivots].set(matmul(inverse, v[pivots]) - matmul(regression, others))

    return apply


def _invert(matrix: Array) -> Array:
    """The inverse of a positive definite matrix, by the sweep operator.

    LAPACK would wake a second pool of threads, which fights XLA's and slows the call by half.
    """

    def sweep(i: Array, matrix: Array) -> Array:
        row, unit = matrix[i], (jnp.arange(len(matrix)) == i).astype(matrix.dtype)
        row, pivot = jnp.where(unit, -1, row), row[i]
        return matrix * jnp.outer(1 - unit, 1 - unit) - jnp.outer(row, row) / pivot

    return -lax.fori_loop(0, len(matrix), sweep, matrix)


def predict(
    nodes: Nodes, weights: Array, lattice: Lattice, depths: Array, k: Constants
) -> tuple[Array, Array]:
    """The correction on (depths, rows, columns), and each feature's coefficient on the lattice."""
    terms = _Terms(*(x[None, :, None] for x in _Terms.of(k)))

    def closeness(places: Array, of_nodes: Array, length: Array) -> Array:
        return gaussian(places[:, None, None] - of_nodes[None, None], length)

    rows = closeness(lattice.centres(0), nodes.position[0], terms.row_length)
    columns = closeness(lattice.centres(1), nodes.position[1], terms.column_length)
    surfaces = terms.variance * closeness(depths, nodes.depth, terms.depth_length)
    channels = jnp.concatenate([surfaces, terms.feature_variance * nodes.features[:, None]])
    channels, rows, columns = materialise(
        lambda *a: [x.reshape(len(x), -1) for x in a], channels * weights[None, None], rows, columns
    )
    fields = materialise(
        lambda: matmul((channels[:, None] * rows[None]).reshape(-1, rows.shape[1]), columns.T)
    ).reshape(-1, *lattice.shape)
    return fields[: len(depths)], fields[len(depths) :]
