"""Each pixel's nearest anchors, exactly, and faster than by one tree query a pixel."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.spatial import KDTree

TILE = 4
CANDIDATES = 16
_TILES_AT_ONCE = 2048
_FAR = np.iinfo(np.uint32).max


def nearest_anchors(
    anchors: np.ndarray, wanted: np.ndarray, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields n flat pixel indices, their (count, n) nearest `anchors` and the squared distances.

    `anchors` holds flat pixel indices too, and the neighbours are positions in it. All pixels of
    the mask `wanted` are covered, and some others. Those of a tile choose among the anchors nearest
    to its centre; one for which an anchor off that list could be nearer asks the tree itself.
    """
    count, shape = min(count, anchors.size), wanted.shape
    points = np.stack(np.unravel_index(anchors, shape)).astype(np.int32)
    tree = KDTree(points.T, balanced_tree=False, compact_nodes=False)
    for axis, size in enumerate(shape):
        wanted = np.logical_or.reduceat(wanted, np.arange(0, size, TILE), axis)
    corners = TILE * np.array(np.nonzero(wanted), np.int32)
    middle = (TILE - 1) / 2
    within = np.indices((TILE, TILE), np.int32).reshape(2, -1, 1)
    last = np.array(shape, np.int32).reshape(2, 1, 1) - 1
    for start in range(0, corners.shape[1], _TILES_AT_ONCE):
        tiles = corners[:, start : start + _TILES_AT_ONCE]
        pixels = np.minimum(tiles[:, None] + within, last)
        reach, listed = tree.query(tiles.T + middle, CANDIDATES)
        nearest, squared = _choose(points, listed.T, pixels, count)
        margin = reach[:, -1] - np.hypot(*(pixels - tiles[:, None] - middle))
        unsure = np.sqrt(squared[-1]) > margin
        distance, found = tree.query(pixels[:, unsure].T, range(1, count + 1))
        nearest[:, unsure], squared[:, unsure] = found.T, distance.T**2
        flat = pixels[0] * shape[1] + pixels[1]
        yield flat.ravel(), nearest.reshape(count, -1), squared.reshape(count, -1)


def _choose(
    points: np.ndarray, listed: np.ndarray, pixels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest of each tile's (CANDIDATES, tiles) `listed` points to its `pixels`."""
    tiles = listed.shape[1]
    padding = (0, 0), (0, 0), (0, _TILES_AT_ONCE - tiles)  # one shape, so one compilation
    places = np.pad(np.take(points, listed, 1, mode="clip"), padding)
    present = np.pad(listed < points.shape[1], padding[1:])
    keys = np.asarray(_smallest_keys(places, present, np.pad(pixels, padding), count))[..., :tiles]
    return listed[keys % CANDIDATES, np.arange(tiles)], (keys // CANDIDATES).astype(np.float32)


@partial(jax.jit, static_argnames="count")
def _smallest_keys(places: Array, present: Array, pixels: Array, count: int) -> Array:
    """The smallest of CANDIDATES × squared distance + rank, by insertion: XLA's sort is slow."""

    def insert(rank: Array, best: list[Array]) -> list[Array]:
        dy, dx = (pixels[axis] - places[axis, rank][None] for axis in (0, 1))
        key = (dy * dy + dx * dx).astype(jnp.uint32) * CANDIDATES + rank.astype(jnp.uint32)
        key = jnp.where(present[rank][None], key, jnp.uint32(_FAR))
        lower = [jnp.zeros_like(key), *best]
        return [jnp.clip(key, low, high) for low, high in zip(lower, best, strict=False)]

    far = jnp.full(pixels.shape[1:], _FAR, jnp.uint32)
    return jnp.stack(lax.fori_loop(0, CANDIDATES, insert, [far] * count))
