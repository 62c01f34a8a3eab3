"""MoGe-2. Its network gives 3-D points with an unknown shift along z, which is recovered here."""

from typing import Any

import numpy as np
from PIL import Image

from ardepth.priors import graph

TOKENS = 3600  # the top of the trained range, and the authors' default
PATCH = 14  # pixels along the side of a token
SAMPLES = 64  # points along each side of the grid on which the shift is fitted


def matches(session: Any) -> bool:
    """Whether an ONNX Runtime session has MoGe-2's signature."""
    return {"points", "mask"} <= {output.name for output in session.get_outputs()}


def predict(session: Any, rgb: np.ndarray) -> np.ndarray:
    """Predicts depth in the model's own metres, with NaN where its mask rejects a pixel."""
    [port] = (port for port in session.get_inputs() if len(port.shape) == 4)
    shape, tokens = rgb.shape[:2], TOKENS
    rows, columns = (round((TOKENS * a / b) ** 0.5) for a, b in (shape, shape[::-1]))
    size = graph.fixed_shape(port)
    if not size and PATCH * rows < shape[0]:
        # The graph would shrink it without the antialiasing that the network was trained with.
        size, tokens = (PATCH * rows, PATCH * columns), rows * columns
    image = _resize(rgb, size or shape).transpose(2, 0, 1)[None] / np.float32(255)
    scales = [port.name for port in session.get_outputs() if port.name in ("scale", "metric_scale")]
    feeds = {port.name: image, "num_tokens": tokens}
    points, mask, *scale = (
        one[0] for one in graph.run(session, feeds, ["points", "mask", *scales])
    )
    depth = _resize(points[..., 2], shape) + np.float32(recover_shift(points, mask > 0.5))
    depth[(_resize(mask, shape) <= 0.5) | (depth <= 0)] = np.nan
    depth *= scale[0] if scale else 1
    return depth


def _resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(Image.fromarray(image).resize([*shape[::-1]], Image.Resampling.BILINEAR))


def recover_shift(points: np.ndarray, valid: np.ndarray) -> float:
    """Finds the shift t along z at which the points best fit a centred pinhole camera.

    It minimises Σ |f·(x, y)/(z + t) − (u, v)|², with the best focal length f for each t.
    """
    from scipy.optimize import least_squares

    height, width = valid.shape
    rows, columns = np.meshgrid(*(np.arange(SAMPLES) * n // SAMPLES for n in valid.shape))
    keep = valid[rows, columns] & np.isfinite(points[rows, columns]).all(-1)
    rows, columns = rows[keep], columns[keep]
    if rows.size < 2:
        return 0.0
    uv = np.stack([2 * columns + 1 - width, 2 * rows + 1 - height]) / np.hypot(width, height)
    xy, z = np.split(points[rows, columns].T.astype(float), [2])

    def residuals(shift: np.ndarray) -> np.ndarray:
        projected = xy / (z + shift[0])
        focal = np.sum(projected * uv) / np.sum(projected**2)
        return (focal * projected - uv).ravel()

    return float(least_squares(residuals, [0.0], method="lm").x[0])
