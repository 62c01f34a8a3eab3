"""Tracks probes, which are small patches of one frame's photo, into the next frame."""

from typing import Any, NamedTuple

import numpy as np

from ardepth.problem.camera import Camera
from ardepth.sequence.witness import Witness, log_of, opencv

CELL = 14  # pixels a side; each cell has one probe
PATCH = 9  # pixels a side
WARP = 4  # pixels between the points at which a warp is computed; it divides the sketch's size
FAINT = 3.0  # grey levels; less contrast than this is mostly noise
TEXTURED = 80.0  # the least mean squared gradient of a patch's detail
ALIKE = 0.7  # the least correlation of two patches that show one thing
PIXEL_ERROR = 0.3  # the error of a found probe across its edge, in pixels
DEPTH_ERROR = 0.04, 0.4  # the bounds of σ in log depth
ALONG = 0.1  # a straight edge has up to this share of its gradient along itself, as noise
_OFFSETS = np.indices((PATCH, PATCH), np.float32).reshape(2, -1).T - PATCH // 2
_CROSS = 3 * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])[:, None]


class Sightings(NamedTuple):
    """The probes that are in view in both frames. One that was not found has its expected place."""

    points: np.ndarray  # (N, 3), in the first camera's frame
    sigma: np.ndarray  # of their log depths
    places: np.ndarray  # (N, 3): u, v and log depth in the second frame
    weights: np.ndarray  # (N, 3, 3), which turn a miss of a place into standard deviations
    textured: np.ndarray
    found: np.ndarray


class Probes:
    """A frame's probes, one at the strongest gradient of each cell. It needs a photo and depth."""

    def __init__(self, own: Witness) -> None:
        cv2 = opencv()
        self._grey, self._detail = own.grey, _detail(own.grey)
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        across, down = (np.float32(a) / 8 for a in cv2.spatialGradient(self._detail))
        pixels = _strongest(cv2.blur(across**2 + down**2, (3, 3)))
        level, _, sigma = surface(own, pixels)
        self._pixels, self._sigma = pixels, sigma
        self._points = own.camera.lift(pixels[:, 0], pixels[:, 1], np.exp(level))
        self._patches = _unit(_patches(self._detail, pixels))

        # The structure tensor says in which directions a patch can be placed.
        gradients = np.stack([_patches(a, pixels) for a in (across, down)], axis=1)
        energy, axes = np.linalg.eigh(gradients @ gradients.swapaxes(1, 2) / PATCH**2)
        self._textured = energy[:, 1] > TEXTURED
        strongest = energy[:, 1:].clip(TEXTURED)
        share = (energy / strongest - ALONG).clip(0)
        self._sharpness = np.sqrt(share)[:, :, None] * axes.swapaxes(1, 2) / PIXEL_ERROR

        # What has no depth, as the sky, is warped as if it were far away.
        depth = own.depth[WARP // 2 :: WARP, WARP // 2 :: WARP]
        v, u = WARP * np.indices(depth.shape).reshape(2, -1) + (WARP - 1) / 2
        self._grid = own.camera.lift(u, v, np.where(depth > 0, depth, own.depth.max()).ravel())

    def seen_in(self, other: Witness, motion: np.ndarray) -> Sightings:
        """Finds the probes in `other`, whose photo is first warped back by the guessed `motion`."""
        cv2, (height, width) = opencv(), self._detail.shape
        warp = places(other.camera, self._grid @ motion[:3, :3].T + motion[:3, 3])[:, :2]
        warp = np.nan_to_num(warp, nan=-width).astype(np.float32)
        warp = cv2.resize(warp.reshape(height // WARP, width // WARP, 2), (width, height))
        warped = _read(other.grey, warp)
        detail, start = _detail(warped), self._pixels
        ends, tracked, _ = cv2.calcOpticalFlowPyrLK(
            self._detail,
            detail,
            start,
            start + _read(self._flow.calc(self._grey, warped, None), start[None])[0],
            winSize=(PATCH, PATCH),
            maxLevel=0,
            criteria=(cv2.TERM_CRITERIA_COUNT, 5, 0),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        alike = np.sum(self._patches * _unit(_patches(detail, ends)), axis=1) > ALIKE
        found = self._textured & alike & (tracked.ravel() > 0)
        pixels = _read(warp, np.where(found[:, None], ends, start)[None])[0]
        in_view = ((pixels >= 2) & (pixels <= np.array(other.depth.shape[::-1]) - 3)).all(1)
        both = self._sigma + self._points[:, 0]
        usable = in_view & np.isfinite(both)

        level, slope, sigma = surface(other, pixels)
        weights = np.zeros((len(pixels), 3, 3))
        weights[:, :2, :2] = self._sharpness * found[:, None, None]
        gradient = np.c_[-slope, np.ones(len(pixels))] / sigma[:, None]
        weights[:, 2] = np.nan_to_num(gradient)
        there = np.c_[pixels, np.nan_to_num(level)]
        seen = self._points, self._sigma, there, weights, self._textured, found
        return Sightings(*(a[usable] for a in seen))


def places(camera: Camera, points: np.ndarray) -> np.ndarray:
    """(N, 3): the u, v and log depth of points in the camera's frame; NaN for those behind it."""
    u, v, depth = camera.project(points)
    return np.where(depth > 0, [u, v, log_of(depth)], np.nan).T


def surface(witness: Witness, pixels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Log depth, its slope and its σ, which grows at an outline. NaN where there is no depth."""
    # An outline moves with the nearer of its two surfaces.
    nearest = opencv().erode(witness.depth, np.ones((3, 3), np.uint8))
    u, v = np.intp(np.clip(pixels + _CROSS + 0.5, 0, np.array(nearest.shape[::-1]) - 1)).T
    levels = log_of(nearest[v.T, u.T])
    slope = (levels[1:3] - levels[3:]).T / np.ptp(_CROSS)
    return levels[0], slope, np.hypot(depth_error(witness), np.ptp(levels, axis=0))


def depth_error(witness: Witness) -> float:
    """The σ of a probe's log depth: twice the held-out error, as nearby probes err together."""
    return float(np.clip(2 * witness.error, *DEPTH_ERROR))


def _detail(grey: Any) -> np.ndarray:
    """The photo with its local brightness and contrast normalised, so exposure does not matter."""
    cv2 = opencv()
    detail = cv2.subtract(grey, cv2.blur(grey, (PATCH, PATCH)), dtype=cv2.CV_32F)
    contrast = cv2.blur(cv2.convertScaleAbs(detail), (PATCH, PATCH)) + np.float32(FAINT)
    return cv2.convertScaleAbs(detail / contrast, alpha=40, beta=128)


def _strongest(strength: np.ndarray) -> np.ndarray:
    """(N, 2): the u and v of each cell's maximum."""
    edge = PATCH // 2
    rows, columns = ((n - 2 * edge) // CELL for n in strength.shape)
    cells = strength[edge:, edge:][: rows * CELL, : columns * CELL]
    cells = cells.reshape(rows, CELL, columns, CELL).swapaxes(1, 2).reshape(rows, columns, CELL**2)
    v, u = edge + CELL * np.indices((rows, columns)) + np.divmod(cells.argmax(2), CELL)
    return np.stack([u.ravel(), v.ravel()], axis=1, dtype=np.float32)


def _patches(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return _read(image, pixels[:, None] + _OFFSETS)


def _unit(patches: np.ndarray) -> np.ndarray:
    centred = patches - patches.mean(1, keepdims=True, dtype=np.float32)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)


def _read(image: Any, pixels: np.ndarray) -> np.ndarray:
    cv2 = opencv()
    return cv2.remap(image, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
