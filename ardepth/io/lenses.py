"""Turns distortion coefficients, and the name that a tool gives their model, into a lens."""

import re
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ardepth.problem.lens import OpenCVLens
from ardepth.runtime.files import Unusable

LensModel = Literal["auto", "opencv", "fisheye", "rectified"]
_FISHEYE = "fisheye|equi(distant)?|kannala.?brandt4?"
_RADIAL = "opencv|plumb_bob|rational_polynomial|rad(ial)?.?tan(gential)?|.*brown.conrady"


def make_lens(coefficients: ArrayLike, model: str = "") -> OpenCVLens | None:
    """The lens that OpenCV's coefficients describe, or None if it does not distort."""
    numbers, model = np.ravel(coefficients).astype(float), model.strip().lower()
    if not np.isfinite(numbers).all():
        raise Unusable("its distortion coefficients are not finite")
    if re.fullmatch(_FISHEYE, model):
        if numbers.size < 4 or numbers[4:].any():
            raise Unusable(f"a fisheye lens has 4 distortion coefficients, not {numbers.size}")
        return OpenCVLens(tuple(numbers[:4].tolist()), fisheye=True)
    if model == "none" or not numbers.any():
        return None
    if not model and numbers.size == 4:
        raise Unusable(
            "4 distortion coefficients could be k1, k2, p1, p2 or a fisheye's k1 to k4: "
            "pass --lens opencv or --lens fisheye"
        )
    if model and not re.fullmatch(_RADIAL, model):
        raise Unusable(f"its distortion model, {model}, is not radial-tangential or fisheye")
    if numbers.size not in (4, 5, 8, 12, 14) or numbers[12:].any():
        raise Unusable(
            f"has {numbers.size} distortion coefficients, not OpenCV's 4, 5, 8 or 12 "
            "(a tilted sensor's are not supported)"
        )
    return OpenCVLens(tuple(numbers[:12].tolist()))
