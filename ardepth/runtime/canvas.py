"""Lets images of similar sizes share compiled code, by padding them to a common canvas.

An image lies in the top left corner, and the rest is zeros. Padding and cropping are done on the
host, where they compile nothing.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ardepth.runtime.cache import traces
from ardepth.runtime.compiled import device_of, is_inline, pipeline

Size = tuple[int, ...]

NEAR = 0.1  # sides that differ by this share from an earlier image's use its canvas
STEPS = 16  # a canvas's side is rounded up to one of this many lengths an octave


def on_canvas[R](method: Callable[..., R]) -> Callable[..., R]:
    """Makes `method(size, *args)` a `pipeline` of `*args`, whose maps it gets padded from `size`.

    Maps of several shapes are not padded, nor are those in a caller's `jit`, `vmap` or `grad`.
    """
    run, canvases = pipeline(method), Canvases(method.__name__)

    @functools.wraps(method)
    def call(*args: Any) -> R:
        shapes = {leaf.shape for leaf in jax.tree.leaves(args) if _is_map(leaf)}
        size = max(shapes)
        if is_inline(*args):
            return method(size, *args)
        canvas = canvases.choose(size) if len(shapes) == 1 else size
        with jax.default_device(device_of(args)):
            result = run(size, *_resized(args, size, canvas))
            return result if canvas == size else _resized(result, canvas, size)

    return call


class Canvases:
    """Those that a method has used, in this process or in any that shared its cache."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._chosen: dict[Size, Size] = {}

    def choose(self, size: Size) -> Size:
        """The smallest used canvas that suits `size`, or else a new one. A size keeps its own."""
        if size not in self._chosen:
            used = {*self._chosen.values(), *traces.canvases(self._name)}
            suitable = sorted(canvas for canvas in used if _suits(canvas, size))
            self._chosen[size] = min(suitable, key=math.prod, default=new_canvas(size))
            traces.add_canvas(self._name, self._chosen[size])
        return self._chosen[size]


def new_canvas(size: Size) -> Size:
    """A camera's own format, such as 480×640 or 1080×1920, gets no margin: it does not vary."""
    if math.prod(size) % 512 == 0 and all(side % 8 == 0 for side in size):
        return size
    return tuple(map(_with_margin, size))


def _with_margin(side: float) -> int:
    side = math.ceil(side * (1 + NEAR))
    step = max(2 ** int(math.log2(side)) // STEPS, 1)
    return -(-side // step) * step


def _suits(canvas: Size, size: Size) -> bool:
    return all(n <= m <= _with_margin(n / (1 - NEAR)) for n, m in zip(size, canvas, strict=True))


def _is_map(leaf: Any) -> bool:
    return getattr(leaf, "ndim", 0) == 2


def _resized(tree: Any, old: Size, new: Size) -> Any:
    """`tree` with its maps of shape `old` cropped or padded to `new`, and on the device."""

    def resize(leaf: Any) -> Any:
        if not _is_map(leaf) or leaf.shape != old:
            return leaf
        if isinstance(leaf, jax.ShapeDtypeStruct):
            return jax.ShapeDtypeStruct(new, leaf.dtype)
        if old == new:
            return leaf if isinstance(leaf, jax.Array) else jax.device_put(leaf)
        shared = tuple(slice(min(sides)) for sides in zip(old, new, strict=True))
        resized = np.zeros(new, leaf.dtype)
        resized[shared] = np.asarray(leaf)[shared]
        return jax.device_put(resized)

    return jax.tree.map(resize, tree)
