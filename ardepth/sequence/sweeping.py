"""Stereo matching of one photo against several, by a surface sweep and semi-global matching.

The surfaces swept are a smooth copy of the completed depth times eᵒ, which goes from a quarter to
nearly two. They slant as the scene does, so a window on a floor keeps its shape. Each block of
2×2 pixels takes the offset that minimises, along its row and its column (Hirschmüller, 2008),

    Σ mismatch(o) + a pull towards the completed depth + a penalty on each change of o.

The mismatch is the absolute difference of two photos' textures, in a window of 6×6 pixels. It is
a mean over the other views in which the best two count most, as the rest may be occluded.
"""

import numpy as np

from ardepth.default.view import SKETCH
from ardepth.problem.camera import Camera, Shape
from ardepth.sequence.witness import Witness, motion_between, opencv

BLOCK = 2  # pixels along a side, as for a node of the model's fine lattice
OFFSETS = 0.4 * np.sinh(np.linspace(-2, 1.2, 48, dtype=np.float32))  # 2.7% apart in the middle
SMOOTH = 2.5  # the surfaces' blur, in cells
GRAIN = 1.5  # the blur, in pixels, that separates a photo's texture from its shading
BLANK = 128  # the texture of a plain surface, and of what is out of view
# In the mismatch's units, in which two unrelated textures differ by about 200:
# The cost per `doubt` of distance from the completed depth, and its reach.
PULL, PULL_REACH = 1.0, 0.4
STEP, JUMP = 8, 100  # the cost of a change by one offset, and by more
EDGE = 10  # a change in brightness of this much halves the penalty of a jump
SPAN = 3  # a match's clarity is the rise of the mismatch this many offsets away


def light(view: Witness) -> np.ndarray:
    """The photo's brightness on a square-root scale, on which the sensor's noise is even."""
    assert view.grey is not None
    return 16 * np.sqrt(view.grey + np.float32(4))


def texture(view: Witness) -> np.ndarray:
    """A photo's detail over its local contrast, as uint8, so that exposure does not matter."""
    cv2, photo = opencv(), light(view)
    detail = photo - cv2.GaussianBlur(photo, (0, 0), GRAIN)
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), GRAIN) + 0.5)
    return np.clip(BLANK + 0.5 + 50 * detail / contrast, 0, 255).astype(np.uint8)


def smooth_log(depth: np.ndarray, blur: float) -> np.ndarray:
    """Log depth at the cells' centres and at a ring of cells around them, with holes filled."""
    cv2, known = opencv(), depth > 0
    cells = depth.shape[0] // SKETCH, depth.shape[1] // SKETCH
    total, share = (
        cv2.GaussianBlur(shrunk(a, cells), (0, 0), blur, borderType=cv2.BORDER_REPLICATE)
        for a in (np.log(np.where(known, depth, np.float32(1))), known.astype(np.float32))
    )
    mean = total.sum() / share.sum()
    return np.pad((total + 1e-4 * mean) / (share + 1e-4), 1, "edge")


def landings(source: Camera, target: Camera, log_depths: np.ndarray) -> np.ndarray:
    """(2, K, h, w): the u and v in `target` of K surfaces of `source`, as `smooth_log` gives."""
    v, u = SKETCH * (np.indices(log_depths.shape[1:], np.float32) - 0.5) - 0.5
    rays = source.lift(u.ravel(), v.ravel(), np.ones(u.size, np.float32))
    motion = motion_between(source, target)
    turned = np.einsum("ij,nj->in", motion[:3, :3], rays)
    points = turned[:, None] * np.exp(log_depths).reshape(-1, u.size)
    *there, depth = target.project((points.reshape(3, -1) + motion[:3, 3:]).T)
    seen = (depth > 0) & (np.abs(there).max(0) < 1e4)
    return np.where(seen, there, -1e4).astype(np.float32).reshape(2, *log_depths.shape)


def spread(nodes: np.ndarray, factor: int = SKETCH) -> np.ndarray:
    """Enlarges a map from `smooth_log` to `factor` pixels per cell, and drops its outer ring."""
    return opencv().resize(nodes, None, fx=factor, fy=factor)[factor:-factor, factor:-factor]


