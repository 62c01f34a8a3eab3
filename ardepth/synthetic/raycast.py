"""A small ray caster for generated scenes. In the world, as in the image, y points down."""

from collections.abc import Callable, Sequence

import numpy as np

Vector = Sequence[float]
# Maps (3, ...) ray directions and their origin to the multiple of each that hits; inf for a miss.
Shape = Callable[[np.ndarray, np.ndarray], np.ndarray]


def plane(normal: Vector, distance: float) -> Shape:
    """The points p with normal · p = distance."""
    return lambda rays, eye: _ahead(float(distance - np.dot(normal, eye)) / _dot(normal, rays))


def box(centre: Vector, size: Vector, yaw: float = 0.0) -> Shape:
    """A box turned by `yaw` radians about the vertical."""
    axes = rotation(yaw, 0)

    def hit(rays: np.ndarray, eye: np.ndarray) -> np.ndarray:
        enter, leave = (np.array(end, np.float32) for end in (-np.inf, np.inf))
        for axis, side in zip(axes, size, strict=True):
            speed, offset = _dot(axis, rays), float(np.dot(axis, centre - eye))
            first, second = (offset - side / 2) / speed, (offset + side / 2) / speed
            enter = np.maximum(enter, np.minimum(first, second))
            leave = np.minimum(leave, np.maximum(first, second))
        return _ahead(np.where(enter < leave, enter, np.inf))

    return hit


def ellipsoid(centre: Vector, radii: Vector) -> Shape:
    """An ellipsoid along the axes; an infinite radius makes it a cylinder."""
    scale = 1 / np.square(radii)

    def hit(rays: np.ndarray, eye: np.ndarray) -> np.ndarray:
        a, b = _dot(scale, rays * rays), _dot(scale * (centre - eye), rays)
        c = float(np.dot(scale, np.square(centre - eye))) - 1
        return _ahead((b - np.sqrt(b * b - a * c)) / a)

    return hit


def pole(x: float, z: float, radius: float, top: float) -> Shape:
    """A vertical cylinder that ends at y = `top`."""
    cylinder = ellipsoid((x, 0, z), (radius, np.inf, radius))

    def hit(rays: np.ndarray, eye: np.ndarray) -> np.ndarray:
        distance = cylinder(rays, eye)
        return np.where(distance * rays[1] > float(top - eye[1]), distance, np.inf)

    return hit


def rotation(yaw: float, pitch: float) -> np.ndarray:
    """Camera to world, for a camera turned right by `yaw` and down by `pitch`."""
    (cy, cp), (sy, sp) = np.cos([yaw, pitch]), np.sin([yaw, pitch])
    turn = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    return turn @ np.array([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])


def pixel_rays(size: tuple[int, int], intrinsics: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """The (3, H, W) step through the world that adds 1 to each pixel's depth."""
    rows, columns = np.indices(size, np.float32)
    return np.stack([_dot(r, (columns, rows, 1)) for r in pose[:3, :3] @ np.linalg.inv(intrinsics)])


def cast(
    shapes: Sequence[Shape], size: tuple[int, int], intrinsics: np.ndarray, pose: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's depth and the index of its shape; 0 and len(shapes) where nothing is hit.

    `pose` is camera to world: 4×4, or a rotation for a camera at the origin.
    """
    rays, eye = pixel_rays(size, intrinsics, pose), pose[:3, 3] if len(pose) > 3 else np.zeros(3)
    depth, labels = np.full(size, np.inf, np.float32), np.full(size, len(shapes), np.uint8)
    with np.errstate(divide="ignore", invalid="ignore"):
        for label, shape in enumerate(shapes):
            distance = shape(rays, eye)
            labels[distance < depth] = label
            np.minimum(depth, distance, out=depth)
    return np.where(np.isfinite(depth), depth, 0), labels


def _dot(vector: Vector | np.ndarray, rays: np.ndarray | tuple) -> np.ndarray:
    return float(vector[0]) * rays[0] + float(vector[1]) * rays[1] + float(vector[2]) * rays[2]


def _ahead(distance: np.ndarray) -> np.ndarray:
    return np.where(distance > 0, distance, np.inf)
