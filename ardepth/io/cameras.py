"""Pinhole cameras: points to pixels and back. The first pixel's centre is (0, 0)."""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

Shape = tuple[int, ...]  # (height, width)
CHUNK = 2**15  # points worked on at a time, so that they stay in the cache


@dataclasses.dataclass(frozen=True)
class Camera:
    """A camera that looks along +z, with x to the right and y down."""

    matrix: np.ndarray  # (3, 3) intrinsics K
    shape: Shape | None = None  # of the image that K describes, where the source says
    from_world: np.ndarray | None = None  # (4, 4), from a scan's or a model's frame
    undistort: Callable[[np.ndarray], np.ndarray] | None = None  # on (N, 2) values of K⁻¹·pixel

    def resized(self, shape: Shape) -> "Camera":
        """The same view at another size."""
        y, x = (new / old for new, old in zip(shape, self.shape or shape, strict=True))
        resize = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return dataclasses.replace(self, matrix=resize @ self.matrix, shape=shape)

    def back_project(self, depth: np.ndarray, keep: np.ndarray, top: int = 0) -> np.ndarray:
        """(N, 3) points in the camera's frame where `keep` holds, in a map's rows from `top` on."""
        fx, skew, cx, _, fy, cy = map(float, self.matrix[:2].flat)
        v, u = (np.arange(side, dtype=np.float32) for side in depth.shape)
        y = (v[:, None] + top - cy) / fy
        x, y = (np.broadcast_to(ray, depth.shape)[keep] for ray in ((u - cx) / fx, y))
        x -= skew / fx * y
        if self.undistort:
            x, y = self.undistort(np.stack([x, y], 1)).T
        z = depth[keep]
        return np.stack([x * z, y * z, z]).T


def transform_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(N, 3) points moved by a 3×4 or 4×4 matrix, in float64: survey coordinates are large."""
    with np.errstate(invalid="ignore"):  # scanners mark a missing return as NaN or infinity
        moved = matrix[:3, :3] @ points.T
        moved += matrix[:3, 3:]
    return moved.T


def project_points(points: ArrayLike, intrinsics: ArrayLike, shape: Shape) -> np.ndarray:
    """The depth map of (N, 3) points in the camera's frame: the nearest in each pixel, else 0."""
    (fx, skew, cx), (_, fy, cy), _ = np.asarray(intrinsics, float)
    points = np.asarray(points)
    chunks = (points[i : i + CHUNK].T for i in range(0, len(points), CHUNK))
    with np.errstate(all="ignore"):
        pixels = (((fx * x + skew * y) / z + cx, fy * y / z + cy, z) for x, y, z in chunks)
        return _nearest(pixels, shape)


def rasterise(u: np.ndarray, v: np.ndarray, depth: np.ndarray, shape: Shape) -> np.ndarray:
    """The depth map of values at columns `u` and rows `v`: the nearest in each pixel, else 0."""
    return _nearest([(u, v, depth)], shape)


def inside(u: np.ndarray, v: np.ndarray, shape: Shape) -> np.ndarray:
    """Which positions fall in an image."""
    return (u >= -0.5) & (u < shape[1] - 0.5) & (v >= -0.5) & (v < shape[0] - 0.5)


def _nearest(chunks: Iterable[tuple[np.ndarray, ...]], shape: Shape) -> np.ndarray:
    nearest = np.full(shape, np.inf, np.float32)
    for u, v, depth in chunks:
        keep = np.flatnonzero(inside(u, v, shape) & (depth > 0))
        columns, rows = (np.add(side[keep], 0.5, dtype=float).astype(np.intp) for side in (u, v))
        np.minimum.at(nearest.ravel(), rows * shape[1] + columns, depth[keep].astype(np.float32))
    nearest[nearest == np.inf] = 0
    return nearest
