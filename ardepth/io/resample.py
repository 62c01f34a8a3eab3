"""Brings maps of one view to one size, without letting holes or far surfaces bleed."""

import math

import numpy as np
from PIL import Image

from ardepth.io.cameras import Shape


def same_aspect(a: Shape, b: Shape, tolerance: float) -> bool:
    """Whether two sizes can show one view, to within `tolerance` and the rounding of a side."""
    return abs(math.log(a[0] * b[1] / (a[1] * b[0]))) <= tolerance + 0.5 / min(*a, *b)


def resize_prior(prior: np.ndarray, shape: Shape) -> np.ndarray:
    """Bilinear resizing of a float32 map over its finite values. Its holes stay holes, as NaN."""

    def resize(values: np.ndarray, how: Image.Resampling) -> np.ndarray:
        return np.asarray(Image.fromarray(values).resize((shape[1], shape[0]), how))

    known = np.isfinite(prior)
    if known.all():
        return resize(prior, Image.Resampling.BILINEAR)
    total, weight = (
        resize(np.where(known, values, np.float32(0)), Image.Resampling.BILINEAR)
        for values in (prior, np.float32(1))
    )
    holes = np.full(shape, np.nan, np.float32)
    return np.divide(total, weight, out=holes, where=resize(known, Image.Resampling.NEAREST))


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
