"""Scans as a pinhole camera sees them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ardepth.problem.camera import Camera, Shape, transform_points
from ardepth.problem.measurements import Measurements, inside, rasterise

CHUNK = 2**15  # points worked on at a time, so that they stay in the cache


def project_points(points: ArrayLike, intrinsics: ArrayLike, shape: Shape) -> np.ndarray:
    """The depth map of (N, 3) points in the camera's frame: the nearest in each pixel, else 0."""
    with np.errstate(all="ignore"):
        return rasterise(_project(np.asarray(points), Camera(np.asarray(intrinsics))), shape)


def measure_scan(points: np.ndarray, camera: Camera, shape: Shape) -> Measurements:
    """Those of a scan's (N, 3) points that lie before the camera and in its image."""
    with np.errstate(all="ignore"):
        seen = [
            np.stack([u, v, z])[:, inside(u, v, shape) & (z > 0) & (z < np.inf)]
            for u, v, z in _project(points, camera)
        ]
    u, v, depth = np.hstack(seen)
    return Measurements(shape, u, v, depth.astype(np.float32))


def _project(points: np.ndarray, camera: Camera) -> Iterator[tuple[np.ndarray, ...]]:
    (fx, skew, cx), (_, fy, cy), _ = camera.matrix.astype(float)
    for start in range(0, len(points), CHUNK):
        part, pose = points[start : start + CHUNK], camera.from_world
        x, y, z = (part if pose is None else transform_points(part, pose)).T
        yield (fx * x + skew * y) / z + cx, fy * y / z + cy, z
