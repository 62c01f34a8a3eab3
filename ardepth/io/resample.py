"""Resizes a prior without mixing its holes into the pixels around them."""

import math

import numpy as np
from PIL import Image

from ardepth.problem.camera import Shape


def same_aspect(a: Shape, b: Shape, tolerance: float) -> bool:
    """Whether two sizes can show one view, to within `tolerance` and the rounding of a side."""
    return abs(math.log(a[0] * b[1] / (a[1] * b[0]))) <= tolerance + 0.5 / min(*a, *b)


def resize_prior(prior: np.ndarray, shape: Shape, blend_zeros: bool = True) -> np.ndarray:
    """Resizes a float32 map bilinearly over its finite values. Its holes stay holes, as NaN.

    Without `blend_zeros`, zeros stay zeros and are mixed into no other pixel, as they may be sky.
    """

    def resize(values: np.ndarray, how: Image.Resampling) -> np.ndarray:
        return np.asarray(Image.fromarray(values).resize((shape[1], shape[0]), how))

    known = np.isfinite(prior) & ((prior != 0) | blend_zeros)
    if known.all():
        return resize(prior, Image.Resampling.BILINEAR)
    total, weight = (
        resize(np.where(known, values, np.float32(0)), Image.Resampling.BILINEAR)
        for values in (prior, np.float32(1))
    )
    holes = np.where(resize(prior == 0, Image.Resampling.NEAREST), *np.float32([0, np.nan]))
    return np.divide(total, weight, out=holes, where=resize(known, Image.Resampling.NEAREST))
