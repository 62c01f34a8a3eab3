"""jaxopt's Levenberg–Marquardt with box bounds. This is the only module that imports jaxopt."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

MAX_STEPS = 60
RELATIVE_GAIN = 1e-6  # stop when a step is predicted to lower the cost by less than this share
COST_FLOOR = 1e-15
FIRST_DAMPING = 1e-4  # over the largest curvature


class Minimum(NamedTuple):
    """Where a minimisation ended."""

    theta: Array
    cost: Array
    converged: Array  # False if it ran out of steps


def _at_bound(theta: Array, gradient: Array, lower: Array, upper: Array) -> Array:
    """The parameters that rest on a bound and would go past it."""
    return ((theta <= lower) & (gradient >= 0)) | ((theta >= upper) & (gradient <= 0))


def least_squares(residual: Callable[[Array], Array], start: Array, bounds: Array) -> Minimum:
    """The θ within (lower, upper) `bounds` that minimises ½‖residual(θ)‖².

    jaxopt's own loop lets one NaN trial poison the state, has no bounds, and has an absolute stop
    test that float32 often cannot reach. So this drives its `update`. The first one is a step of
    length zero from an infinite cost, which spares the program a second copy of the Jacobian.
    """
    # On first use: it loads much of SciPy, which a program from the cache does not need.
    with warnings.catch_warnings(), jax.ensure_compile_time_eval():
        warnings.filterwarnings("ignore", "JAXopt is no longer maintained", DeprecationWarning)
        import jaxopt

    lower, upper = bounds
    dtype, solver_dtype = start.dtype, jnp.result_type(float)  # jaxopt needs the default float

    @jax.jit  # jaxopt traces it several times
    def projected(theta: Array) -> Array:
        theta = theta.astype(dtype)
        inside = lax.stop_gradient(jnp.clip(theta, lower, upper))
        return residual(inside + (theta - lax.stop_gradient(theta))).astype(solver_dtype)

    solver = jaxopt.LevenbergMarquardt(projected, materialize_jac=True, solver="cholesky")

    def step(carry: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
        theta, old, _ = carry
        free = ~_at_bound(theta, old.gradient, lower, upper)
        gradient = old.gradient * free
        jtj = jnp.where(jnp.outer(free, free), old.jtj, jnp.diag(~free))
        trial, new = solver.update(theta, old._replace(gradient=gradient, jtj=jtj))
        begun = jnp.isfinite(old.value)
        first = FIRST_DAMPING * jnp.max(jnp.diag(new.jtj))
        new = new._replace(damping_factor=jnp.where(begun, new.damping_factor, first))
        finite = jnp.isfinite(new.value + new.error + new.damping_factor + jnp.sum(trial))
        accepted = finite & (new.value < old.value)
        gain = -0.5 * gradient @ new.delta
        retry = old._replace(iter_num=new.iter_num, damping_factor=8 * old.damping_factor)
        theta, state = jax.tree.map(
            lambda a, b: jnp.where(accepted, a, b),
            (jnp.clip(trial, lower, upper), new),
            (theta, retry),
        )
        return theta, state, begun & finite & (gain <= RELATIVE_GAIN * old.value + COST_FLOOR)

    with jax.default_matmul_precision("highest"):
        theta = jnp.clip(start, lower, upper).astype(solver_dtype)
        state = jax.tree.map(jnp.zeros_like, jax.eval_shape(solver.init_state, theta))
        one = jnp.ones((), solver_dtype)
        state = state._replace(value=one * jnp.inf, damping_factor=one, increase_factor=2 * one)
        theta, state, converged = lax.while_loop(
            lambda carry: ~carry[2] & (carry[1].iter_num <= MAX_STEPS),
            step,
            (theta, state, jnp.bool_(False)),
        )
    return Minimum(theta.astype(dtype), state.value.astype(dtype), converged)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def differentiable(residual: Callable[..., Array], theta: Array, bounds: Array, data: Any) -> Array:
    """`theta`, which minimises ‖residual(θ, *data)‖² within `bounds`, as a function of both."""
    return theta


@differentiable.defjvp
def _implicit_derivative(
    residual: Callable[..., Array], primals: Any, tangents: Any
) -> tuple[Array, Array]:
    """Parameters on a bound move with it; the others keep the cost's gradient at zero."""
    (theta, bounds, data), (_, bounds_dot, data_dot) = primals, tangents
    gradient = jax.grad(lambda theta, data: 0.5 * jnp.sum(residual(theta, *data) ** 2))
    hessian = jax.jacfwd(gradient)(theta, data)
    size = jnp.sqrt(jnp.abs(jnp.diag(hessian)))
    free = (theta > bounds[0]) & (theta < bounds[1]) & (size > 1e-9)
    held_dot = jnp.where(free, 0, jnp.where(theta > bounds[0], bounds_dot[1], bounds_dot[0]))
    _, gradient_dot = jax.jvp(gradient, (theta, data), (held_dot, data_dot))
    unit = jnp.where(free, 1 / size, 0)  # the parameters' scales differ by orders of magnitude
    inverse = jnp.linalg.inv(hessian * jnp.outer(unit, unit) + jnp.diag(~free))
    inverse = jnp.nan_to_num(inverse, posinf=0, neginf=0) * jnp.outer(unit, unit)
    return theta, held_dot - jnp.sum(inverse * gradient_dot[None], axis=1)
