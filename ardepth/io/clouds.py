"""Point clouds as PLY files."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ardepth.io.cameras import CHUNK
from ardepth.problem.camera import Camera, transform_points
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import Unusable, check_size, reading

GRAZING_ANGLE = np.radians(3)
LARGEST_STEP = 0.05  # of depth between neighbours, however few pixels the image has
FLOAT32_REACH = 1e4  # beyond it, float32 cannot tell millimetres apart
_BYTES = {b"char": 1, b"int8": 1, b"short": 2, b"int16": 2, b"double": 8, b"float64": 8}


def read_cloud(path: str | Path) -> np.ndarray:
    """The (N, 3) vertices of a text or binary PLY file, in its own precision."""
    from trimesh.exchange.ply import load_ply

    with reading(path, "a PLY file") as path, path.open("rb") as file:
        start = file.read(2**16)
        header = start[: start.index(b"\n", start.index(b"end_header")) + 1]
        vertex = re.search(rb"element vertex +(\d+).*?\n(?=element|end_header)", header, re.S)
        types = dict(
            p[::-1] for p in re.findall(rb"property (\w+) (\w+)", vertex[0] if vertex else b"")
        )
        if not (vertex and {b"x", b"y", b"z"} <= set(types)):
            raise Unusable("has no vertices with x, y and z")
        check_size((count := int(vertex[1]),))
        if not count:
            raise Unusable("holds no points")
        length = -1
        if b"format binary" in header and b"\nelement" not in header[: vertex.start()]:
            # The faces are left off: trimesh refuses a mix of triangles and other polygons.
            length = count * sum(_BYTES.get(kind.lstrip(b"u"), 4) for kind in types.values())
        file.seek(len(header))
        header = header if length < 0 else header[: vertex.end()] + b"end_header\n"
        header = re.sub(rb"(?m)^(comment|obj_info).*\n", b"", header)  # in any encoding
        fields = load_ply(
            BytesIO(header + file.read(length)), fix_texture=False, skip_materials=True
        )
        return fields["vertices"].reshape(count, 3)


def write_cloud(
    path: str | Path, depth: ArrayLike, camera: Camera, rgb: np.ndarray | None = None
) -> int:
    """Writes a depth map's surfaces as a binary PLY, atomically, and returns how many points.

    They are in the world's frame if the camera has a pose, and else in the camera's.
    """
    depth = np.asarray(depth, np.float32)
    if rgb is not None and (rgb.shape != (*depth.shape, 3) or rgb.dtype != np.uint8):
        raise ValueError(f"rgb must be {(*depth.shape, 3)} uint8, not {rgb.shape} {rgb.dtype}")
    camera = camera.resized(depth.shape)
    keep = on_surface(depth, camera.matrix[0, 0])
    to_world = None if camera.from_world is None else np.linalg.inv(camera.from_world)
    far = to_world is not None and np.abs(to_world).max() > FLOAT32_REACH
    colours = () if rgb is None else ("red", "green", "blue")
    types = dict.fromkeys("xyz", "double" if far else "float") | dict.fromkeys(colours, "uchar")
    layout = [(name, {"double": "<f8", "float": "<f4"}.get(types[name], "u1")) for name in types]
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
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
    header += "".join(f"property {kind} {name}\n" for name, kind in types.items()) + "end_header\n"
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.writelines([header.encode(), vertices.view(np.uint8).data])  # trimesh has no doubles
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
