"""Fuses many views, whose depths disagree a little, into one cloud.

The cloud is projected into each view in turn. Let z be a point's depth there, and d the view's
depth at that pixel. The view *sees* the point if |log(d/z)| is within a tolerance. The point then
moves along the ray to the mean of log z and log d, weighted by 1/σ². The view *sees through* the
point if d is farther than that. A pixel that sees no point adds one.

A second pass counts the votes of all views on the finished points. It drops the points that too
many views see through, which removes moving objects and errors.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import scipy

from ardepth.clouds.selection import UNSURE
from ardepth.clouds.store import Store
from ardepth.clouds.surface import Cloud, Surface, turned
from ardepth.problem.camera import transform_points

TOLERANCE = 0.1, 0.3  # the smallest and the largest tolerance, in log depth
DEVIATIONS = 3  # in between, it is this many times the view's σ or its gap to the cloud
LEAST_SIGMA = 0.01  # poses are never exact, so no view is trusted more than this
# A pose or an edge may be off by this many radians, so a ray that close to a surface does not see
# through it.
AIM = 0.01
SEAM = 0.05  # the angle, in radians, over which new points are aligned with their old neighbours
MAJORITY = 3  # a point needs this many views that see it for each that sees through it


class _Sighting(NamedTuple):
    """The points that fall within one view."""

    points: np.ndarray  # their indices in the store
    pixel: np.ndarray  # in the flattened maps
    gap: np.ndarray  # log(d/z)
    seen: np.ndarray
    crossed: np.ndarray  # seen through
    doubted: np.ndarray  # on a surface that this view is unsure of


def fuse(surfaces: Callable[[], Iterable[Surface]]) -> Cloud:
    """Fuses the posed views that `surfaces` yields. It calls `surfaces` twice.

    One view is in memory at a time, and is compared only with the points near its field of view.
    """
    store, coloured = Store(), False
    for surface in surfaces():
        _merge(store, surface)
        coloured |= surface.rgb is not None
    store.compact()
    points = store.points
    seen, crossed, doubted, refuted = votes = np.zeros((4, len(points)), np.int32)
    for surface in surfaces():
        found = _sight(store, surface)
        # Where this view sees through a surface that others agree on, its own points are suspect.
        wrong = np.zeros(surface.depth.shape, bool)
        wrong.put(found.pixel[found.crossed & (points["lead"][found.points] > 0)], True)
        double = found.seen & scipy.ndimage.maximum_filter(wrong, 3).take(found.pixel)
        votes[:, found.points] += np.stack([found.seen, found.crossed, found.doubted, double])
    keep = (seen >= MAJORITY * crossed) & (seen > np.minimum(refuted, 1))
    # Drop points that most views are unsure of, such as sky, unless a few views are very sure.
    keep &= (doubted <= seen) | (points["weight"] > seen * (UNSURE / 2) ** -2)
    colours = np.rint(points["colour"][keep]).astype(np.uint8) if coloured else None
    return Cloud(points["position"][keep], turned(points["normal"][keep], np.eye(3)), colours)


def _sight(store: Store, surface: Surface) -> _Sighting:
    camera, depth = surface.camera, surface.depth
    assert camera.from_world is not None
    index = store.near_view(surface)
    candidates = store.points.take(index)
    local = transform_points(candidates["position"], camera.from_world).astype(np.float32)
    u, v, z = camera.project(local)
    u, v, (height, width) = np.rint(u), np.rint(v), depth.shape
    inside = (z > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height) & (candidates["lead"] >= 0)
    normals = turned(candidates["normal"], camera.from_world)
    # The far side of a thin wall is another surface, however near it is.
    facing = (np.einsum("ni,ni->n", normals, local) < 0.2 * z)[inside]
    index, level = index[inside], np.log(z[inside])
    pixel = v[inside].astype(int) * width + u[inside].astype(int)

    log_depth = np.log(np.where(depth > 0, depth, np.inf))
    gap, kept = log_depth.take(pixel) - level, surface.keep.take(pixel) & facing
    close = np.abs(gap[kept & (np.abs(gap) < TOLERANCE[1])])
    disagreement = float(np.median(close[:: 1 + close.size // 4096])) if close.size else 0.0
    tolerance = np.clip(DEVIATIONS * np.fmax(surface.sigma, disagreement), *TOLERANCE)
    margin = np.where(depth > 0, np.fmax(tolerance, 2 * surface.sigma), 0)
    free = scipy.ndimage.minimum_filter(
        log_depth - margin, 1 + 2 * round(AIM * camera.matrix[0, 0])
    )
    # A pixel without depth may be the sky or a hole, so it says nothing.
    crossed = (level < free.take(pixel)) & np.isfinite(gap)
    tolerance = tolerance.take(pixel)
    seen = kept & (np.abs(gap) <= tolerance)
    doubted = ~kept & (np.abs(gap) <= tolerance) & (surface.sigma.take(pixel) > UNSURE)
    return _Sighting(index, pixel, gap, seen, crossed, doubted)


def _merge(store: Store, surface: Surface) -> None:
    """Moves the points that `surface` sees, and adds those that the cloud lacks."""
    assert surface.camera.from_world is not None
    to_world, shape = np.linalg.inv(surface.camera.from_world), surface.depth.shape
    local, normals = (maps.reshape(3, -1).T for maps in surface.oriented_points())
    weights = np.maximum(surface.sigma.ravel(), LEAST_SIGMA) ** -2
    rgb = np.full_like(local, 128) if surface.rgb is None else surface.rgb.reshape(-1, 3)
    square, along = (np.einsum("ni,ni->n", local, other) for other in (local, normals))
    areas = square / np.fmax(-along / np.sqrt(square), 0.05) / surface.camera.matrix[0, 0] ** 2

    found = _sight(store, surface)
    store.points["lead"][found.points[found.crossed]] -= 1
    index, pixel, gap = (part[found.seen] for part in found[:3])
    # A point that lies well behind a better match is hidden by it, and stays where it is.
    best = np.full(weights.size, np.inf, np.float32)
    np.minimum.at(best, pixel, np.abs(gap))
    visible = -gap <= best[pixel] + TOLERANCE[0] / 2
    index, pixel, gap = index[visible], pixel[visible], gap[visible]

    old = store.points.take(index)
    old["weight"] += weights[pixel]
    share = weights[pixel] / old["weight"]
    old["position"] += (old["position"] - to_world[:3, 3]) * np.expm1(share * gap)[:, None]
    old["normal"] += share[:, None] * (turned(normals[pixel], to_world) - old["normal"])
    old["colour"] += share[:, None] * (rgb[pixel] - old["colour"])
    old["lead"] += 1
    # Of several points in one pixel, keep the heaviest, unless they came from much closer views.
    heaviest = np.zeros(weights.size, np.float32)
    np.maximum.at(heaviest, pixel, old["weight"])
    old["lead"][(old["weight"] < heaviest[pixel]) & (2 * old["area"] > areas[pixel])] = -1
    store.update(index, old)

    # New points take on the correction that the cloud makes to this view beside them.
    sums = np.stack([np.bincount(pixel, w, weights.size) for w in (None, (share - 1) * gap)])
    sums = sums.reshape(2, *shape).astype(np.float32)
    covered = scipy.ndimage.maximum_filter(sums[0] > 0, 3)
    new = np.flatnonzero(surface.keep & ~covered)
    window = 1 + 2 * round(SEAM * surface.camera.matrix[0, 0])
    count, total = scipy.ndimage.uniform_filter(sums, window, axes=(1, 2)).reshape(2, -1)[:, new]
    correction = np.exp(total / (count + 0.01))
    store.add(
        position=transform_points(local[new] * correction[:, None], to_world),
        normal=turned(normals[new], to_world),
        colour=rgb[new],
        weight=weights[new],
        area=areas[new],
    )
