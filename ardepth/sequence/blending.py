"""Averages a view's depth with its neighbours'.

Between its measurements, a view has only its prior's detail. The error of that detail differs from
view to view, so the mean is more accurate than each view, and flickers less.
With rⱼ the log of another view's depth over this one's, along this one's ray,

    log depth += Σ wⱼ rⱼ / (1 + Σ wⱼ),      wⱼ = trustⱼ · stillⱼ · (1 − (rⱼ / reach)²)².

The weight is zero beyond `reach`, where the other view shows another surface. `still` falls where
the two photos differ far more than they usually do, as on something that moves.
"""

import numpy as np
from scipy.ndimage import uniform_filter

from ardepth.default.view import SKETCH
from ardepth.sequence.agreement import Link
from ardepth.sequence.lending import TRUSTED
from ardepth.sequence.witness import Witness, motion_between, read, seen_by, typical

REACH = 0.1, 6  # the reach is the larger of this log depth and this many typical differences
MOVING = 3  # a pixel has moved if the photos differ this many times more than usual
FEW = 10  # a view with this many measurements has a quarter of the full weight
SAMPLE = np.s_[::5, ::7]


def blend(own: Witness, links: list[Link]) -> np.ndarray:
    """`own`'s depth, averaged with that of the others."""
    links = [link for link in links if link.trust > TRUSTED]
    if not links or not own.depth.any():
        return own.depth
    points = own.camera.back_project(own.depth, np.ones(own.depth.shape, bool))
    views = [_seen_from(own, link.other, points) for link in links]
    samples = [gap[SAMPLE] for gap, _ in views]
    usual = typical(np.stack(samples))
    reach = max(REACH[0], REACH[1] * usual)
    total, weights = np.zeros_like(own.depth), np.ones_like(own.depth)
    for link, (gap, still) in zip(links, views, strict=True):
        gap = np.fmax(np.fmin(gap, reach), -reach)  # which gives NaN no weight either
        weight = np.square(1 - np.square(gap / reach)) * still
        weight *= link.trust * _sureness(link.other) / _sureness(own)
        total += weight * gap
        weights += weight
    return own.depth * np.exp(total / weights)


def _sureness(view: Witness) -> float:
    """A view's weight. It is low with few measurements, as the whole depth may then be off."""
    count = 1 + view.points.shape[1] + view.borrowed
    return (count / (count + FEW)) ** 2


def _seen_from(
    own: Witness, other: Witness, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray | float]:
    """Maps of r, which is NaN where `other` does not see `own`'s points, and of `still`."""
    shape, motion = own.depth.shape, motion_between(own.camera, other.camera)
    u, v, depth, in_view = seen_by(other.camera, motion, points)
    there = read(np.where(other.depth > 0, other.depth, np.float32("nan")), u, v)
    centre = motion_between(other.camera, own.camera)[:3, 3:]
    with np.errstate(all="ignore"):
        found = centre + (points.T - centre) * np.where(in_view, there / depth, np.float32("nan"))
        gap = np.log(own.camera.depth_of(found.T).reshape(shape) / own.depth)
    shared = np.isfinite(gap)
    if own.grey is None or other.grey is None or not shared[SAMPLE].any():
        return gap, 1.0
    change = other.grey[np.intp(v + 0.5), np.intp(u + 0.5)].reshape(shape) - np.float32(own.grey)
    exposure = np.median(change[SAMPLE][shared[SAMPLE]])
    change = uniform_filter(np.abs(change - exposure) * shared, SKETCH)
    usual = 1 + np.median(change[SAMPLE][shared[SAMPLE]])
    return gap, 1 / (1 + np.square(np.square(change / (MOVING * usual))))
