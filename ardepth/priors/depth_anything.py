"""Depth Anything V2, with the resizing and normalisation of its authors' `infer_image`."""

from typing import Any

import numpy as np
from PIL import Image

from ardepth.priors import graph
from ardepth.runtime.extras import require

SIDE, PATCH = 518, 14
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def matches(session: Any) -> bool:
    """Whether an ONNX Runtime session takes one image and gives one map."""
    inputs, outputs = session.get_inputs(), session.get_outputs()
    return len(inputs) == len(outputs) == 1 and len(outputs[0].shape) >= 3


def predict(session: Any, rgb: np.ndarray) -> np.ndarray:
    """Runs the network and resizes its output to the photo. The sky, where it gives 0, is NaN."""
    [port], shape = session.get_inputs(), rgb.shape[:2]
    size = graph.fixed_shape(port) or input_shape(shape)
    [output] = graph.run(session, {port.name: _prepare(rgb, size)}, [session.get_outputs()[0].name])
    output = output.reshape(output.shape[-2:])
    # Resizing spreads NaN to the pixels beside the sky. A 0 would put them falsely far away.
    disparity = Image.fromarray(np.where(output > 0, output, np.float32("nan")))
    # Bilinear, with the centres of the corner pixels aligned.
    y, x = ((old - 1) / max(new - 1, 1) for old, new in zip(np.shape(output), shape, strict=True))
    matrix, how = (x, 0, (1 - x) / 2, 0, y, (1 - y) / 2), Image.Resampling.BILINEAR
    return np.asarray(disparity.transform(shape[::-1], Image.Transform.AFFINE, matrix, how))


def _prepare(rgb: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    cv2 = require("cv2", "priors")
    planes = (  # one at a time: a 12 MP photo is 146 MB as floats
        cv2.resize(rgb[..., i].astype(np.float32), size[::-1], interpolation=cv2.INTER_CUBIC)
        for i in range(3)
    )
    return ((np.stack([*planes]) / 255 - MEAN[:, None, None]) / STD[:, None, None])[None]


def input_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The network's input size: a shorter side of 518, and sides that are multiples of 14."""
    return tuple(PATCH * round(side * (SIDE / min(shape)) / PATCH) for side in shape)
