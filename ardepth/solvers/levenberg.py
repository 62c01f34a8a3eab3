"""jaxopt's Levenberg–Marquardt with box bounds. This is the only module that imports jaxopt."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "JAXopt is no longer maintained", DeprecationWarning)
    import jaxopt

MAX_STEPS = 60
RELATIVE_GAIN = 1e-6  # stop when a step is predicted to lower the cost by less than this share
COST_FLOOR = 1e-15


def at_bound(theta: Array, gradient: Array, lower: Array, upper: Array) -> Array:
    """The parameters that rest on a bound and would go past it."""
    return ((theta <= lower) & (gradient >= 0)) | ((theta >= upper) & (gradient <= 0))


def least_squares(
    residual: Callable[[Array], Array], start: Array, lower: Array, upper: Array
) -> tuple[Array, Array]:
    """The θ in [lower, upper] that minimises ½‖residual(θ)‖² near `start`, and that cost.

    jaxopt's own loop lets one NaN trial poison the state, has no bounds, and has an absolute stop
    test that float32 often cannot reach. So this drives its `update`.
    """
    dtype, solver_dtype = start.dtype, jnp.result_type(float)  # jaxopt needs the default float

    def projected(theta: Array) -> Array:
        theta = theta.astype(dtype)
        inside = lax.stop_gradient(jnp.clip(theta, lower, upper))
        return residual(inside + (theta - lax.stop_gradient(theta))).astype(solver_dtype)

    solver = jaxopt.LevenbergMarquardt(
        projected, materialize_jac=True, solver="cholesky", damping_parameter=1e-4
    )

    def step(carry: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
        theta, old, _ = carry
        free = ~at_bound(theta, old.gradient, lower, upper)
        gradient = old.gradient * free
        jtj = jnp.where(jnp.outer(free, free), old.jtj, jnp.diag(~free))
        trial, new = solver.update(theta, old._replace(gradient=gradient, jtj=jtj))
        finite = jnp.isfinite(new.value + new.error + new.damping_factor + jnp.sum(trial))
        accepted = finite & (new.value < old.value)
        gain = -0.5 * gradient @ new.delta
        retry = old._replace(iter_num=new.iter_num, damping_factor=8 * old.damping_factor)
        theta, state = jax.tree.map(
            lambda a, b: jnp.where(accepted, a, b),
            (jnp.clip(trial, lower, upper), new),
            (theta, retry),
        )
        return theta, state, finite & (gain <= RELATIVE_GAIN * old.value + COST_FLOOR)

    with jax.default_matmul_precision("highest"):
        theta = jnp.clip(start, lower, upper).astype(solver_dtype)
        state = solver.init_state(theta)._replace(increase_factor=jnp.asarray(2, solver_dtype))
        theta, state, _ = lax.while_loop(
            lambda carry: ~carry[2] & (carry[1].iter_num < MAX_STEPS),
            step,
            (theta, state, jnp.bool_(False)),
        )
    return theta.astype(dtype), state.value.astype(dtype)
