"""The response family T_λ(x) = (x^λ − 1)/λ and what follows from it (section 3.1).

λ = 1, 0 and −1 give depth, log depth and disparity, up to an affine map. A prior P and metric depth
D are related by T_λ(D) = α T_λ(P) + β. All functions broadcast over their arguments.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

# Below this |λ·x| a series replaces the closed form, whose derivative in λ cancels in float32.
# A bare switch to the log member would have no derivative in λ at all.
SERIES_RADIUS = 0.125
_EXPM1_SERIES = [1 / math.factorial(n + 1) for n in range(6)]  # expm1(t)/t
_LOG1P_SERIES = [(-1) ** n / (n + 1) for n in range(9)]  # log1p(t)/t


def _series(coefficients: list[float], t: Array) -> Array:
    total = jnp.zeros_like(t)
    for coefficient in reversed(coefficients):
        total = total * t + coefficient
    return total


@jax.jit
def transform_log(log_x: Array, lam: ArrayLike) -> Array:
    """T_λ(x) from log x."""
    t = lam * log_x
    near = jnp.abs(t) < SERIES_RADIUS
    series = log_x * _series(_EXPM1_SERIES, jnp.where(near, t, 0))
    return jnp.where(near, series, jnp.expm1(t) / jnp.where(near, 1, lam))


@jax.jit
def log_inverse(z: Array, lam: ArrayLike) -> Array:
    """log x from z = T_λ(x); NaN where 1 + λz < 0."""
    t = lam * z
    near = jnp.abs(t) < SERIES_RADIUS
    series = z * _series(_LOG1P_SERIES, jnp.where(near, t, 0))
    return jnp.where(near, series, jnp.log1p(t) / jnp.where(near, 1, lam))


@jax.jit
def transform(x: ArrayLike, lam: ArrayLike) -> Array:
    """T_λ(x) = (x^λ − 1)/λ for x > 0, and log x at λ = 0."""
    return transform_log(jnp.log(x), lam)


@jax.jit
def inverse_transform(z: ArrayLike, lam: ArrayLike) -> Array:
    """The x with T_λ(x) = z; NaN outside the domain 1 + λz ≥ 0."""
    return jnp.exp(log_inverse(jnp.asarray(z), lam))


@jax.jit
def gain(prior: ArrayLike, depth: ArrayLike, lam: ArrayLike, alpha: ArrayLike) -> Array:
    """dD/dP = α (P/D)^(λ−1), with P and D in the units that α refers to."""
    return log_gain(prior, depth, lam - 1, alpha)


@jax.jit
def log_gain(prior: ArrayLike, depth: ArrayLike, lam: ArrayLike, alpha: ArrayLike) -> Array:
    """The factor α (P/D)^λ of the response-gradient relation ∇log D = α (P/D)^λ ∇log P."""
    return jnp.multiply(alpha, jnp.exp(lam * jnp.log(jnp.divide(prior, depth))))
