"""Keeps XLA's CPU compiler from recomputing one stencil inside the next."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

T = TypeVar("T")


def materialise(stage: Callable[..., T], *args: Any) -> T:
    """`stage(*args)`, with its inputs and results stored in memory.

    On CPU, XLA fuses a producer into each shifted read of it, so k chained five-point stencils
    cost 5^k. JAX 0.10 drops `optimization_barrier` before fusing, but never fuses across a branch,
    and a constant predicate survives `vmap`. On accelerators a branch costs a round trip to the
    host and the barrier alone works.

    The backward pass recomputes the stage, which costs less than storing all that is inside it.
    """
    stage = jax.checkpoint(stage, prevent_cse=False)
    if jax.default_backend() != "cpu":
        return lax.optimization_barrier(stage(*args))
    stage = jax.jit(stage)  # traced once for both the shapes and the branch
    shapes = jax.eval_shape(stage, *args)

    def never(*_: Any) -> T:
        return jax.tree.map(jnp.zeros_like, shapes)

    return lax.cond(lax.optimization_barrier(jnp.bool_(True)), stage, never, *args)
