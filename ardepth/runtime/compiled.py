"""`jax.jit` for large programs: they compile side by side, and only recent ones stay loaded.

A method is a `pipeline` of `bounded_jit` stages. The stages need only each other's shapes to
compile, so on the first call each goes to a thread of its own while the next one is traced.

On CPU a loaded program takes memory mappings, and Linux kills a process at 65,530 of them.
`jax.jit` never unloads, so enough image sizes in one run would crash it.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Iterator
from concurrent import futures
from contextvars import ContextVar
from typing import Any, NamedTuple

import jax
import jax.extend

from ardepth.runtime.cache import traces
from ardepth.runtime.waiting import waiting

LOADED = 48
UNOPTIMISED = {"xla_backend_optimization_level": 0}
COMPILING = "Compiling the solver, or loading it from the cache"

_compilers = futures.ThreadPoolExecutor(8, "ardepth-compile")
_once = threading.Event()
_tracer_lock = threading.Lock()  # two threads that want one program must not both compile it
# Inside a pipeline, the compilations that its stages did not wait for.
_awaited: ContextVar[list[futures.Future] | None] = ContextVar("awaited", default=None)
_dry: ContextVar[bool] = ContextVar("dry", default=False)
with jax.core.eval_context():
    _EAGER = jax.extend.core.get_opaque_trace_state()


def is_inline(*args: Any) -> bool:
    """Whether a call is left to JAX: in a transformation such as `jit`, or on sharded arrays."""
    return (
        jax.extend.core.get_opaque_trace_state() != _EAGER
        or jax.config.jax_disable_jit  # type: ignore[attr-defined]
        or len(_committed_to(args)) > 1
    )


def bounded_jit[R](
    *static: int, brief: bool = False
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """A decorator like `jax.jit(static_argnums=static)`, for positional arguments.

    A `brief` program runs for milliseconds at any image size; see `running_once`.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        inline = jax.jit(function, static_argnums=static)

        @functools.wraps(function)
        def call(*args: Any) -> R:
            awaited = _awaited.get()
            if awaited is None and is_inline(*args):
                return inline(*args)  # part of the caller's program: it loads nothing
            fixed = tuple((i, args[i]) for i in static)
            given = [arg for i, arg in enumerate(args) if i not in static]
            leaves, structure = jax.tree.flatten(given)
            signature = structure, tuple(map(jax.typeof, leaves))
            hasty = brief and _once.is_set()
            with _tracer_lock:
                code, shapes = _program(function, fixed, signature, _settings(leaves), hasty)
            if awaited is not None and (awaited or _dry.get() or not code.done()):
                awaited.append(code)
                return shapes
            return _wait_for([code])[0](*given)

        return call

    return decorate


def pipeline[R](method: Callable[..., R]) -> Callable[..., R]:
    """Compiles the stages of `method` side by side.

    It must only hand their results on, since it may first be run on mere shapes.
    """

    @functools.wraps(method)
    def call(*args: Any) -> R:
        if _awaited.get() is not None or is_inline(*args):
            return method(*args)
        awaited: list[futures.Future] = []
        with jax.default_device(device_of(args)):
            with _setting(_awaited, awaited):
                result = method(*args)
            if not awaited or _dry.get():
                return result
            _wait_for(awaited)
            return method(*args)

    return call


def rehearsing() -> contextlib.AbstractContextManager:
    """In this context a pipeline only starts to compile, and returns the shapes of its result."""
    return _setting(_dry, True)


@contextlib.contextmanager
def running_once() -> Iterator[None]:
    """For a process that completes one frame: `brief` programs are then not optimised.

    Optimising them takes seconds, and would save a tenth of one.
    """
    _once.set()
    try:
        yield
    finally:
        _once.clear()


def device_of(tree: Any) -> Any:
    """Where JAX would compute on these arrays."""
    default = jax.config.jax_default_device  # type: ignore[attr-defined]
    if default is None or isinstance(default, str):
        default = jax.local_devices(backend=default)[0]
    return next(iter(_committed_to(tree)), default)


def _committed_to(tree: Any) -> set[Any]:
    arrays = (leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array))
    return {device for array in arrays if array.committed for device in array.devices()}


def _settings(leaves: list[Any]) -> tuple[Hashable, ...]:
    """All that a program depends on besides its arguments."""
    config: Any = jax.config
    return device_of(leaves), config.jax_enable_x64, config.jax_default_matmul_precision


class _Program(NamedTuple):
    code: futures.Future
    shapes: Any  # of its result


@functools.lru_cache(LOADED)
def _program(
    function: Callable, fixed: tuple, signature: tuple, settings: tuple, hasty: bool
) -> _Program:
    # JAX holds compiled code for as long as the function object lives, so each entry has its own.
    @functools.wraps(function)
    def own(*given: Any) -> Any:
        args = list(given)
        for position, value in sorted(fixed):
            args.insert(position, value)
        return traces(function, *args)

    (structure, types), device = signature, settings[0]
    leaves = (jax.ShapeDtypeStruct(t.shape, t.dtype, weak_type=t.weak_type) for t in types)
    with jax.default_device(device), _setting(_awaited, None), waiting(COMPILING):
        traced = jax.jit(own).trace(*jax.tree.unflatten(structure, leaves))
        lowered = traced.lower()
    options = UNOPTIMISED if hasty and device.platform == "cpu" else {}
    return _Program(_compilers.submit(lowered.compile, options), traced.out_info)


def _wait_for(programs: list[futures.Future]) -> list[Any]:
    if not all(program.done() for program in programs):
        with waiting(COMPILING):
            futures.wait(programs)
    return [program.result() for program in programs]


@contextlib.contextmanager
def _setting(variable: ContextVar, value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
