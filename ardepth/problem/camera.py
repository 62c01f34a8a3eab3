"""The camera model, from points to pixels and back. The first pixel's centre is (0, 0)."""

import dataclasses

import numpy as np

from ardepth.problem.lens import Lens

Shape = tuple[int, ...]  # (height, width)


@dataclasses.dataclass(frozen=True)
class Camera:
    """A camera that looks along +z, with x to the right and y down."""

    matrix: np.ndarray  # (3, 3) intrinsics K
    shape: Shape | None = None  # the size of the image that K describes, if it is known
    from_world: np.ndarray | None = None  # (4, 4) motion from a scan or world to the camera
    lens: Lens | None = None  # None if the image is not distorted
    spherical: bool = False  # K⁻¹·pixel is longitude and latitude, and depth is along the ray

    def resized(self, shape: Shape) -> Camera:
        """The same view at another size."""
        y, x = (new / old for new, old in zip(shape, self.shape or shape, strict=True))
        resize = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return dataclasses.replace(self, matrix=resize @ self.matrix, shape=shape)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        """u, v and depth of (N, 3) points in the camera's frame. Those behind it have depth ≤ 0."""
        fx, skew, cx, _, fy, cy = map(float, self.matrix[:2].flat)
        x, y, z = points.T
        with np.errstate(all="ignore"):
            if self.spherical:
                z = self.depth_of(points)
                x, y = np.arctan2(x, points[:, 2]), np.arcsin(y / z)
            elif self.lens:
                x, y = self.lens.distort(x / z, y / z)
            else:
                return (fx * x + skew * y) / z + cx, fy * y / z + cy, z
            return fx * x + skew * y + cx, fy * y + cy, z

    def back_project(self, depth: np.ndarray, keep: np.ndarray, top: int = 0) -> np.ndarray:
        """The (N, 3) points, in the camera's frame, of the pixels in the mask `keep`.

        `depth` may be a band of the image that starts at row `top`.
        """
        v, u = (np.arange(side, dtype=np.float32) for side in depth.shape)
        u, v = (np.broadcast_to(place, depth.shape)[keep] for place in (u, v[:, None] + top))
        return self.lift(u, v, depth[keep])

    def depth_of(self, points: np.ndarray) -> np.ndarray:
        """The depth of (N, 3) points in the camera's frame."""
        return np.linalg.norm(points, axis=1) if self.spherical else points[:, 2]

    def lift(self, u: np.ndarray, v: np.ndarray, z: np.ndarray) -> np.ndarray:
        """The inverse of `project`."""
        fx, skew, cx, _, fy, cy = map(float, self.matrix[:2].flat)
        y = (np.asarray(v, np.float32) - cy) / fy
        x = (np.asarray(u, np.float32) - cx) / fx - skew / fx * y
        if self.spherical:
            return (z * np.stack([np.sin(x) * np.cos(y), np.sin(y), np.cos(x) * np.cos(y)])).T
        if self.lens:
            x, y = self.lens.undistort(x, y)
        return np.stack([x * z, y * z, z]).T


def default_intrinsics(shape: Shape) -> np.ndarray:
    """A centred camera whose focal length is 0.8 of the longer side."""
    height, width = shape
    focal = 0.8 * max(shape)
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])


def transform_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(N, 3) points moved by a 3×4 or 4×4 matrix, in float64: survey coordinates are large."""
    with np.errstate(invalid="ignore"):  # scanners mark a missing return as NaN or infinity
        moved = matrix[:3, :3] @ points.T
        moved += matrix[:3, 3:]
    return moved.T
