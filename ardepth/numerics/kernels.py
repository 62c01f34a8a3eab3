"""Solves of (K + noise) α = r, for a dense kernel matrix K and for one that is a stencil."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.sparse.linalg import cg

from ardepth.numerics.barrier import materialise
from ardepth.numerics.cg import Operator
from ardepth.numerics.grid import crop
from ardepth.numerics.lattice import matmul

PIVOT_STRIDE = 8  # five times fewer CG steps
# A gradient's right-hand side has passed through K, which makes its smooth part far larger than the
# detail that matters. So its solve gets this share of the tolerance.
BACKWARD = 0.01


def solve_dense(kernel: Array, noise: Array, rhs: Array) -> tuple[Array, Array]:
    """α, and whether it converged.

    A CPU does without a Cholesky factor, because LAPACK's threads fight XLA's: it slows the whole
    call by half, and a hundredfold when other processes are busy.
    """
    return lax.platform_dependent(kernel, noise, rhs, cpu=_by_iteration, default=_by_cholesky)


def _by_cholesky(kernel: Array, noise: Array, rhs: Array) -> tuple[Array, Array]:
    with jax.default_matmul_precision("highest"):
        x = jax.scipy.linalg.solve(kernel + jnp.diag(noise), rhs, assume_a="pos")
    return x, jnp.all(jnp.isfinite(x))


def _by_iteration(kernel: Array, noise: Array, rhs: Array) -> tuple[Array, Array]:
    precondition = _partial_inverse(*lax.stop_gradient((kernel, noise)))
    return _solve(lambda v: matmul(kernel, v) + noise * v, rhs, precondition, 1e-4, 2 * len(rhs))


def stencil(reach: int) -> list[tuple[int, int]]:
    """The steps from a node to all that lie within `reach` + ½ of it. Its own is the middle one."""
    span = range(-reach, reach + 1)
    return [(i, j) for i in span for j in span if math.hypot(i, j) < reach + 0.5]


def solve_stencil(kernel: Array, reach: int, noise: Array, rhs: Array) -> tuple[Array, Array]:
    """The same on a grid, where `kernel` has one map for each step of `stencil(reach)`."""

    def apply(v: Array) -> Array:
        pairs = zip(kernel, stencil(reach), strict=True)
        return noise * crop(v, reach, 0, 0) + sum(a * crop(v, reach, *step) for a, step in pairs)

    scale = materialise(lambda d: 1 / d, lax.stop_gradient(kernel[len(kernel) // 2] + noise))
    return _solve(
        lambda v: materialise(apply, jnp.pad(v, reach)), rhs, lambda v: scale * v, 1e-3, 200
    )


def _solve(
    operator: Callable, rhs: Array, precondition: Operator, tolerance: float, steps: int
) -> tuple[Array, Array]:
    def solve(tolerance: float, operator: Callable, rhs: Array) -> Array:
        return cg(operator, rhs, tol=tolerance, maxiter=steps, M=precondition)[0]

    forward, backward = partial(solve, tolerance), partial(solve, tolerance * BACKWARD)
    x = lax.custom_linear_solve(operator, rhs, forward, backward, symmetric=True)
    # In float32 the true residual may stall above the tolerance, so its square root will do.
    left, whole = lax.stop_gradient((operator(x) - rhs, rhs))
    return x, jnp.sum(left**2) <= tolerance * jnp.sum(whole**2)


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
    """The inverse of a positive definite matrix, by the sweep operator."""

    def sweep(i: Array, matrix: Array) -> Array:
        row, unit = matrix[i], (jnp.arange(len(matrix)) == i).astype(matrix.dtype)
        row, pivot = jnp.where(unit, -1, row), row[i]
        return matrix * jnp.outer(1 - unit, 1 - unit) - jnp.outer(row, row) / pivot

    return -lax.fori_loop(0, len(matrix), sweep, matrix)