def warped(image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """A texture, read at one surface's `landings`."""
    cv2 = opencv()
    return cv2.remap(image, spread(u), spread(v), cv2.INTER_LINEAR, borderValue=BLANK)


def shrunk(image: np.ndarray, shape: Shape) -> np.ndarray:
    cv2 = opencv()
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA)


def sweep(own: Witness, others: list[Witness], doubt: float) -> tuple[np.ndarray, np.ndarray]:
    """Each block's depth, and how clear its match is. `doubt` is the error of `own`'s log depth."""
    assert own.grey is not None
    surface = smooth_log(own.depth, SMOOTH)
    mismatch = _mismatch(own, others, surface + OFFSETS[:, None, None])
    middle, completed = spread(surface, SKETCH // BLOCK), own.depth[::BLOCK, ::BLOCK]
    expected = np.log(completed, where=completed > 0, out=middle.copy()) - middle
    pull = np.minimum(np.abs(OFFSETS[:, None, None] - expected), PULL_REACH) * (PULL / doubt)
    total = _aggregated(mismatch + (pull + 0.5).astype(np.int16), shrunk(own.grey, middle.shape))

    best = total.argmin(0)
    before, at, after = _around(total, best, 1)
    between = np.clip((before - after) / (2 * np.maximum(before + after - 2 * at, 1)), -0.5, 0.5)
    offset = np.interp(best + between, np.arange(len(OFFSETS)), OFFSETS).astype(np.float32)
    before, at, after = _around(mismatch, best, SPAN)
    depth = np.exp(middle + opencv().medianBlur(offset, 3))
    return depth * (completed > 0), opencv().blur(np.minimum(before, after) - at, (3, 3))


def _mismatch(own: Witness, others: list[Witness], surfaces: np.ndarray) -> np.ndarray:
    """The cost volume: an int16 mismatch for each offset and block."""
    cv2, here = opencv(), texture(own)
    blocks = here.shape[0] // BLOCK, here.shape[1] // BLOCK
    volumes = np.empty((len(others), len(surfaces), *blocks), np.uint8)
    for volume, other in zip(volumes, others, strict=True):
        there = texture(other)
        for layer, u, v in zip(volume, *landings(own.camera, other.camera, surfaces), strict=True):
            cv2.blur(shrunk(cv2.absdiff(warped(there, u, v), here), blocks), (3, 3), layer)
    best, second = np.minimum(volumes[0], volumes[-1]), np.maximum(volumes[0], volumes[-1])
    for volume in volumes[1:-1]:
        best, second = np.minimum(best, volume), np.minimum(second, np.maximum(best, volume))
    return 2 * volumes.sum(0, np.int16) // len(others) + best + second


def _aggregated(cost: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """The least cost of reaching each block and offset, summed over the four directions."""
    upright = _both_ways(cost.transpose(1, 0, 2), grey).transpose(1, 0, 2)
    return upright + _both_ways(cost.transpose(2, 0, 1), grey.T).transpose(1, 2, 0)


def _both_ways(cost: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Aggregates (steps, offsets, lines) costs along the first axis, in both directions."""
    paths = np.ascontiguousarray(np.concatenate([cost, cost[::-1]], axis=2))
    edges = np.abs(np.diff(np.hstack([grey, grey[::-1]], dtype=np.float32), axis=0))
    jumps = (STEP + (JUMP - STEP) / (1 + edges / EDGE)).astype(np.int16)
    for last, this, jump in zip(paths, paths[1:], jumps, strict=False):
        stay = last - last.min(0)
        least, step = np.minimum(stay, jump), stay + STEP
        np.minimum(least[1:], step[:-1], out=least[1:])
        np.minimum(least[:-1], step[1:], out=least[:-1])
        this += least
    there, back = np.split(paths, 2, axis=2)
    return there + back[::-1]


def _around(volume: np.ndarray, index: np.ndarray, span: int) -> np.ndarray:
    """The values at `index`, and `span` offsets to either side."""
    chosen = np.clip(index + span * np.arange(-1, 2)[:, None, None], 0, len(volume) - 1)
    return np.take_along_axis(volume, chosen, 0).astype(np.float32)
