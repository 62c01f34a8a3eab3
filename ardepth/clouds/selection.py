"""Chooses the pixels of a depth map that belong in a point cloud."""

import numpy as np
import scipy

# A step between two pixels is an edge if it would mean seeing a surface at under this angle.
STEP_ANGLE = np.radians(3)
LARGEST_STEP = 0.05  # a larger relative step is always an edge
SLOPE_ANGLE = np.radians(8)  # like STEP_ANGLE, for a slope over several pixels
SPAN = 0.005  # the distance over which a slope is measured, as a share of the focal length
RUN = 0.1  # a slope that goes on for this share of the focal length is a plane, not an edge
UNSURE = 0.08  # the largest σ of log depth to keep,
UNSURE_AMONG = 0.2  # and the largest among measurements
CELLS = 64  # the longer side of the grid on which distances to measurements are found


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
    sure = (sigma <= limit) | (among & in_range & (sigma <= UNSURE_AMONG))
    if not among.any():
        return sure
    patches, count = scipy.ndimage.label(sure)
    supported = np.zeros(count + 1, bool)
    supported[patches[among]] = True
    return sure & supported.take(patches)


def without_specks(keep: np.ndarray, focal: float) -> np.ndarray:
    """Removes the islands of a few pixels from the mask `keep`."""
    islands, _ = scipy.ndimage.label(keep)
    return keep & (np.bincount(islands.ravel()) >= (3 * span_of(focal)) ** 2).take(islands)


def _among(measured: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A mask of the pixels that are near a measurement, relative to the measurements' spacing."""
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
    """A mask of the pixels that have a depth and are not flying pixels between two surfaces.

    It drops both sides of a step, and the slope of a blurred edge. A distant road is just as steep,
    but is kept because it is a plane: its disparity keeps rising at one rate towards the camera.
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
    """The slope over `span` pixels, taken on the flatter side so that no edge spoils it."""
    before, after = changes(values, span, axis)
    gentler = np.where(is_gentler(before, after), before, after)
    return np.where(np.isnan(gentler), 0, gentler) / span


def changes(values: np.ndarray, span: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The differences over the `span` pixels before and after each pixel; NaN beyond the image."""
    values = np.moveaxis(values, axis, 0)
    both = np.full_like(values, np.nan, shape=(len(values) + span, *values.shape[1:]))
    np.subtract(values[span:], values[:-span], out=both[span:-span])
    return np.moveaxis(both[:-span], 0, axis), np.moveaxis(both[span:], 0, axis)


def is_gentler(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Where `before` is the smaller change, or the only one."""
    return (np.abs(before) < np.abs(after)) | np.isnan(after)
