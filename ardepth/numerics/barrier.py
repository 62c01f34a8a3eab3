"""Keeps XLA's CPU compiler from recomputing one stencil inside the next."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array, lax


def materialise[T](stage: Callable[..., T], *args: Any) -> T:
    """`stage(*args)`, with the arrays among its arguments and results stored in memory on a CPU.

    There XLA fuses a producer into each shifted read of it, so k chained five-point stencils cost
    5^k. An accelerator's compiler weighs each fusion itself, and is left to do so.
    """
    return stored(stage(*stored(args)))


def stored[T](tree: T) -> T:
    """The same for values that are already computed."""
    return jax.tree.map(lambda leaf: _barrier(leaf) if getattr(leaf, "ndim", 0) else leaf, tree)


@jax.jit
def _barrier(x: Array) -> Array:
    return lax.platform_dependent(x, cpu=lax.optimization_barrier, default=lambda x: x)
