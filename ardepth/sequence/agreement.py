"""Measures how well two views agree under their poses, to decide whether they may share depth.

Each view's depth should predict the other's measurements as well as it predicts its own when those
are held out. With e the error across the two views and h the held-out one,

    excess² = e² − h²

is the error that poses, clocks and moving objects add. It is the noise of each lent measurement.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ardepth.default.constants import TUNED
from ardepth.default.view import SKETCH
from ardepth.sequence.witness import STRETCH, Witness, carry, log_depth_at, residuals

SAMPLE = 400  # measurements of each view that are tested
NEIGHBOURS = 8
ROUGH = 0.02  # an excess below this is normal for rough poses, and never breaks a link
OVERLAP = 0.1  # the least share of a view that the other must see
ALIKE = 0.3  # the least correlation of two photos that show one scene


class Link(NamedTuple):
    """A neighbouring view that agrees with this one, and how well."""

    other: Witness
    excess: float  # in log depth
    trust: float  # h² / e²: 1 if the poses add nothing to the error


def link(own: Witness, other: Witness) -> Link | None:
    """Links two views, or returns None if they share no surface or contradict each other."""
    # If `own` has too few measurements to know its error, the other's depth may check the photos.
    orders = [(own, other), (other, own)][: 1 + np.isinf(own.error)]
    if own.track != other.track or not any(_photos_agree(*order) for order in orders):
        return None
    known = [view.error for view in (own, other) if np.isfinite(view.error)]
    if not known:
        return Link(other, 0.0, 1.0)
    # `other` is held to `own`'s error if it has none, as when all of its depth is borrowed.
    errors = np.r_[_misses(own, other), _misses(other, own) if np.isfinite(own.error) else []]
    if not errors.size:
        return Link(other, 0.0, 1.0)
    expected = float(np.mean(known))
    # The mean of n errors is itself uncertain, by about 1/√n.
    found = _size(errors) / (1 + 1 / np.sqrt(errors.size))
    excess = float(np.sqrt(max(found**2 - expected**2, 0)))
    trust = 1 / (1 + (excess / expected) ** 2)
    contradicts = np.isfinite(other.error) and excess >= max(expected, ROUGH)
    return None if contradicts else Link(other, excess, trust)


def held_out_error(points: np.ndarray, calibrated: np.ndarray) -> float:
    """Estimates h, by predicting each measurement's residual from its neighbours' plane."""
    level = log_depth_at(calibrated, *points[:2])
    u, v, depth, level = np.vstack([points, level])[:, np.isfinite(level)]
    if len(u) <= NEIGHBOURS:
        return np.inf
    residual, tested = np.log(depth) - level, _sample(len(u))
    place = np.c_[u, v, level * STRETCH]
    tree = KDTree(place, balanced_tree=False)
    distance, nearest = tree.query(place[tested], range(2, NEIGHBOURS + 2))
    unit = 1 + distance[:, 1, None, None]
    terms = np.dstack([np.ones(nearest.shape), (place[nearest] - place[tested, None]) / unit])
    weighted = terms.mT / np.sum(terms**2, axis=2)[:, None] ** 2
    ridge = np.diag([1e-9, 0.05, 0.05, 0.05])
    plane = np.linalg.solve(weighted @ terms + ridge, weighted @ residual[nearest, None])
    # On a regular grid, a point that is held out lies farther from the rest than a pixel does.
    known = np.argwhere(calibrated[_PROBES] > 0)[::7] * SKETCH + SKETCH // 2
    pixels = np.c_[known[:, ::-1], np.log(calibrated[*known.T]) * STRETCH]
    closer = np.median(tree.query(pixels)[0]) / (1e-6 + np.median(distance[:, 0]))
    return max(_size(residual[tested] - plane[:, 0, 0]) * min(closer, 1) ** 0.5, 1e-4)


def _size(errors: np.ndarray) -> float:
    """The mean absolute error, without the largest few, which are occluded or moving points."""
    sizes = np.sort(np.abs(errors))
    kept = max(np.searchsorted(sizes, TUNED.gap), round(0.8 * len(sizes)))
    return float(np.mean(np.minimum(sizes[:kept], TUNED.gap)))


def _misses(source: Witness, target: Witness) -> np.ndarray:
    """The errors of `target`'s log depth at `source`'s measurements."""
    points = source.points[:, _sample(source.points.shape[1])]
    *there, in_view = carry(source.camera, target.camera, *points)
    errors = residuals(np.stack(there)[:, in_view], target.depth)
    return errors[np.isfinite(errors)]


def _photos_agree(own: Witness, other: Witness) -> bool:
    """Whether the views overlap, and the poses explain the photos about as well as no motion."""
    v, u = (SKETCH * a + SKETCH // 2 for a in np.nonzero(own.depth[_PROBES] > 0))
    *there, _, in_view = carry(own.camera, other.camera, u, v, own.depth[v, u])
    if np.count_nonzero(in_view) <= OVERLAP * len(u):
        return False
    if own.grey is None or other.grey is None:
        return True
    here = own.grey[v, u][in_view]
    moved = other.grey[np.intp(there[1] + 0.5), np.intp(there[0] + 0.5)][in_view]
    still = other.grey[v, u][in_view] if own.grey.shape == other.grey.shape else 0 * here
    left, unmoved = 1 - _correlation(here, moved), 1.01 - _correlation(here, still)
    if np.isinf(own.error) and np.isinf(other.error):  # the photos are all that can be checked
        return left <= min(1 - ALIKE, 1.2 * unmoved, max(0.8 * unmoved, ALIKE))
    return left <= min(1 - ALIKE, 1.2 * unmoved)


_PROBES = (slice(SKETCH // 2, None, SKETCH),) * 2  # one pixel a cell


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """The correlation of two photos' pixels. It is 1 for blank photos, which contradict nothing."""
    a, b = a - a.mean(), b - b.mean()
    noise = 4 * len(a)
    return float((a @ b + noise) / np.sqrt((a @ a + noise) * (b @ b + noise)))


def _sample(count: int) -> slice:
    return slice(None, None, 1 + count // SAMPLE)
