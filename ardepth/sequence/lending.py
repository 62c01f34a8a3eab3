"""Chooses the measurements that a view borrows from its neighbours.

A point is taken only if it lies on the surface that this view shows there. That is so if it is near
the view's own depth. It is also so if both views' priors are wrong about it by the same amount,
since a network repeats its mistakes. An occluded or moving point passes neither test. The point
must also look the same in both photos.
"""

import numpy as np

from ardepth.default.constants import TUNED
from ardepth.sequence.agreement import Link
from ardepth.sequence.witness import Witness, carry, read, residuals, typical

TRUSTED = 0.5  # the least trust of a usable link: the poses add as much error as the depths have
MOST = 1500  # the most points taken from one neighbour
LEAST_NOISE = 0.01  # the least relative noise of a borrowed point, as no pose is exact
SAME_BRIGHTNESS = 0.15  # the largest difference in log intensity at a borrowed point
PATCH = 1.5 * np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]], np.float32)[:, :, None]


def borrow(own: Witness, links: list[Link]) -> np.ndarray:
    """The points that `own` borrows, as (4, N) rows of u, v, depth and relative noise."""
    offers = [
        _offer(own, link) for link in links if link.other.points.size and link.trust > TRUSTED
    ]
    if not offers:
        return np.zeros((4, 0), np.float32)
    offered = np.concatenate(offers, axis=1)
    points, (miss, change) = offered[:4], np.abs(offered[4:])
    same = max(TUNED.gap, 3 * typical(miss))
    return points[:, ~(miss > same) | (change < TUNED.gap)]


def _offer(own: Witness, link: Link) -> np.ndarray:
    """A lender's points, how far they are from `own`'s depth, and how the prior's error changed."""
    other = link.other
    chosen = slice(None, None, 1 + other.points.shape[1] // MOST)
    points = other.points[:, chosen]
    noise = np.broadcast_to(other.noise, other.points.shape[1])[chosen]
    *here, keep = carry(other.camera, own.camera, *points)
    if own.grey is not None and other.grey is not None and keep.any():
        keep[keep] = _look_alike(
            own.grey, np.stack(here[:2])[:, keep], other.grey, points[:2, keep]
        )
    now, then = np.stack(here)[:, keep], points[:, keep]
    noise = np.hypot(noise[keep], max(link.excess, LEAST_NOISE))
    change = _residual(now, own.calibrated) - _residual(then, other.calibrated)
    return np.vstack([now, noise, _residual(now, own.depth), change], dtype=np.float32)


def _look_alike(
    photo: np.ndarray, at: np.ndarray, other: np.ndarray, there: np.ndarray
) -> np.ndarray:
    first, second = (read(grey, *p[:, None] + PATCH) for grey, p in ((photo, at), (other, there)))
    ratio = np.log((first + 20) / (second + 20))
    if ratio.shape[1] <= 5:  # too few to tell the change of exposure
        return np.abs(ratio).mean(0) < SAME_BRIGHTNESS
    change = np.abs(ratio - np.median(ratio)).mean(0)
    return change < min(SAME_BRIGHTNESS, 0.02 + 2 * float(np.median(change)))


def _residual(points: np.ndarray, depth: np.ndarray | None) -> np.ndarray:
    return np.full_like(points[2], np.nan) if depth is None else residuals(points, depth)
