"""Many frames: stacked arrays on all local devices, or a stream of frames of any size."""

import collections
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from jax.typing import ArrayLike

from ardepth.api import complete
from ardepth.problem.checks import as_real
from ardepth.response.results import Completion
from ardepth.runtime.compiled import LOADED

CHUNK_PIXELS = 40_000_000  # an accelerator holds at most this many at once: a few GB
attempt = inspect.unwrap(complete)  # leaves a failure in the status, and does not wait for it


def complete_stream(frames: Iterable[Mapping[str, Any]], **options: Any) -> Iterator[Completion]:
    """Yields `complete(**options, **frame)` for each frame, in order, reading only a little ahead.

    Frames may differ in size; each new size compiles. They go to the local devices in turn. A
    frame that fails is yielded with `ok` False, not raised. Bad arguments raise in their turn.
    """
    devices = jax.local_devices()
    running: collections.deque[Completion] = collections.deque()
    try:
        for number, frame in enumerate(frames):
            with jax.default_device(devices[number % len(devices)]):
                running.append(attempt(**{**options, **frame}))
            if len(running) > len(devices):
                yield jax.block_until_ready(running.popleft())
    except Exception:
        yield from running  # what was finished is not lost
        raise
    yield from running


def complete_batch(
    priors: ArrayLike,
    sparses: ArrayLike,
    *,
    valid: ArrayLike | None = None,
    anchor_noise: Any = None,
    **options: Any,
) -> Completion:
    """`complete` on (N, H, W) stacks; every field of the result gains that first axis.

    Stacks may also be (N, 1, H, W), and the maps of the result then are too.

    The work is cut into chunks, so that device memory does not grow with N, and each chunk is
    sharded over the local devices. The results are NumPy arrays. A frame that fails has `ok` False
    and no valid pixel. Inside your own `jit` or `grad`, use `jax.vmap(complete)` instead.
    """
    given: dict[str, Any] = {"prior": priors, "sparse": sparses, "valid": valid}
    if np.ndim(anchor_noise):
        given["anchor_noise"] = anchor_noise
    else:
        options["anchor_noise"] = anchor_noise
    stacks = {name: np.asanyarray(stack) for name, stack in given.items() if stack is not None}
    channel = stacks["prior"].ndim == 4
    stacks = {k: s[:, 0] if s.ndim == 4 and s.shape[1] == 1 else s for k, s in stacks.items()}
    count = len(stacks["prior"]) if stacks["prior"].ndim == 3 else 0
    if not count or any(stack.shape[:1] != (count,) for stack in stacks.values()):
        shapes = ", ".join(f"{name} is {stack.shape}" for name, stack in stacks.items())
        raise ValueError(f"stacks must be (N, height, width) with one N > 0, but {shapes}")

    if jax.default_backend() == "cpu" and jax.local_device_count() == 1:
        # One frame stays in a CPU's cache, and a `vmap` over several does not.
        frames = ({name: stack[i] for name, stack in stacks.items()} for i in range(count))
        outs = complete_stream(frames, **options)
        parts: Iterator[Completion] = (jax.tree.map(lambda a: np.asarray(a)[None], o) for o in outs)
    else:
        parts = _sharded(stacks, options)

    result, start = None, 0
    for part in parts:
        if result is None:
            result = jax.tree.map(lambda a: np.empty((count, *a.shape[1:]), a.dtype), part)
        for whole, piece in zip(jax.tree.leaves(result), jax.tree.leaves(part), strict=True):
            whole[start : start + len(piece)] = piece[: count - start]
        start += len(part.status)
    assert result is not None
    return jax.tree.map(lambda a: a[:, None] if channel and a.ndim == 3 else a, result)


def _sharded(stacks: dict[str, np.ndarray], options: dict[str, Any]) -> Iterator[Completion]:
    """Results chunk by chunk, each computed while the one before is fetched."""
    # Traces one frame, for the checks on shapes and on options that are still concrete here.
    jax.eval_shape(lambda: attempt(**{k: stack[0] for k, stack in stacks.items()}, **options))
    fixed = {name for name, value in options.items() if isinstance(value, str | bool | np.bool_)}
    static = tuple((name, options[name]) for name in sorted(fixed))
    weights = {name: value for name, value in options.items() if name not in fixed}

    count, devices = len(stacks["prior"]), jax.local_device_count()
    fitting = 1 if jax.default_backend() == "cpu" else CHUNK_PIXELS // stacks["prior"][0].size
    # Powers of two keep the compilations few; the last chunk repeats its last frame.
    needed = 1 << (-(-count // devices) - 1).bit_length()
    size = devices * min(needed, 1 << max(fitting, 1).bit_length() - 1)
    run, sharding = _compiled(static, (size, *(stack.shape[1:] for stack in stacks.values())))
    previous = None
    for start in range(0, count, size):
        index = np.minimum(np.arange(start, start + size), count - 1)
        chunk = {
            name: as_real(name, stack[index], np.bool_ if name == "valid" else np.float32)
            for name, stack in stacks.items()
        }
        current = run(jax.device_put(chunk, sharding), weights)
        if previous is not None:
            yield jax.device_get(previous)
        previous = current
    yield jax.device_get(previous)


@lru_cache(LOADED // 3)  # each holds a whole method
def _compiled(static: tuple[tuple[str, Any], ...], shapes: tuple) -> tuple[Callable, NamedSharding]:
    """One program for each of `shapes`, so that old ones unload as in `compiled`."""
    devices, frames = jax.local_devices(), PartitionSpec("frames")
    mesh = jax.make_mesh((len(devices),), ("frames",), (AxisType.Auto,), devices=devices)

    def on_device(chunk: dict[str, Any], weights: dict[str, Any]) -> Completion:
        return jax.vmap(lambda frame: attempt(**frame, **weights, **dict(static)))(chunk)

    # The solvers' loops start from values that do not vary over devices, which check_vma rejects.
    sharded = jax.shard_map(
        on_device, mesh=mesh, in_specs=(frames, PartitionSpec()), out_specs=frames, check_vma=False
    )
    return jax.jit(sharded), NamedSharding(mesh, frames)
