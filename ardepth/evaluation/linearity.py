"""How straight the relation of prior and depth is, in each coordinate (appendix A.4).

`relative` is always a prior as positive relative depth, as `relative_depth` gives it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import boxcox

from ardepth.api import fit_response
from ardepth.paper.curve import Curve
from ardepth.problem.prior import PriorKind
from ardepth.problem.status import Status
from ardepth.response.family import gain
from ardepth.response.fitted import Response

SAMPLE_SIZE = 6000
BIN_WIDTH = 0.05  # metres of predicted depth
BIN_SUPPORT = 30
_SETTLED = 1e-3  # a smaller relative step is within the fit's own tolerance


class MedianPath(NamedTuple):
    """Median predicted and measured depth in each bin of predicted depth with enough samples."""

    predicted: np.ndarray
    measured: np.ndarray


class Sweep(NamedTuple):
    """Held-out errors of the metric fit at each fixed λ."""

    lam: np.ndarray
    absrel: np.ndarray
    mae: np.ndarray
    feasible: np.ndarray  # False where the fit is `at_edge`, or failed; its errors are then NaN


def held_out_sample(scored: np.ndarray, size: int = SAMPLE_SIZE, *, seed: int = 0) -> np.ndarray:
    """Increasing flat indices of up to `size` pixels of the mask `scored`."""
    pixels = np.flatnonzero(scored)
    return np.sort(np.random.default_rng(seed).choice(pixels, min(size, pixels.size), False))


def relative_depth(response: Response, prior: ArrayLike) -> np.ndarray:
    """Values of the prior that `response` was fitted to, as relative depth that is typically 1."""
    if not isinstance(response.curve, Curve):
        raise ValueError("the diagnostics take the paper's response, as `fit_response` gives it")
    prior = np.asarray(prior, np.float64)
    log_prior = np.log(prior) if response.domain == "positive" else prior
    return np.exp((-log_prior if response.inverted else log_prior) - float(response.origin))


def pearson(relative: np.ndarray, depth: np.ndarray, lam: float) -> float:
    """The correlation of T_λ(relative) and T_λ(depth); NaN if either is constant."""
    if relative.size < 2 or np.ptp(relative) == 0 or np.ptp(depth) == 0:
        return np.nan
    # Scale changes T_λ only by an affine map, and far from 1 a large |λ| loses every digit.
    x, y = (boxcox(a.astype(np.float64) / a.mean(), lam) for a in (relative, depth))
    return float(np.corrcoef(x, y)[0, 1])


def median_path(
    predicted: np.ndarray,
    measured: np.ndarray,
    *,
    width: float = BIN_WIDTH,
    support: int = BIN_SUPPORT,
    merge: bool = False,
) -> MedianPath:
    """Local medians in bins of predicted depth that hold at least `support` of the samples.

    The paper drops the other bins, which loses the far part of a deep scene. With `merge` they
    join their neighbours instead. Samples whose predicted depth is 0 are always left out.
    """
    order = np.flatnonzero(predicted > 0)
    order = order[np.argsort(predicted[order])]
    predicted, measured = predicted[order], measured[order]
    _, starts, counts = np.unique(
        np.floor(predicted / width), return_index=True, return_counts=True
    )
    if merge and counts.size:
        kept = [0]
        for start in starts:
            if min(start - kept[-1], predicted.size - start) >= support:
                kept.append(int(start))
        starts, counts = np.array(kept), np.diff(kept, append=predicted.size)
    measured = measured[np.lexsort((measured, np.repeat(starts, counts)))]
    starts, counts = starts[counts >= support], counts[counts >= support]
    lower, upper = starts + (counts - 1) // 2, starts + counts // 2
    return MedianPath(*((a[lower] + a[upper]) / 2 for a in (predicted, measured)))


def trend_error(path: MedianPath) -> float:
    """The path's mean distance from identity, in centimetres; NaN if no bin is supported."""
    distance = np.abs(path.measured - path.predicted)
    return 100 * float(distance.mean()) if distance.size else np.nan


def gain_curve(response: Response, prior: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Depth at each value in `prior`, and the gain there in depth per unit of `relative_depth`.

    Both are NaN where the response gives no depth.
    """
    depth, scale = np.asarray(response(prior)), float(response.depth_scale)
    depth = np.where(depth > 0, depth, np.nan)
    relative = relative_depth(response, prior)
    return depth, scale * np.asarray(gain(relative, depth / scale, response.lam, response.alpha))


def at_edge(response: Response, calibrated: np.ndarray, measured: np.ndarray) -> bool:
    """Whether the best line at this λ would leave a pixel without depth, so the fit avoided it.

    Such a line takes the nearest pixel's depth below 0 (λ > 0), or the farthest one's past infinity
    (λ < 0). The test is whether an unconstrained Gauss–Newton step makes D^λ negative there.
    `calibrated` and `measured` are the depths at the measured pixels.
    """
    lam, known = float(response.lam), calibrated > 0
    depth, measured = calibrated[known].astype(np.float64), measured[known]
    if not isinstance(response.curve, Curve) or lam == 0 or depth.size < 2 or np.ptp(depth) == 0:
        return False
    # D^λ is a sum of its value at that extreme pixel and a rise. This is the first term's share.
    log_share = lam * (float(response.curve.pivot_y) - np.log(depth / float(response.depth_scale)))
    largest = log_share.max()  # the share can be too small even for float64
    jacobian = np.stack([np.exp(log_share - largest), -np.expm1(log_share)], axis=1)
    step = np.linalg.lstsq(jacobian * depth[:, None] / lam, measured - depth)[0]
    return bool(step[0] < -np.exp(largest) - _SETTLED)


def sweep_coordinates(
    prior: np.ndarray,
    sparse: np.ndarray,
    truth: np.ndarray,
    pixels: np.ndarray,
    lams: ArrayLike,
    *,
    prior_kind: PriorKind = "auto",
) -> Sweep:
    """Fits `sparse` at each of `lams` and scores against `truth` at the flat indices `pixels`."""
    lams, measured = np.asarray(lams, float), truth.ravel()[pixels]
    measured_at = np.flatnonzero((sparse > 0) & (sparse < np.inf))
    errors, feasible = np.zeros((lams.size, pixels.size)), np.zeros(lams.size, bool)
    for i, lam in enumerate(lams):
        try:
            response = fit_response(prior, sparse, lam=lam, prior_kind=prior_kind)
        except ValueError as error:
            if str(error) != Status.NOT_CONVERGED.explain():
                raise
            errors[i] = np.nan
            continue
        depth = np.asarray(response(prior)).ravel()  # on the whole map, so nothing new compiles
        errors[i] = np.abs(depth[pixels] - measured)
        feasible[i] = not at_edge(response, depth[measured_at], sparse.ravel()[measured_at])
    return Sweep(lams, np.mean(errors / measured, axis=1), errors.mean(axis=1), feasible)
