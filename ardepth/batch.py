"""Many frames: stacked arrays on all local devices, or a stream of frames of any size."""

import collections
import inspect
import math
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from jax.stages import Compiled
from jax.typing import ArrayLike

from ardepth.api import complete
from ardepth.problem.checks import as_noise, as_real
from ardepth.response.results import Completion
from ardepth.runtime.compiled import LOADED

Static = tuple[tuple[str, Any], ...]
Shapes = tuple[tuple[str, tuple[int, ...]], ...]

# An accelerator gains no speed from a chunk of more frames, or of more pixels.
CHUNK_FRAMES, CHUNK_PIXELS = 64, 40_000_000
IN_FLIGHT = 4  # chunks that are being sent, completed or fetched
NUMERIC = ("valid", "anchor_noise", "data_weight", "laplacian_weight")  # options that are traced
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
        result = _one_by_one(stacks, options)  # a frame stays in the cache, and several do not
    else:
        result = _sharded(stacks, options)
    return jax.tree.map(lambda a: a[:, None] if channel and a.ndim == 3 else a, result)


def split_options(options: Mapping[str, Any]) -> tuple[Static, dict[str, Any]]:
    """The options of `complete` that choose its program, in a hashable form, and the others."""
    traced = {
        name: value
        for name, value in options.items()
        if name in NUMERIC and not (value is None or isinstance(value, str))
    }
    static = (name for name in sorted(options) if name not in traced)
    return tuple((name, np.asarray(options[name]).item()) for name in static), traced


def _one_by_one(stacks: dict[str, np.ndarray], options: dict[str, Any]) -> Completion:
    count = len(stacks["prior"])
    frames = ({name: stack[i] for name, stack in stacks.items()} for i in range(count))
    for i, out in enumerate(complete_stream(frames, **options)):
        if i == 0:
            result = _room_for(count, out)
        _store(result, i, out)
    return result


def _sharded(stacks: dict[str, np.ndarray], options: dict[str, Any]) -> Completion:
    """Several chunks are under way at once, since copying one takes longer than completing it."""
    # Traces one frame, for the checks on shapes and on options that are still concrete here.
    one = jax.eval_shape(lambda: attempt(**{k: stack[0] for k, stack in stacks.items()}, **options))
    count, result = len(stacks["prior"]), _room_for(len(stacks["prior"]), one)
    static, numbers = split_options(options)
    numbers = {name: np.float32(value) for name, value in numbers.items()}
    shapes = tuple((name, stack.shape[1:]) for name, stack in stacks.items())
    program, size = _largest_program(static, tuple(numbers), shapes, count)

    def complete_chunk(start: int) -> None:
        frames = slice(start, min(start + size, count))
        chunk = {name: _filled(name, stack[frames], size) for name, stack in stacks.items()}
        if "anchor_noise" in chunk:
            as_noise(chunk["anchor_noise"], chunk["sparse"])  # under a trace it cannot raise
        outs = jax.device_get(program(chunk, numbers))
        _store(result, frames, jax.tree.map(lambda a: a[: count - start], outs))

    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(complete_chunk, range(0, count, size)))
    return result


def _largest_program(
    static: Static, numbers: tuple[str, ...], shapes: Shapes, count: int
) -> tuple[Compiled, int]:
    """The program for the largest chunk that is of use and fits in memory, and that chunk's size.

    A device's share is a power of two, so that few programs are compiled.
    """
    devices = jax.local_device_count()
    most = min(CHUNK_FRAMES, CHUNK_PIXELS // math.prod(dict(shapes)["prior"]))
    share = min(2 * math.ceil(count / devices) - 1, 1 if jax.default_backend() == "cpu" else most)
    while True:
        share = 1 << (max(share, 1).bit_length() - 1)
        program = _program(static, numbers, shapes, devices * share)
        needed, room = IN_FLIGHT * _footprint(program), _free_memory()
        if share == 1 or needed <= room:
            return program, devices * share
        share = int(share * room / needed)


@lru_cache(LOADED // 3)  # each holds a whole method, and old ones must unload as in `compiled`
def _program(static: Static, numbers: tuple[str, ...], shapes: Shapes, size: int) -> Compiled:
    """`complete` on `size` frames, shared evenly between the local devices."""
    devices, frames = jax.local_devices(), PartitionSpec("frames")
    mesh = jax.make_mesh((len(devices),), ("frames",), (AxisType.Auto,), devices=devices)

    def on_device(chunk: dict[str, Any], numbers: dict[str, Any]) -> Completion:
        return jax.vmap(lambda frame: attempt(**frame, **numbers, **dict(static)))(chunk)

    # The solvers' loops start from values that do not vary over devices, which check_vma rejects.
    sharded = jax.shard_map(
        on_device, mesh=mesh, in_specs=(frames, PartitionSpec()), out_specs=frames, check_vma=False
    )
    spread = NamedSharding(mesh, frames)
    chunk = {k: jax.ShapeDtypeStruct((size, *s), _dtype(k), sharding=spread) for k, s in shapes}
    return jax.jit(sharded).lower(chunk, dict.fromkeys(numbers, np.float32(0))).compile()


def _footprint(program: Compiled) -> int:
    """The bytes that one run takes on each device."""
    sizes: Any = program.memory_analysis()
    return sizes.argument_size_in_bytes + sizes.temp_size_in_bytes + sizes.output_size_in_bytes


def _free_memory() -> float:
    """The bytes left on the fullest device. A CPU states no limit."""
    stats = filter(None, (device.memory_stats() for device in jax.local_devices()))
    return min((s["bytes_limit"] - s["bytes_in_use"] for s in stats), default=math.inf)


def _dtype(name: str) -> type:
    return np.bool_ if name == "valid" else np.float32


def _filled(name: str, maps: np.ndarray, size: int) -> np.ndarray:
    """`size` maps as the program takes them. The last chunk repeats its last frame."""
    maps = as_real(name, maps, _dtype(name))
    return maps if len(maps) == size else maps.take(range(size), axis=0, mode="clip")


def _room_for(count: int, one: Completion) -> Completion:
    return jax.tree.map(lambda a: np.empty((count, *a.shape), a.dtype), one)


def _store(result: Completion, frames: int | slice, outs: Completion) -> None:
    for whole, piece in zip(jax.tree.leaves(result), jax.tree.leaves(outs), strict=True):
        whole[frames] = piece
