"""Point clouds as PLY files."""

import re
import warnings
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import ArrayLike

from ardepth.io.cameras import CHUNK
from ardepth.problem.camera import Camera, transform_points
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import Unusable, check_size, reading

GRAZING_ANGLE = np.radians(3)
LARGEST_STEP = 0.05  # of depth between neighbours, however few pixels the image has
FLOAT32_REACH = 1e4  # beyond it, float32 cannot tell millimetres apart
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}  # names such as float32 are NumPy's too


def read_cloud(path: str | Path) -> np.ndarray:
    """The (N, 3) vertices of a text or binary PLY file, at no loss of precision."""
    with reading(path, "a PLY file") as path, path.open("rb") as file:
        start = file.read(2**16)
        file.seek(end := start.index(b"\n", start.index(b"end_header")) + 1)
        header = re.sub(r"(?m)^(comment|obj_info).*\n", "", start[:end].decode("latin-1"))
        vertex = re.search(r"element vertex +(\d+).*?\n(?=element|end_header)", header, re.S)
        properties = re.findall(r"property +(\w+) +(\S+)", vertex[0] if vertex else "")
        names = [name for _, name in properties]
        if not (vertex and {*"xyz"} <= set(names)):
            raise Unusable("has no vertices with x, y and z")
        check_size((count := int(vertex[1]),))
        if not count:
            raise Unusable("holds no points")
        if "\nelement" in header[: vertex.start()] or "property list" in vertex[0]:
            from trimesh.exchange.ply import load_ply  # the vertices are not one table at the start

            stream = BytesIO(header.encode("latin-1") + file.read())
            points = load_ply(stream, fix_texture=False, skip_materials=True)["vertices"]
        elif "format ascii" in header:
            points = read_columns(file, count, [names.index(axis) for axis in "xyz"])
        else:
            order: Any = ">" if "big_endian" in header else "<"
            types = (np.dtype(_TYPES.get(kind, kind)).newbyteorder(order) for kind, _ in properties)
            points = coordinates(np.fromfile(file, [*zip(names, types, strict=True)], count))
        return points.reshape(count, 3)


def read_columns(file: IO[bytes], count: int, columns: list[int]) -> np.ndarray:
    """These columns of the next `count` lines of text, in float64."""
    with warnings.catch_warnings(action="ignore"):  # of blank lines, and of no lines
        rows = np.loadtxt(file, usecols=columns, max_rows=count, ndmin=2)
    if len(rows) < count:
        raise Unusable(f"is cut short: it holds {len(rows)} of its {count} points")
    return rows


def coordinates(records: np.ndarray) -> np.ndarray:
    """The fields x, y and z along a last axis, as floats; a view where they lie side by side."""
    wide = np.result_type(np.float32, *(records.dtype[axis] for axis in "xyz"))
    return structured_to_unstructured(records[["x", "y", "z"]], wide)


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
        if camera.lens:  # which has no ray for the corners of a wide image
            has_ray = np.isfinite(points[:, 0])
            points, keep[band][keep[band].copy()] = points[has_ray], has_ray
        columns = [*(points if to_world is None else transform_points(points, to_world)).T]
        if rgb is not None:
            columns += [*rgb[band].reshape(-1, 3).compress(keep[band].ravel(), 0).T]
        for (name, _), column in zip(layout, columns, strict=True):
            free[name][: len(points)] = column
        free = free[len(points) :]
    vertices = vertices[: len(vertices) - len(free)]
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
