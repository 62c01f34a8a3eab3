"""Depth Anything V2, with the resizing and normalisation of its authors' `infer_image`."""

from typing import Any

import numpy as np
from PIL import Image

from ardepth.runtime.extras import require

SIDE, PATCH = 518, 14
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def matches(session: Any) -> bool:
    """Whether an ONNX Runtime session takes one image and gives one map."""
    inputs, outputs = session.get_inputs(), session.get_outputs()
    return len(inputs) == len(outputs) == 1 and len(outputs[0].shape) >= 3


def predict(session: Any, rgb: np.ndarray) -> np.ndarray:
    """The network's output at the photo's size; NaN in the sky, which it clips to 0."""
    [port], shape = session.get_inputs(), rgb.shape[:2]
    fixed = all(isinstance(side, int) for side in port.shape[2:])
    cv2, size = require("cv2", "priors"), port.shape[2:] if fixed else input_shape(shape)
    image = cv2.resize(rgb / np.float32(255), size[::-1], interpolation=cv2.INTER_CUBIC)
    output = session.run(None, {port.name: ((image - MEAN) / STD).transpose(2, 0, 1)[None]})[0]
    output = output.reshape(output.shape[-2:])
    # NaN spreads to each pixel that the sky touches, which would else be a tiny, false disparity.
    disparity = Image.fromarray(np.where(output > 0, output, np.float32("nan")))
    # Bilinear, with the centres of the corner pixels aligned.
    y, x = ((old - 1) / max(new - 1, 1) for old, new in zip(output.shape, shape, strict=True))
    matrix, how = (x, 0, (1 - x) / 2, 0, y, (1 - y) / 2), Image.Resampling.BILINEAR
    return np.asarray(disparity.transform(shape[::-1], Image.Transform.AFFINE, matrix, how))


def input_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shorter side at 518, and the other at the nearest multiple of 14."""
    return tuple(PATCH * round(side * (SIDE / min(shape)) / PATCH) for side in shape)
