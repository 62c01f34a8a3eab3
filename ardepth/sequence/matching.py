"""Stereo matching between a sequence's photos, which gives a view extra measurements.

An error of ε pixels in the poses moves a match by ε / parallax in log depth, where the parallax is
the pixels that it moves per unit of log depth. Both are found at the view's own measurements, which
is cheap. A photo is matched only if ε is under a pixel and ε / parallax is about as small as
the view's error. That rules out rough poses, a camera that stands still and a dense sensor.
Nor is anything matched where the completed depths already agree to 2%.

`match` then sweeps the photos that pass (`sweeping`), and `confirmed` keeps the matches that other
views found too. Their noise is their error at the measurements. If they `would_help`, the model
sees them, and its result is `sharpened`.
"""

import itertools

import numpy as np
from scipy.spatial import KDTree

from ardepth.default.constants import TUNED
from ardepth.default.view import SKETCH
from ardepth.sequence import sweeping
from ardepth.sequence.lending import LEAST_NOISE
from ardepth.sequence.sweeping import BLOCK
from ardepth.sequence.witness import (
    STRETCH,
    Witness,
    carry,
    log_depth_at,
    log_of,
    opencv,
    read,
    residuals,
    typical,
)

PARTNERS = 2, 8  # the fewest and the most photos that one is matched with
PARALLAX = 40  # the ideal parallax in pixels; with more, a surface looks too different
ZOOM = 0.2  # a change in log scale that halves a photo's worth
PROBES = 5, 100  # the fewest and the most measurements at which ε is found
ALIGNED = 0.7  # the largest ε
CHECKERS, VOTES, SAME = 6, 2, 0.025  # of the closest views, two must find a match within 2.5%
RIM = 5  # a near surface's texture spreads over a far one by up to this many blocks
# The distance and the difference in brightness over which a match loses weight in `sharpened`.
NEAR, SHADE = 5, 8
SURE = 0.012  # matches with more relative noise than this sharpen less
CLEAR = 5  # the least clarity, as `sweep` gives it, for a match to overrule the depth


def match(own: Witness, others: list[Witness]) -> np.ndarray | None:
    """Matches `own` with other photos, and gives a depth for each block, or 0.

    It returns None if matching would not help.
    """
    if own.grey is None or not own.depth.any() or not np.isfinite(own.error):
        return None
    v, u = (2 * SKETCH * a for a in np.nonzero(own.depth[:: 2 * SKETCH, :: 2 * SKETCH]))
    chosen = _partners(own, [other for other in others if other.grey is not None], u, v)
    if len(chosen) < PARTNERS[0] or (doubt := _doubt(own, chosen, u, v)) < 2 * LEAST_NOISE:
        return None  # two matches differ by as much as such depths do
    depth, clarity = sweeping.sweep(own, chosen, doubt)
    change = np.abs(log_of(depth) - log_of(own.depth[::BLOCK, ::BLOCK]))
    doubtful = (change > TUNED.gap / 2) & ((clarity < CLEAR) | _contradicted(own, depth))
    return np.where(doubtful | (change > _largest_miss(own)), 0, depth)


def confirmed(own: Witness, others: list[Witness]) -> np.ndarray:
    """The matches that pass every check, as (4, N) rows of u, v, depth and relative noise.

    Each witness's `depth` must be the result of `match`.
    """
    depth = own.depth
    farthest = opencv().dilate(depth, np.ones((RIM, RIM)))
    v, u = np.nonzero(farthest < (1 + TUNED.gap / 2) * depth)
    camera, votes = own.camera.resized(depth.shape), np.zeros(len(u))
    for other in others[:CHECKERS]:
        theirs = other.camera.resized(other.depth.shape)
        *there, expected, in_view = carry(camera, theirs, u, v, depth[v, u])
        votes += in_view & (np.abs(log_depth_at(other.depth, *there) - log_of(expected)) < SAME)
    u, v = u[votes >= VOTES], v[votes >= VOTES]
    kept = np.zeros_like(depth)
    kept[v, u] = depth[v, u]
    noise = typical(_misses(own.points, kept))
    if noise >= own.error:
        return np.zeros((4, 0), np.float32)
    noises = np.full(len(u), max(noise, LEAST_NOISE))
    return np.stack([*(BLOCK * (np.stack([u, v]) + 0.5) - 0.5), kept[v, u], noises], dtype="f4")


def would_help(depth: np.ndarray, matches: np.ndarray) -> bool:
    """Whether the completed `depth` is further from the matches than their own errors explain.

    A good prior that has borrowed many measurements is better than any match.
    """
    changes = residuals(matches, depth)
    sizes = abs(changes[np.isfinite(changes)])
    return bool(sizes.size and sizes.mean() > max(2 * LEAST_NOISE, 1.3 * matches[3].mean()))


