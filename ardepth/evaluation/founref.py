"""FounRef (Halperin and Mühlisch, arXiv:2609.29224), reconstructed from a third party's notes.

log depth = calibration(log prior) + b(x, y, calibrated log depth). The correction b lives on a
bilateral grid, and minimises Σᵢ (b(xᵢ) − rᵢ)² + λ·bᵀLb. No code is public, and the notes leave λ,
the grid's depth step and the damping open: we tuned those in its favour.
"""

import itertools

import numpy as np
from scipy import ndimage
from scipy import sparse as sp
from scipy.optimize import isotonic_regression, least_squares
from scipy.sparse.linalg import cg

from ardepth.evaluation.baselines import aligned_depth, usable_measurements
from ardepth.problem.prior import Prior

BINS = 24
HUBER = 0.1  # in log depth
MAX_LEVELS = 64  # of the grid in depth


def founref(
    prior: Prior,
    sparse: np.ndarray,
    *,
    cell: float = 16,
    depth_step: float = 0.4,
    smoothness: float = 0.1,
    across: float = 0.01,
    damping: float = 100.0,
    threshold: float = 0.2,
) -> np.ndarray:
    """Depth from a prior and (H, W) measurements, which are not returned exactly.

    Args:
        cell, depth_step: the grid's cells, in pixels and in log depth.
        smoothness: λ.
        across: the weight in L of an edge along depth.
        damping: shrinks each bin's mean residual, as if the bin had this many more zeros.
        threshold: a measurement this far from the first solution, in log depth, is left out of
            the second.
    """
    prior, measured_at, depths = usable_measurements(prior, sparse)
    predicted, target = prior.predicted(), np.log(depths)
    relative = prior.as_depth()
    if prior.kind == "disparity":  # FounRef expects a depth
        relative = np.maximum(aligned_depth(prior, sparse), 0.1 * depths.min())
    log_prior = np.log(np.where(predicted, relative, 1), dtype=np.float64).ravel()
    calibrated = _calibrate(log_prior, measured_at, target, damping)
    residual = target - calibrated[measured_at]

    low, high = np.quantile(calibrated[predicted.ravel()], [0, 1])
    low = max(low, np.median(target) - depth_step * MAX_LEVELS / 2)
    high = max(min(high, low + depth_step * MAX_LEVELS), low)
    level = (calibrated.clip(low, high) - low) / depth_step
    places = np.vstack([np.indices(sparse.shape).reshape(2, -1) / cell, level])
    shape = tuple(places.max(1).astype(int) + 2)
    splat, penalty = _splat(places[:, measured_at], shape), smoothness * _laplacian(shape, across)

    def solve(kept: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        system = (splat[kept].T @ splat[kept] + penalty).tocsr()
        jacobi = sp.diags_array(1 / system.diagonal())
        return cg(system, splat[kept].T @ residual[kept], start, rtol=1e-4, M=jacobi)[0]

    correction = solve(np.arange(measured_at.size), None)
    kept = np.flatnonzero(np.abs(splat @ correction - residual) <= threshold)
    if 0 < kept.size < measured_at.size:
        correction = solve(kept, correction)
    log_depth = calibrated + ndimage.map_coordinates(correction.reshape(shape), places, order=1)
    return np.exp(log_depth.clip(-80, 80), dtype=np.float32).reshape(sparse.shape) * predicted


def _calibrate(x: np.ndarray, measured_at: np.ndarray, y: np.ndarray, damping: float) -> np.ndarray:
    """A robust line from log prior to log depth, bent by the mean residual in each of BINS."""
    x = x - x[measured_at].mean()
    slope, offset = least_squares(
        lambda line: line[0] * x[measured_at] + line[1] - y,
        [0, y.mean()],
        loss="huber",
        f_scale=HUBER,
    ).x
    line = slope * x + offset
    fitted = line[measured_at]
    bins = np.digitize(fitted, np.quantile(fitted, np.arange(1, BINS) / BINS))
    _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
    centres = np.bincount(bins, fitted) / counts
    shifts = np.bincount(bins, y - fitted) / (counts + damping)
    monotone = isotonic_regression(centres + shifts, weights=counts).x
    return line + np.interp(line, centres, monotone - centres)


def _splat(places: np.ndarray, shape: tuple[int, ...]) -> sp.csr_array:
    """Trilinear interpolation from the grid's vertices to (3, n) `places`, as a matrix."""
    corners = places.astype(int) + np.array(list(itertools.product((0, 1), repeat=3)))[..., None]
    weights = np.prod(1 - np.abs(places - corners), axis=1)
    vertices = np.ravel_multi_index(tuple(corners.swapaxes(0, 1)), shape)
    rows = np.broadcast_to(np.arange(places.shape[1]), vertices.shape)
    size = places.shape[1], int(np.prod(shape))
    return sp.csr_array((weights.ravel(), (rows.ravel(), vertices.ravel())), size)


def _laplacian(shape: tuple[int, ...], across: float) -> sp.csr_array:
    steps = [sp.eye_array(n - 1, n, k=1) - sp.eye_array(n - 1, n) for n in shape]
    rows, columns, levels = (step.T @ step for step in steps)
    return sp.kronsum(sp.kronsum(across * levels, columns), rows, "csr")
