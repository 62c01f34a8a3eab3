"""Makes views agree between their measurements, where each has only its own prior's detail.

That detail's error is largely new in every view, so their mean is better than each, and steady.
With rⱼ the log of another view's depth over this one's, along this one's ray,

    log depth += Σ wⱼ rⱼ / (1 + Σ wⱼ),      wⱼ = trustⱼ · (1 − (rⱼ / reach)²)².

The weight is zero beyond `reach`, where the other view shows another surface.
"""

import numpy as np

from ardepth.sequence.agreement import Link
from ardepth.sequence.witness import Witness, motion_between, read, seen_by, typical

REACH = 0.1, 6  # at least this in log depth, and else this many typical differences


def blend(own: Witness, links: list[Link]) -> np.ndarray:
    """`own`'s depth, averaged with that of the others."""
    known = own.depth > 0
    if not links or not known.any():
        return own.depth
    points = own.camera.back_project(own.depth, known)
    gaps = np.stack([_gap(own, link.other, points) for link in links])
    reach = np.float32(max(REACH[0], REACH[1] * typical(gaps[:, ::37])))
    near = np.abs(gaps) < reach
    gaps = np.where(near, gaps, 0)
    weights = np.square(1 - np.square(gaps / reach)) * near
    weights *= np.array([[link.trust] for link in links], np.float32)
    depth = own.depth.copy()
    depth[known] *= np.exp((weights * gaps).sum(0) / (1 + weights.sum(0)))
    return depth


def _gap(own: Witness, other: Witness, points: np.ndarray) -> np.ndarray:
    """r for each of `own`'s points; NaN where `other` does not see it."""
    motion = motion_between(own.camera, other.camera)
    u, v, depth, in_view = seen_by(other.camera, motion, points)
    there = read(np.where(other.depth > 0, other.depth, np.float32("nan")), u, v)
    centre = motion_between(other.camera, own.camera)[:3, 3:]
    with np.errstate(all="ignore"):
        found = centre + (points.T - centre) * np.where(in_view, there / depth, np.float32("nan"))
        return np.log(own.camera.depth_of(found.T) / own.camera.depth_of(points))
