"""LiDAR scans and point clouds as measurements."""

import math
from pathlib import Path

import numpy as np

from ardepth.io.arrays import ARRAY_SUFFIXES, read_array, split_key
from ardepth.io.clouds import read_cloud
from ardepth.runtime.files import Unusable, check_size, reading

SCAN_SUFFIXES = (".bin", ".ply")
HIDDEN_RATIO = 1.2  # how much farther than the points around it a hidden point is


def read_scan(path: str | Path) -> np.ndarray:
    """(N, 3) points from a KITTI .bin, a PLY file, or the first three columns of an array."""
    path, key = split_key(path)
    suffix = path.suffix.lower()
    if suffix == ".ply":
        return read_cloud(path)
    with reading(path, "a scan"):
        if suffix in ARRAY_SUFFIXES:
            points = read_array(path, key, "points|xyz|scan")
            if points.ndim != 2 or not (len(points) and 3 <= points.shape[1] <= 9):
                raise Unusable(f"holds an array of shape {points.shape}, not rows of x, y and z")
            return points[:, :3]
        if suffix != ".bin":
            raise Unusable("a scan must be a KITTI .bin, a .ply, or an array of x, y and z")
        count, rest = divmod(path.stat().st_size, 16)
        if rest:
            raise Unusable("is cut short or not a KITTI scan, which has four float32 a point")
        check_size((count,))
        return np.fromfile(path, "<f4").reshape(-1, 4)[:, :3]


def hidden_points(sparse: np.ndarray) -> np.ndarray:
    """The projected points that show through gaps in a nearer surface.

    Those have much nearer points close by in all four diagonal directions. A point on a slanted
    surface or beside an edge has them on one side only.
    """
    from scipy.ndimage import minimum_filter

    height, width = sparse.shape
    spacing = math.sqrt(sparse.size / (np.count_nonzero(sparse) or 1))
    radius: int = min(math.ceil(1.5 * spacing), 1 + max(height, width) // 50)
    padded = np.pad(np.where(sparse > 0, sparse, np.inf), radius, constant_values=np.inf)
    nearest = minimum_filter(padded, 2 * radius + 1)
    hidden = sparse > 0
    for row in (0, 2 * radius):
        for column in (0, 2 * radius):
            hidden &= sparse / HIDDEN_RATIO > nearest[row : row + height, column : column + width]
    return hidden
