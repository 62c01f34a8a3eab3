"""How well two views agree under their poses, which decides what they may lend each other.

Each view's depth should predict the other's measurements as well as it predicts its own when those
are held out. With e the error across the two views and h the held-out one,

    excess² = e² − h²

is what the poses, the clocks and things that move have added. It is the noise of whatever is lent.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ardepth.default.constants import TUNED
from ardepth.default.view import SKETCH
from ardepth.sequence.witness import Witness, carry, log_depth_at, typical

SAMPLE = 400  # measurements of each view that are tested
OVERLAP = 0.1  # the least share of a view that the other must see
ALIKE = 0.3  # the least correlation of two photos that show one scene


class Link(NamedTuple):
    """A view that agrees with another."""

    other: Witness
    excess: float  # in log depth
    trust: float  # h² / e²: 1 if the poses add nothing to the error


def link(own: Witness, other: Witness) -> Link | None:
    """None if the two share no surface, or if their poses add more error than their depths have."""
    if own.track != other.track or not _photos_agree(own, other):
        return None
    pairs = [(a, b) for a, b in ((own, other), (other, own)) if np.isfinite(b.error)]
    errors = [_misses(a, b) for a, b in pairs]
    count = sum(map(len, errors))
    if not count:
        return Link(other, 0.0, 1.0)
    expected = max(b.error for _, b in pairs)
    # A typical size of n errors is itself uncertain, by about 1/√n.
    found = typical(np.concatenate(errors)) / (1 + 2 / np.sqrt(count))
    excess = float(np.sqrt(max(found**2 - expected**2, 0)))
    return Link(other, excess, 1 / (1 + (excess / expected) ** 2)) if excess < expected else None


def held_out_error(points: np.ndarray, calibrated: np.ndarray) -> float:
    """h: how far each measurement's residual lies from those of its nearest neighbours."""
    level = log_depth_at(calibrated, *points[:2])
    u, v, depth, level = np.vstack([points, level])[:, np.isfinite(level)]
    if len(u) < 5:
        return np.inf
    residual = np.log(depth) - level
    place = np.c_[u, v, level * (SKETCH * TUNED.length / TUNED.depth_length)]
    tested = _sample(len(u))
    distance, nearest = KDTree(place, balanced_tree=False).query(place[tested], [2, 3, 4, 5])
    guess = np.average(residual[nearest], axis=1, weights=1 / (1 + distance**2))
    return max(typical(residual[tested] - guess), 1e-4)


def _misses(source: Witness, target: Witness) -> np.ndarray:
    """The errors of `target`'s log depth at `source`'s measurements."""
    points = source.points[:, _sample(source.points.shape[1])]
    u, v, depth, in_view = carry(source.camera, target.camera, *points)
    errors = np.log(depth[in_view]) - log_depth_at(target.depth, u[in_view], v[in_view])
    return errors[np.isfinite(errors)]


def _photos_agree(own: Witness, other: Witness) -> bool:
    """Whether the views overlap, and the motion explains the photos no worse than none would."""
    own, other = (own, other) if own.depth.any() else (other, own)
    v, u = (SKETCH * a + SKETCH // 2 for a in np.nonzero(own.depth[_PROBES] > 0))
    *there, _, in_view = carry(own.camera, other.camera, u, v, own.depth[v, u])
    if np.count_nonzero(in_view) <= OVERLAP * len(u):
        return False
    if own.grey is None or other.grey is None:
        return True
    here = own.grey[v, u][in_view]
    moved = other.grey[np.intp(there[1] + 0.5), np.intp(there[0] + 0.5)][in_view]
    still = other.grey[v, u][in_view] if own.grey.shape == other.grey.shape else 0 * here
    return _correlation(here, moved) >= max(ALIKE, _correlation(here, still) - 0.1)


_PROBES = (slice(SKETCH // 2, None, SKETCH),) * 2  # one pixel a cell


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Two blank photos do not contradict each other, so theirs is 1."""
    a, b = a - a.mean(), b - b.mean()
    noise = 4 * len(a)
    return float((a @ b + noise) / np.sqrt((a @ a + noise) * (b @ b + noise)))


def _sample(count: int) -> slice:
    return slice(None, None, 1 + count // SAMPLE)
