"""Depth Anything V2, with the resizing and normalisation of its authors' `infer_image`."""

from collections.abc import Callable
from typing import Any

import numpy as np

SIDE, PATCH = 518, 14
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]

Taps = tuple[np.ndarray, np.ndarray]  # (taps, new length) source indices and their weights


def matches(session: Any) -> bool:
    """Whether an ONNX Runtime session takes one image and gives one map."""
    inputs, outputs = session.get_inputs(), session.get_outputs()
    return len(inputs) == len(outputs) == 1 and len(outputs[0].shape) >= 3


def predict(session: Any, rgb: np.ndarray) -> np.ndarray:
    """The network's output at the photo's size; NaN in the sky, which it clips to 0."""
    [port], shape = session.get_inputs(), rgb.shape[:2]
    fixed = all(isinstance(side, int) for side in port.shape[2:])
    image = _resize(rgb.transpose(2, 0, 1), port.shape[2:] if fixed else input_shape(shape), _cubic)
    output = session.run(None, {port.name: ((image / 255 - MEAN) / STD)[None]})[0]
    output = output.reshape(output.shape[-2:])
    # NaN spreads to each pixel that the sky touches, which would else be a tiny, false disparity.
    return _resize(np.where(output > 0, output, np.float32("nan")), shape, _linear)


def input_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shorter side at 518, and the other at the nearest multiple of 14."""
    return tuple(PATCH * round(side * (SIDE / min(shape)) / PATCH) for side in shape)


def _resize(
    image: np.ndarray, shape: tuple[int, ...], taps: Callable[[int, int], Taps]
) -> np.ndarray:
    """Resizes the last two axes. Pillow cannot: it filters first, and its cubic is another one."""
    for axis, trailing in ((-2, (1,)), (-1, ())):
        indices, weights = taps(image.shape[axis], shape[axis])
        weights = weights.astype(np.float32).reshape(*weights.shape, *trailing)
        terms = (
            image.take(index, axis, mode="clip") * weight
            for index, weight in zip(indices, weights, strict=True)
        )
        image = sum(terms, next(terms))
    return image


def _cubic(old: int, new: int) -> Taps:
    """OpenCV's bicubic: Keys' kernel with a = −0.75, between pixel centres."""
    position = (np.arange(new) + 0.5) * old / new - 0.5
    indices = np.floor(position).astype(int) + np.arange(-1, 3)[:, None]
    d = np.abs(indices - position)
    return indices, np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)


def _linear(old: int, new: int) -> Taps:
    """Bilinear, with the corner pixels aligned."""
    position = np.linspace(0, old - 1, new)
    indices = np.stack([np.floor(position), np.ceil(position)]).astype(int)
    return indices, np.stack([1 - position % 1, position % 1])
