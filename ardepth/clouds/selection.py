"""Which pixels of a depth map belong in a point cloud."""

import numpy as np
import scipy

STEP_ANGLE = np.radians(3)  # a surface seen at this angle rises no more between two pixels
LARGEST_STEP = 0.05  # of depth between neighbours, however few pixels the image has
SLOPE_ANGLE = np.radians(8)  # nor than at this one, over several pixels
SPAN = 0.005  # of the focal length: the distance over which a slope is taken
RUN = 0.1  # of the focal length: a blurred edge is narrower, and a road is longer
UNSURE = 0.1  # the largest σ of log depth to keep; twice that among measurements
CELLS = 64  # along the image's longer side, for the distance to the measurements


def is_sure(depth: np.ndarray, sigma: np.ndarray, sparse: np.ndarray) -> np.ndarray:
    """A mask of the pixels whose uncertainty `sigma` is small enough for a cloud.

    A prior may give the sky a depth, and no measurement is there to contradict it. So the limit
    is stricter away from the measurements than among them, and a patch that is cut off from all
    measurements is dropped. If even the best pixels are unsure, the limit rises with them.
    The measurements `sparse` may have any size.
    """
    known = sigma[np.isfinite(sigma)]
    if not known.size:
        return np.zeros(sigma.shape, bool)
    limit = max(UNSURE, 2 * float(np.quantile(known[:: 1 + known.size // 10**4], 0.1)))
    among = _among(sparse > 0, depth.shape)
    in_range = depth <= sparse.max(initial=0, where=sparse > 0)
    sure = (sigma <= limit) | (among & in_range & (sigma <= 2 * UNSURE))
    if not among.any():
        return sure
    patches, count = scipy.ndimage.label(sure)
    supported = np.zeros(count + 1, bool)
    supported[patches[among]] = True
    return sure & supported.take(patches)


def without_specks(keep: np.ndarray, focal: float) -> np.ndarray:
    """`keep` without the islands of a few pixels that the other tests leave in mid-air."""
    islands, _ = scipy.ndimage.label(keep)
    return keep & (np.bincount(islands.ravel()) >= (3 * span_of(focal)) ** 2).take(islands)


def _among(measured: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels that are as near a measurement as all would be, were those spread evenly."""
    cells = [-(-side * CELLS // max(shape)) for side in shape]
    empty = np.ones(cells, bool)
    axes = zip(np.nonzero(measured), cells, measured.shape, strict=True)
    empty[tuple((2 * index + 1) * count // (2 * side) for index, count, side in axes)] = False
    if empty.all():
        return np.zeros(shape, bool)
    near = scipy.ndimage.distance_transform_edt(empty) <= np.sqrt(empty.size / np.sum(~empty) / 2)
    rows, columns = (np.arange(side) * n // side for n, side in zip(cells, shape, strict=True))
    return near[rows][:, columns]


def on_surface(depth: np.ndarray, focal: float) -> np.ndarray:
    """The pixels that have a depth and do not fly between two surfaces.

    Both ends of a step go, and so does the slope of a blurred edge. A distant road is as steep as
    either, but it is a plane, on which disparity goes on rising at one rate towards the camera.
    """
    known = (depth > 0) & (depth < np.inf)
    with np.errstate(over="ignore"):
        disparity = 1 / np.where(known, depth, np.float32("nan"))  # a hole is not a step
    down, across = (gentler_change(disparity, span_of(focal), axis) for axis in (0, 1))
    slope = np.sqrt(down * down + across * across)

    step = np.zeros_like(disparity)
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        change = abs(disparity[a] - disparity[b])
        np.fmax(step[a], change, out=step[a])
        np.fmax(step[b], change, out=step[b])
    largest_step, largest_slope = (
        float(min(LARGEST_STEP, 1 / (focal * np.tan(angle)))) for angle in (STEP_ANGLE, SLOPE_ANGLE)
    )
    stepped = step > largest_step * disparity
    steep = stepped | (slope > largest_slope * disparity)

    v, u = at = np.nonzero(steep & (slope > 0) & ~(stepped & (step > 3 * slope)))
    start, rate, (height, width) = disparity[at], slope[at], depth.shape
    down, across, planar = down[at] / rate, across[at] / rate, np.ones(len(v), bool)
    stride = max(RUN * focal, 8) / 2
    for distance in (stride, 2 * stride):
        rows = np.rint(v + distance * down).clip(0, height - 1).astype(int)
        columns = np.rint(u + distance * across).clip(0, width - 1).astype(int)
        reached = disparity[rows, columns]
        rise, start = (reached - start) / (stride * rate), reached
        planar &= (rise > 0.5) & (rise < 2)
    steep[at] = ~planar
    return known & ~steep


def span_of(focal: float) -> int:
    """SPAN in pixels."""
    return max(1, round(SPAN * focal))


def gentler_change(values: np.ndarray, span: int, axis: int) -> np.ndarray:
    """The change a pixel over `span` pixels, on the side where it is less: no edge spoils it."""
    before, after = changes(values, span, axis)
    gentler = np.where(is_gentler(before, after), before, after)
    return np.where(np.isnan(gentler), 0, gentler) / span


def changes(values: np.ndarray, span: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The differences over the `span` pixels before each, and after; NaN beyond the image."""
    values = np.moveaxis(values, axis, 0)
    both = np.full_like(values, np.nan, shape=(len(values) + span, *values.shape[1:]))
    np.subtract(values[span:], values[:-span], out=both[span:-span])
    return np.moveaxis(both[:-span], 0, axis), np.moveaxis(both[span:], 0, axis)


def is_gentler(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where `before` is the smaller change, or the only one."""
    return (np.abs(before) < np.abs(after)) | np.isnan(after)
