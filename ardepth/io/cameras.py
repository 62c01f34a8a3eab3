"""Projects scans into a camera's image."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ardepth.problem.camera import Camera, Shape, transform_points
from ardepth.problem.measurements import Measurements, inside, rasterise

CHUNK = 2**15  # points worked on at a time, so that they stay in the cache
PINHOLE_ERROR = 1.0  # the largest rms error, in pixels, of a camera fitted to an organised cloud


def project_points(points: ArrayLike, intrinsics: ArrayLike, shape: Shape) -> np.ndarray:
    """Projects (N, 3) points in the camera's frame into a depth map.

    Each pixel gets the depth of its nearest point, or 0 if it has none.
    """
    with np.errstate(all="ignore"):
        return rasterise(_project(np.asarray(points), Camera(np.asarray(intrinsics))), shape)


def measure_scan(points: np.ndarray, camera: Camera, shape: Shape) -> Measurements:
    """The measurements from those of a scan's (N, 3) points that the camera has in view."""
    with np.errstate(all="ignore"):
        seen = [
            np.stack([u, v, z])[:, inside(u, v, shape) & (z > 0) & (z < np.inf)]
            for u, v, z in _project(points, camera)
        ]
    u, v, depth = np.hstack(seen)
    return Measurements(shape, u, v, depth.astype(np.float32))


def _project(points: np.ndarray, camera: Camera) -> Iterator[tuple[np.ndarray, ...]]:
    for start in range(0, len(points), CHUNK):
        part, pose = points[start : start + CHUNK], camera.from_world
        yield camera.project(part if pose is None else transform_points(part, pose))


def fit_pinhole(points: np.ndarray) -> Camera | None:
    """Fits the pinhole camera that produced an organised (H, W, 3) cloud. None if none fits."""
    step = 1 + min(points.shape[:2]) // 100
    rows, columns = (step * index for index in np.nonzero(points[::step, ::step, 2] > 0))
    x, y, z = points[rows, columns].astype(float).T
    keep, matrix = np.isfinite(x + y + z), np.eye(3)
    for axis, (along, pixel) in enumerate(((x[keep], columns[keep]), (y[keep], rows[keep]))):
        design = np.c_[along / z[keep], np.ones(len(pixel))]
        (focal, centre), squares, *_ = np.linalg.lstsq(design, pixel)
        if not (squares.size and focal > 0 and squares[0] < len(pixel) * PINHOLE_ERROR**2):
            return None
        matrix[axis, [axis, 2]] = focal, centre
    return Camera(matrix, points.shape[:2])