def sharpened(own: Witness, matches: np.ndarray) -> np.ndarray:
    """`own`'s depth, averaged with nearby matches that have a similar brightness in the photo.

    The completed depth's edges are as soft as the prior's, and this moves them towards the photo's.
    A match that is clearly on another surface is ignored, so a sharp edge stays.
    """
    cv2, (height, width) = opencv(), own.depth.shape
    light, reach = sweeping.light(own), 4 * BLOCK
    blocks = np.zeros((2, height // BLOCK, width // BLOCK), np.float32)
    blocks[:, *np.intp(matches[1::-1] / BLOCK)] = np.ones_like(matches[2]), np.log(matches[2])
    found, level, shade = (
        np.pad(_enlarged(a), reach) for a in (*blocks, sweeping.shrunk(light, blocks.shape[1:]))
    )
    start = log_of(own.depth)
    total, weights = start.copy(), np.ones_like(start)
    for down, across in itertools.product(range(-reach, reach + 1, BLOCK), repeat=2):
        at = np.s_[reach + down :, reach + across :]
        there = [a[at][:height, :width] for a in (found, level, shade)]
        apart = np.square((there[1] - start) / TUNED.gap)
        apart += (down**2 + across**2) / (2 * NEAR**2)
        weight = there[0] * np.exp(cv2.absdiff(there[2], light) * (-1 / SHADE) - apart)
        total += weight * there[1]
        weights += weight
    share = min(1.0, float(SURE / matches[3].max()) ** 2)
    return np.nan_to_num(np.exp(share * total / weights + (1 - share) * start))


def misalignment(own: Witness, other: Witness) -> tuple[float, float]:
    """The medians of ε and of ε / parallax: how far from their places the measurements appear."""
    points = own.points[:, :: 1 + own.points.shape[1] // PROBES[1]]
    *expected, _, parallax = _seen(own, other, *points)
    usable = parallax > 0
    if np.count_nonzero(usable) < PROBES[0]:
        return np.inf, np.inf
    surface = sweeping.smooth_log(own.depth, 0.3)
    places = sweeping.landings(own.camera, other.camera, surface[None])[:, 0]
    photos = sweeping.texture(own), sweeping.warped(sweeping.texture(other), *places)
    start = np.ascontiguousarray(points[:2, usable].T, np.float32)
    end = opencv().calcOpticalFlowPyrLK(*photos, start, None, winSize=(11, 11), maxLevel=1)[0]
    found = np.stack([read(sweeping.spread(place), *end.T) for place in places])
    misses = np.hypot(*(found - np.stack(expected)[:, usable]))
    return float(np.median(misses)), float(np.median(misses / parallax[usable]))


def _partners(own: Witness, others: list[Witness], u: np.ndarray, v: np.ndarray) -> list[Witness]:
    """Greedily chooses the photos to match with, favouring pixels that are not yet covered."""
    worths = {i: _worth(own, other, u, v) for i, other in enumerate(others)}
    chosen: list[Witness] = []
    covered, failed = np.zeros(len(u)), 0
    while worths and len(chosen) < PARTNERS[1] and failed < len(chosen) + 4:
        best = max(worths, key=lambda i: np.sqrt(covered + worths[i]).sum())
        worth = worths.pop(best)
        if len(chosen) >= PARTNERS[0] and 2 * worth.sum() < covered.sum() / len(chosen):
            break
        pixels, error = misalignment(own, others[best])
        if pixels < ALIGNED and error < 2 * own.error:
            chosen.append(others[best])
            covered += worth
        else:
            failed += 1
    return chosen


def _worth(own: Witness, other: Witness, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    *_, there, parallax = _seen(own, other, u, v, own.depth[v, u])
    shrinking = there / own.depth[v, u] * own.camera.matrix[0, 0] / other.camera.matrix[0, 0]
    zoom, parallax = np.log(np.where(parallax > 0, shrinking, 1)) / ZOOM, parallax / PARALLAX
    return parallax / (1 + parallax**2) / (1 + zoom**2)


def _seen(
    own: Witness, other: Witness, u: np.ndarray, v: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, ...]:
    """These points' u, v and depth in `other`, and their parallax, which is 0 out of view."""
    across, down, there, in_view = carry(own.camera, other.camera, u, v, np.outer([1, 1.01], depth))
    parallax = 100 * np.hypot(across[1] - across[0], down[1] - down[0])
    return across[0], down[0], there[0], parallax * in_view.all(0)


def _doubt(own: Witness, others: list[Witness], u: np.ndarray, v: np.ndarray) -> float:
    """The mean gap to the others' log depth. Unlike `own.error`, it counts unmeasured parts too."""
    gaps = []
    for other in others:
        *there, depth, in_view = carry(own.camera, other.camera, u, v, own.depth[v, u])
        gaps.append((log_of(depth) - log_depth_at(other.depth, *there))[in_view])
    sizes = np.minimum(np.abs(np.concatenate([*gaps, [own.error]])), 0.5)
    return float(np.nanmean(sizes))


def _largest_miss(own: Witness) -> float:
    """The largest change that a match may make, from the prior's errors at the measurements.

    A limit is needed because a moving object can match at any depth.
    """
    calibrated = own.depth if own.calibrated is None else own.calibrated
    misses = residuals(own.points, calibrated)
    return max(1.5 * float(np.nanquantile(abs(misses), 0.97)), TUNED.gap / 2)


def _contradicted(own: Witness, depth: np.ndarray) -> np.ndarray:
    """A mask of the blocks near a measurement that the matches miss, as on a moving object."""
    level = log_depth_at(own.depth, *own.points[:2])
    points, wrong = own.points[:, np.isfinite(level)], np.zeros(depth.shape, bool)
    tree = KDTree(np.c_[points[:2].T, STRETCH * level[np.isfinite(level)]], balanced_tree=False)
    v, u = BLOCK * np.array(np.nonzero(depth))
    nearest = tree.query(np.c_[u, v, STRETCH * np.log(own.depth[v, u])])[1]
    wrong[depth > 0] = (np.abs(_misses(points, depth)) > TUNED.gap)[nearest]
    return wrong


def _misses(points: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The errors of the blocks' log depth at these measurements."""
    return log_depth_at(depth, *((points[:2] + 0.5) / BLOCK - 0.5)) - np.log(points[2])


def _enlarged(blocks: np.ndarray) -> np.ndarray:
    return blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)
