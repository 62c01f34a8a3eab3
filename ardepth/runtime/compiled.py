"""`jax.jit` for the large programs, which keeps only the most recently used ones loaded.

On CPU a compiled program takes about a thousand memory mappings, and Linux kills a process at
65,530. `jax.jit` never unloads, so a few dozen image sizes in one run would crash it.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax
import numpy as np

from ardepth.runtime.cache import traces

R = TypeVar("R")

LOADED = 28


def bounded_jit(*static: int) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """A decorator like `jax.jit(static_argnums=static)`."""

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        inline = jax.jit(function, static_argnums=static)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> R:
            leaves, structure = jax.tree.flatten((args, kwargs))
            if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
                return inline(*args, **kwargs)  # part of the caller's program: it loads nothing
            signature = structure, tuple(map(np.shape, leaves)), tuple(args[i] for i in static)
            return _program(function, static, signature)(*args, **kwargs)

        return call

    return decorate


@functools.lru_cache(LOADED)
def _program(function: Callable, static: tuple[int, ...], signature: Hashable) -> Any:
    # JAX holds compiled code for as long as the function object lives, so each entry has its own.
    own = functools.wraps(function)(lambda *args, **kwargs: traces(function, *args, **kwargs))
    return jax.jit(own, static_argnums=static)
