"""Keeps XLA's CPU compiler from recomputing one stencil inside the next."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax


def materialise[T](stage: Callable[..., T], *args: Any) -> T:
    """`stage(*args)`, with its inputs and results stored in memory on a CPU.

    There XLA fuses a producer into each shifted read of it, so k chained five-point stencils cost
    5^k. JAX 0.10 drops `optimization_barrier` before fusing, but never fuses across a branch, and a
    constant predicate survives `vmap`. An accelerator's compiler weighs each fusion itself, so it
    is shown the predicate, and removes the branch.

    The backward pass recomputes the stage, which costs less than storing all that is inside it.
    """
    stage = jax.jit(jax.checkpoint(stage, prevent_cse=False))  # traced once, for both uses below
    shapes = jax.eval_shape(stage, *args)

    def never(*_: Any) -> T:
        return jax.tree.map(jnp.zeros_like, shapes)

    return lax.cond(_true(), stage, never, *args)


@jax.jit
def _true() -> Array:
    """True, but hidden from the CPU's compiler."""
    return lax.platform_dependent(
        jnp.bool_(True), cpu=lax.optimization_barrier, default=lambda x: x
    )
