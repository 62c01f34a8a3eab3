"""A sensor's measurements in one image, with their positions, depths and noise."""

import dataclasses
from collections.abc import Iterable

import jax.numpy as jnp
import numpy as np

from ardepth.problem.camera import Shape
from ardepth.problem.cells import at_centres
from ardepth.problem.checks import check_same_view


@dataclasses.dataclass(frozen=True)
class Measurements:
    """Measurements as a list of points with (N,) arrays, or as a grid of (h, w) cells.

    A grid covers the whole image, and a depth of 0 in it means none. `listed` makes it a list.
    """

    shape: Shape  # of the image, whose first pixel's centre is (0, 0)
    u: np.ndarray  # column, with its fraction
    v: np.ndarray  # row
    depth: np.ndarray  # float32
    sigma: np.ndarray | None = None  # relative standard deviation, where the source gives one
    confidence: np.ndarray | None = None  # positive, in the sensor's own units
    footprint: tuple[float, float] = (0, 0)  # height and width of the pixels that each averages
    # From structure from motion:
    track: np.ndarray | None = None  # the 3D point's number, which is the same in every image
    track_length: np.ndarray | None = None  # how many images observe it
    error: np.ndarray | None = None  # its mean reprojection error, in the model's pixels

    @classmethod
    def of_grid(cls, depth: np.ndarray, shape: Shape) -> Measurements:
        """Makes a grid from a depth map of any size that covers an image of size `shape`."""
        v, u = np.ogrid[: depth.shape[0], : depth.shape[1]]
        return cls(depth.shape, u, v, depth, footprint=(1, 1)).resized(shape)

    def resized(self, shape: Shape) -> Measurements:
        """The same measurements in the same view at another size."""
        y, x = (new / old for new, old in zip(shape, self.shape, strict=True))
        u, v = (self.u + 0.5) * x - 0.5, (self.v + 0.5) * y - 0.5
        footprint = self.footprint[0] * y, self.footprint[1] * x
        return dataclasses.replace(self, shape=shape, u=u, v=v, footprint=footprint)

    def listed(self, keep: np.ndarray | bool = True) -> Measurements:
        """A list of the measurements that have a depth, lie in the image and pass `keep`."""
        keep = keep & (self.depth > 0) & inside(self.u, self.v, self.shape)
        arrays = {name: a for name, a in vars(self).items() if isinstance(a, np.ndarray)}
        kept: dict = {name: np.broadcast_to(a, keep.shape)[keep] for name, a in arrays.items()}
        return dataclasses.replace(self, **kept)

    def pixels(self) -> tuple[np.ndarray, ...]:
        """Each measurement's row and column, for indexing an image."""
        return _pixels(self.v, self.u)

    def depth_map(self) -> np.ndarray:
        """The map to pass to `complete`. It has the image's size, unless it is a coarse grid."""
        if self.depth.ndim == 1:
            return rasterise([(self.u, self.v, self.depth)], self.shape)
        grid = reduce_measurements(self.depth, self.shape)
        try:
            check_same_view(self.shape, grid.shape)
        except ValueError:  # not a grid that `complete` matches as cells
            return np.asarray(at_centres(jnp.asarray(grid), self.shape))
        return grid

    def sigma_map(self) -> np.ndarray:
        """The σ of each measurement in `depth_map`, and 0 elsewhere."""
        shown = self
        if self.depth.ndim == 1:
            shown = self.listed()
            shown = shown.listed(shown.depth == shown.depth_map()[shown.pixels()])
        assert shown.sigma is not None
        # A positive σ takes the same way through `depth_map` as its depth.
        sigma = np.maximum(shown.sigma, 1e-20, dtype=np.float32) * (shown.depth > 0)
        return dataclasses.replace(shown, depth=sigma).depth_map()


def inside(u: np.ndarray, v: np.ndarray, shape: Shape) -> np.ndarray:
    """Which positions fall in an image."""
    return (u >= -0.5) & (u < shape[1] - 0.5) & (v >= -0.5) & (v < shape[0] - 0.5)


def rasterise(chunks: Iterable[tuple[np.ndarray, ...]], shape: Shape) -> np.ndarray:
    """Draws chunks of (u, v, depth) into a map. Each pixel gets its nearest depth, or 0."""
    nearest = np.full(shape, np.inf, np.float32)
    for u, v, depth in chunks:
        keep = np.flatnonzero(inside(u, v, shape) & (depth > 0))
        rows, columns = _pixels(v[keep], u[keep])
        np.minimum.at(nearest.ravel(), rows * shape[1] + columns, depth[keep].astype(np.float32))
    nearest[nearest == np.inf] = 0
    return nearest


def _pixels(*positions: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(np.add(position, 0.5, dtype=float).astype(np.intp) for position in positions)


def reduce_measurements(sparse: np.ndarray, shape: Shape) -> np.ndarray:
    """Shrinks the axes that are longer than `shape`'s; 0 means no measurement.

    Each new pixel takes the measurement nearest its centre, of those that fall in it. A mean would
    invent depths at edges, a minimum is biased by noise, and plain resizing drops isolated points.
    """
    for axis, (old, new) in enumerate(zip(sparse.shape, shape, strict=True)):
        if old <= new:
            continue
        position = (np.arange(old) + 0.5) * new / old
        cell = position.astype(int)
        order = np.lexsort((np.abs(position - cell - 0.5), cell))
        count = np.bincount(cell)
        start = np.cumsum(count) - count
        reduced = sparse.take(order[start], axis)
        for rank in range(1, count.max()):
            candidates = sparse.take(order[start + np.minimum(rank, count - 1)], axis)
            np.copyto(reduced, candidates, where=reduced == 0)
        sparse = reduced
    return sparse
