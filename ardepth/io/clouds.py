"""Point clouds as PLY files."""

import re
import warnings
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import ArrayLike

from ardepth.clouds.surface import Cloud, Surface
from ardepth.problem.camera import Camera
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import Unusable, check_size, reading

FLOAT32_REACH = 1e4  # beyond this coordinate, float32 cannot tell millimetres apart
_CHUNK = 2**15  # points written at a time, so that they stay in the cache
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}  # names such as float32 are NumPy's too


def read_cloud(path: str | Path) -> np.ndarray:
    """Reads the (N, 3) vertices of a text or binary PLY file, at their full precision."""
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
    """Reads the given columns of the next `count` lines of text, in float64."""
    with warnings.catch_warnings(action="ignore"):  # of blank lines, and of no lines
        rows = np.loadtxt(file, usecols=columns, max_rows=count, ndmin=2)
    if len(rows) < count:
        raise Unusable(f"is cut short: it holds {len(rows)} of its {count} points")
    return rows


def coordinates(records: np.ndarray) -> np.ndarray:
    """Stacks the fields x, y and z along a last axis as floats, without a copy if possible."""
    wide = np.result_type(np.float32, *(records.dtype[axis] for axis in "xyz"))
    return structured_to_unstructured(records[["x", "y", "z"]], wide)


def write_cloud(
    path: str | Path,
    depth: ArrayLike,
    camera: Camera,
    rgb: np.ndarray | None = None,
    sigma: ArrayLike | None = None,
    sparse: ArrayLike | None = None,
) -> int:
    """Writes a depth map as a binary PLY file, atomically, and returns the number of points.

    The points are in the world's frame if the camera has a pose, and otherwise in the camera's.
    Given the `sigma` of `ardepth.uncertainty` and the measurements `sparse`, it leaves out the
    pixels that are too uncertain.
    """
    return write_ply(path, Surface.of(depth, camera, rgb, sigma, sparse).cloud())


def write_ply(path: str | Path, cloud: Cloud) -> int:
    """Writes a binary PLY file atomically, and returns how many points it has."""
    far = max(cloud.points.max(initial=0), -cloud.points.min(initial=0)) > FLOAT32_REACH
    types = dict.fromkeys("xyz", "double" if far else "float")
    types |= dict.fromkeys(("nx", "ny", "nz"), "float")
    types |= dict.fromkeys(() if cloud.colours is None else ("red", "green", "blue"), "uchar")
    layout = [(name, f"<{_TYPES[kind]}") for name, kind in types.items()]
    columns = [column for part in cloud if part is not None for column in part.T]
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(cloud.points)}\n"
    header += "".join(f"property {kind} {name}\n" for name, kind in types.items()) + "end_header\n"
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        file.write(header.encode())
        for start in range(0, len(cloud.points), _CHUNK):  # trimesh writes no doubles
            file.write(
                np.rec.fromarrays([c[start : start + _CHUNK] for c in columns], layout).tobytes()
            )
    return len(cloud.points)
