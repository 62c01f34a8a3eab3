"""Reads LiDAR scans and point clouds, and finds the points that a camera cannot see."""

import math
from pathlib import Path

import numpy as np

from ardepth.io.arrays import ARRAY_SUFFIXES, read_array, split_key
from ardepth.io.clouds import read_cloud
from ardepth.io.pcd import read_pcd
from ardepth.runtime.extras import require
from ardepth.runtime.files import Unusable, check_size, reading

SCAN_SUFFIXES = (".bin", ".ply", ".pcd", ".las", ".laz")
NOISE_CLASSES = (7, 18)  # LAS's low and high noise
HIDDEN_RATIO = 1.2  # a point is hidden if it is this many times as far as the points around it


def read_scan(path: str | Path) -> np.ndarray:
    """Reads (N, 3) points from a KITTI or nuScenes .bin, a PLY, PCD, LAS or LAZ, or an array."""
    path, key = split_key(path)
    suffix = path.suffix.lower()
    if suffix == ".ply":
        return read_cloud(path)
    if suffix == ".pcd":
        return read_pcd(path).points.reshape(-1, 3)
    with reading(path, "a scan"):
        if suffix in (".las", ".laz"):
            return _read_las(path)
        if suffix in ARRAY_SUFFIXES:
            points = read_array(path, key, "points|xyz|scan")
            if points.ndim != 2 or not (len(points) and 3 <= points.shape[1] <= 9):
                raise Unusable(f"holds an array of shape {points.shape}, not rows of x, y and z")
            return points[:, :3]
        if suffix != ".bin":
            raise Unusable(f"a scan must be {', '.join(SCAN_SUFFIXES)} or an array of x, y and z")
        size = path.stat().st_size
        check_size((size // 16,))
        floats = np.fromfile(path, "<f4")
        width = _floats_a_point(floats)
        if width not in (4, 5) or size % (4 * width):
            raise Unusable(
                "is cut short, or has neither KITTI's four float32 a point nor nuScenes' five: "
                "save its x, y and z as an (N, 3) .npy"
            )
        return floats.reshape(-1, width)[:, :3]


def _read_las(path: Path) -> np.ndarray:
    """Reads the points in float64, without those that are marked as withheld or as noise."""
    with require("laspy", "scans").open(path) as file:
        check_size((count := file.header.point_count,))
        points, read, kept = np.empty((count, 3)), 0, 0
        for part in file.chunk_iterator(10**6):
            keep = ~(np.isin(part.classification, NOISE_CLASSES) | np.asarray(part.withheld, bool))
            end = kept + int(np.count_nonzero(keep))
            for axis, values in enumerate((part.x, part.y, part.z)):
                points[kept:end, axis] = np.asarray(values)[keep]
            read, kept = read + len(part), end
    if read < count:
        raise Unusable(f"is cut short: it holds {read} of its {count} points")
    if not kept:
        raise Unusable("holds no points")
    return points[:kept]


def _floats_a_point(floats: np.ndarray) -> int | None:
    """How many floats make one point in a file with no header, or None if that is unclear.

    Laid out in rows of the right width, each column holds one quantity. At a wrong width, each
    holds the same mix of them all. So the right width is the one whose columns differ most, which
    is measured on the ranks of the values and of their magnitudes.
    """
    index = np.arange(0, floats.size, 13 * (floats.size // 50_000) + 1)
    if len(index) < floats.size:  # a step that shares a factor with a width would miss columns
        index += np.random.default_rng(0).integers(index[1], size=len(index))
    index = index[index < floats.size]
    index = index[np.isfinite(floats[index])]
    sample = floats[index]
    if not sample.size or np.mean(np.abs(sample) > 1e15) > 0.1:  # halves of doubles, or integers
        return None
    ranks = [np.searchsorted(np.sort(a), a) / len(a) for a in (sample, np.abs(sample))]
    explained = {}
    for width in (4, 5, 3, *range(6, 13)):
        counts = np.bincount(index % width).clip(1)
        between = sum(np.sum(np.bincount(index % width, r - r.mean()) ** 2 / counts) for r in ranks)
        explained[width] = between / len(index) / (sum(map(np.var, ranks)) or 1)
    best, chance = max(explained.values()), 24 / len(index)
    if best < 0.02 - chance:
        return None
    # A multiple of the period explains as much, or a little more where beams take turns.
    return next(width for width, share in explained.items() if share >= 0.75 * best - chance)


def hidden_points(sparse: np.ndarray) -> np.ndarray:
    """A mask of the projected points that show through gaps in a nearer surface.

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
