"""Point clouds as PLY files."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ardepth.io.cameras import CHUNK, Camera, transform_points
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import Unusable, check_size, reading

GRAZING_ANGLE = np.radians(3)
LARGEST_STEP = 0.05  # of depth between neighbours, however few pixels the image has
FLOAT32_REACH = 1e4  # beyond it, float32 cannot tell millimetres apart


def read_cloud(path: str | Path) -> np.ndarray:
    """The (N, 3) vertices of a text or binary PLY file, in its own precision."""
    from plyfile import PlyData

    with reading(path, "a PLY file") as path:
        with path.open("rb") as file:
            header = PlyData._parse_header(file)  # `read` allocates whatever the header claims
        for element in header:
            check_size((element.count,))
        if "vertex" not in header or not all(axis in header["vertex"] for axis in "xyz"):
            raise Unusable("has no vertices with x, y and z")
        if not header["vertex"].count:
            raise Unusable("holds no points")
        vertices = PlyData.read(str(path))["vertex"]
        return np.stack([vertices[axis] for axis in "xyz"]).T


def write_cloud(
    path: str | Path, depth: ArrayLike, camera: Camera, rgb: np.ndarray | None = None
) -> int:
    """Writes a depth map's surfaces as a binary PLY, atomically, and returns how many points.

    They are in the world's frame if the camera has a pose, and else in the camera's.
    """
    from plyfile import PlyData, PlyElement

    depth = np.asarray(depth, np.float32)
    if rgb is not None and (rgb.shape != (*depth.shape, 3) or rgb.dtype != np.uint8):
        raise ValueError(f"rgb must be {(*depth.shape, 3)} uint8, not {rgb.shape} {rgb.dtype}")
    camera = camera.resized(depth.shape)
    keep = on_surface(depth, camera.matrix[0, 0])
    to_world = None if camera.from_world is None else np.linalg.inv(camera.from_world)
    far = to_world is not None and np.abs(to_world).max() > FLOAT32_REACH
    colours = () if rgb is None else ("red", "green", "blue")
    layout = [(axis, "f8" if far else "f4") for axis in "xyz"] + [(name, "u1") for name in colours]
    vertices = free = np.empty(np.count_nonzero(keep), layout)
    step = 1 + CHUNK // depth.shape[1]
    for top in range(0, len(depth), step):
        band = np.s_[top : top + step]
        points = camera.back_project(depth[band], keep[band], top)
        columns = [*(points if to_world is None else transform_points(points, to_world)).T]
        if rgb is not None:
            columns += [*rgb[band].reshape(-1, 3).compress(keep[band].ravel(), 0).T]
        for (name, _), column in zip(layout, columns, strict=True):
            free[name][: len(points)] = column
        free = free[len(points) :]
    with atomic_write(path) as temporary:
        PlyData([PlyElement.describe(vertices, "vertex")]).write(str(temporary))
    return len(vertices)


def on_surface(depth: np.ndarray, focal: float) -> np.ndarray:
    """The pixels that have a depth and do not fly between two surfaces.

    Both ends of a step go, if it is steeper than a surface seen at `GRAZING_ANGLE` would be.
    """
    ratio = np.float32(1 + min(LARGEST_STEP, 1 / (focal * np.tan(GRAZING_ANGLE))))
    keep = (depth > 0) & (depth < np.inf)
    depth = np.where(keep, depth, np.float32("nan"))  # a hole is not a step
    limit = ratio * depth
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        gentle = ~((depth[a] > limit[b]) | (depth[b] > limit[a]))
        keep[a] &= gentle
        keep[b] &= gentle
    return keep
