"""Preconditioned conjugate gradients that stop on an estimate of the largest error."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

Operator = Callable[[Array], Array]

SLOWEST_RATE = 0.97


class Convergence(NamedTuple):
    """How a solve ended."""

    iterations: Array
    converged: Array


class _State(NamedTuple):
    x: Array
    residual: Array
    direction: Array
    energy: Array  # residualᵀ M⁻¹ residual, at the previous step
    rate: Array  # the slowest contraction of the error so far
    size: Array  # the largest step so far, which stands for the size of the solution
    error: Array
    iterations: Array


def conjugate_gradient(
    operator: Operator,
    rhs: Array,
    precondition: Operator,
    *,
    tolerance: Array | float,
    max_steps: int,
) -> tuple[Array, Convergence]:
    """Solves `operator(x) = rhs` until no entry of x is estimated to be off by over `tolerance`.

    A small residual says little about the error on thin or ragged masks. So the steps still to come
    are summed as a geometric series, at the slowest rate seen. Derivatives reuse this solver at
    any scale, so the tolerance follows the solution's size where that is below 0.2 or above 20.
    """

    def ratio(a: Array, b: Array) -> Array:
        return jnp.where(b == 0, 0, a / b)

    def limit(state: _State) -> Array:
        return tolerance * jnp.clip(1, state.size / 20, state.size / 0.2)

    def unfinished(state: _State) -> Array:
        return (state.error > limit(state)) & (state.iterations < max_steps)

    def step(state: _State) -> _State:
        smoothed = precondition(state.residual)
        energy = jnp.sum(state.residual * smoothed)
        beta = ratio(energy, state.energy)
        direction = smoothed + beta * state.direction
        response = operator(direction)
        alpha = ratio(energy, jnp.sum(direction * response))
        length = jnp.abs(alpha) * _largest(direction)
        rate = jnp.clip(jnp.sqrt(beta), state.rate, SLOWEST_RATE)
        return _State(
            state.x + alpha * direction,
            state.residual - alpha * response,
            direction,
            energy,
            rate,
            jnp.maximum(state.size, length),
            length / (1 - rate),
            state.iterations + 1,
        )

    zeros, zero = jnp.zeros_like(rhs), jnp.zeros((), rhs.dtype)
    start = _State(zeros, rhs, zeros, zero, zero, zero, zero + jnp.inf, jnp.int32(0))
    end = lax.while_loop(unfinished, step, start)
    return end.x, Convergence(end.iterations, (end.error <= limit(end)) & jnp.isfinite(end.size))


def _largest(x: Array) -> Array:
    """max |x|. Positive floats sort as their bits do, and a CPU finds an integer maximum faster."""
    return jnp.max(jnp.abs(x).view(f"i{x.dtype.itemsize}")).view(x.dtype)
