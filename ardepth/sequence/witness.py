"""`Witness`, the small copy of a frame that other frames consult, and geometry on it."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from ardepth.default.constants import TUNED
from ardepth.default.view import SKETCH
from ardepth.problem.camera import Camera
from ardepth.problem.measurements import inside
from ardepth.runtime.extras import require

# How many pixels a unit of log depth counts for, when the nearest measurements are sought.
STRETCH = SKETCH * TUNED.length / TUNED.depth_length


class Witness(NamedTuple):
    """What other frames need of a view, at the sketch's size.

    Depths are in the measurements' units, and 0 where there is none.
    """

    camera: Camera
    depth: np.ndarray  # (h, w), as completed so far
    grey: np.ndarray | None  # (h, w) uint8, the photo
    points: np.ndarray  # (3, N): u, v and depth of its own measurements
    noise: np.ndarray | float = 0.0  # their relative standard deviation
    calibrated: np.ndarray | None = None  # (h, w), the depth after the response alone
    error: float = np.inf  # the typical error of log `depth`, away from its measurements
    track: int = 0  # poses share a world only within a track
    borrowed: int = 0  # how many points of other views `depth` rests on


def opencv() -> ModuleType:
    return require("cv2", "sequence")


def motion_between(source: Camera, target: Camera) -> np.ndarray:
    """The 4×4 motion from one camera's frame to another's. It is short, so float32 is enough."""
    assert source.from_world is not None and target.from_world is not None
    return np.float32(target.from_world @ np.linalg.inv(source.from_world))  # type: ignore[return-value]


def carry(
    source: Camera, target: Camera, u: np.ndarray, v: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Projects points of `source` into `target`: u, v, depth, and whether they are in view."""
    u, v, depth = np.broadcast_arrays(u, v, depth)
    points = source.lift(u.ravel(), v.ravel(), depth.ravel())
    return tuple(
        a.reshape(u.shape) for a in seen_by(target, motion_between(source, target), points)
    )


def seen_by(camera: Camera, motion: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """Like `carry`, for (N, 3) points and a `motion`. A point out of view gets u = v = 0."""
    assert camera.shape
    moved = np.einsum("ij,nj->in", motion[:3, :3], points)  # BLAS would wake its threads
    moved += motion[:3, 3:]
    u, v, depth = (np.asarray(a, np.float32) for a in camera.project(moved.T))
    in_view = inside(u, v, camera.shape) & (depth > 0)
    return np.where(in_view, u, 0), np.where(in_view, v, 0), depth, in_view


def read(image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Bilinear interpolation in float32. SciPy's takes four times as long."""
    height, width = image.shape
    u, v = np.clip(u, 0, width - 1.001), np.clip(v, 0, height - 1.001)
    left, top = np.floor(u), np.floor(v)
    flat, corner = image.ravel(), (top * width + left).astype(np.intp)
    a, b, c, d = (
        flat[step:].take(corner).astype(np.float32, copy=False) for step in (0, 1, width, width + 1)
    )
    across = u - left
    upper = a + across * (b - a)
    return upper + (v - top) * (c + across * (d - c) - upper)


def log_of(depth: np.ndarray) -> np.ndarray:
    """Log depth, and NaN where there is none."""
    return np.log(np.where(depth > 0, depth, np.float32("nan")))


def log_depth_at(depth: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The log of a map at the nearest pixels, which mixes no surfaces; NaN where it has none."""
    return log_of(depth[np.intp(v + 0.5), np.intp(u + 0.5)])


def residuals(points: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The log of each point's depth over a map's, for rows of u, v and depth."""
    return np.log(points[2]) - log_depth_at(depth, points[0], points[1])


def typical(errors: np.ndarray) -> float:
    """A robust standard deviation of `errors`, which ignores NaN. It is infinite if all are NaN."""
    sizes = np.abs(errors[np.isfinite(errors)])
    return 1.48 * float(np.median(sizes)) if sizes.size else np.inf
