"""Errors of a depth map against the truth. In both, 0 means no depth."""

import numpy as np
from numpy.typing import ArrayLike


def absrel(depth: ArrayLike, truth: np.ndarray, scored: np.ndarray) -> float:
    """Mean |depth − truth| / truth over `scored`. A pixel left without depth counts as 1."""
    return float(np.mean(np.abs(np.asarray(depth)[scored] / truth[scored] - 1)))


def mae(depth: ArrayLike, truth: np.ndarray, scored: np.ndarray) -> float:
    """Mean |depth − truth| over `scored`, in the truth's units."""
    return float(np.mean(np.abs(np.asarray(depth)[scored] - truth[scored])))


def benchmark_errors(depth: ArrayLike, truth: np.ndarray, scored: np.ndarray) -> dict[str, float]:
    """RMSE in metres, iRMSE and iMAE in 1/km, and δ1: the share within a factor of 1.25.

    A pixel without depth has a depth of 0 and an inverse depth of 0, so each is off by 100%.
    """
    ours, true = np.asarray(depth)[scored].astype(float), truth[scored].astype(float)
    inverse = 1000 * (np.divide(1, ours, out=np.zeros_like(ours), where=ours > 0) - 1 / true)
    return {
        "rmse": float(np.sqrt(np.mean((ours - true) ** 2))),
        "irmse": float(np.sqrt(np.mean(inverse**2))),
        "imae": float(np.mean(np.abs(inverse))),
        "delta1": float(np.mean((ours < 1.25 * true) & (true < 1.25 * ours))),
    }


def fill_gaps(depth: np.ndarray) -> np.ndarray:
    """KITTI's rule: a gap in a row takes the nearer of its two ends, or the only one.

    Empty rows at the top and the bottom copy the first and the last row with depth.
    """
    ends, columns = [], np.arange(depth.shape[1])
    for order in (slice(None), slice(None, None, -1)):
        last = np.maximum.accumulate(np.where(depth[:, order] > 0, columns, 0), axis=1)
        ends.append(np.take_along_axis(depth[:, order], last, 1)[:, order])
    filled = np.where(np.minimum(*ends) > 0, np.minimum(*ends), np.maximum(*ends))
    rows = np.flatnonzero(filled[:, 0])
    return filled[np.arange(len(depth)).clip(rows[0], rows[-1])] if rows.size else depth


def normals(depth: ArrayLike, intrinsics: np.ndarray) -> np.ndarray:
    """(3, H, W) unit normals that face the camera, from central differences of the 3-D points.

    They are NaN on the outer ring, and where the pixel or one of its four neighbours has no depth.
    """
    z = np.asarray(depth, np.float32)
    z = np.pad(np.where(z > 0, z, np.nan), 1, constant_values=np.nan)
    (fx, _, cx), (_, fy, cy) = intrinsics[:2].astype(np.float32)
    west, east, north, south = z[1:-1, :-2], z[1:-1, 2:], z[:-2, 1:-1], z[2:, 1:-1]
    # The cross product of the two differences, over the positive (east + west)(south + north).
    nx, ny = fx * (east - west) / (east + west), fy * (south - north) / (south + north)
    rows, columns = (np.arange(n, dtype=np.float32) for n in nx.shape)
    nz = 0 * z[1:-1, 1:-1] - 1 - nx * ((columns - cx) / fx) - ny * ((rows - cy) / fy)[:, None]
    return np.stack([nx, ny, nz]) / np.sqrt(nx * nx + ny * ny + nz * nz)


def normal_angles(
    depth: ArrayLike, truth: np.ndarray, scored: np.ndarray, intrinsics: np.ndarray
) -> np.ndarray:
    """Degrees between the two maps' normals, at the `scored` pixels where both have one."""
    return angles_between(normals(depth, intrinsics), normals(truth, intrinsics), scored)


def angles_between(first: np.ndarray, second: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """`normal_angles` from two maps of `normals`."""
    difference = first - second
    chord = np.sqrt(np.einsum("chw,chw->hw", difference, difference)[scored])
    return np.degrees(2 * np.arcsin(np.minimum(chord[np.isfinite(chord)] / 2, 1)))


def nmed(depth: ArrayLike, truth: np.ndarray, scored: np.ndarray, intrinsics: np.ndarray) -> float:
    """The median of `normal_angles`; NaN if there is none."""
    angles = normal_angles(depth, truth, scored, intrinsics)
    return float(np.median(angles)) if angles.size else np.nan
