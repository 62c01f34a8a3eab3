"""Point clouds as PLY files."""

from pathlib import Path

import numpy as np

from ardepth.io.checks import Unusable, check_size, reading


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
