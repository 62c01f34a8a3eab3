"""Depth as 16-bit integers, and the scales that files do not record."""

import math

import numpy as np

SATURATED = 65535  # what sensors and clipping exporters write for "too far"
USUAL_SCALES = (
    "1000 (millimetres: RealSense D400, iPhone, Kinect, ROS), 256 (KITTI, VOID), 5000 (TUM), "
    "4000 (L515), 10000 (D405)"
)


def check_scale(option: str, scale: float | None) -> None:
    """Raises unless `scale` is None or a positive number."""
    if scale is not None and not 0 < scale < math.inf:
        raise ValueError(f"{option} must be a positive number of units per metre, not {scale}")


def quantise(depth: np.ndarray, scale: float) -> tuple[np.ndarray, int]:
    """`depth`·`scale` as uint16, and how many depths did not fit. Those become 0: no depth."""
    codes = np.rint(depth * np.float32(scale))
    fits = (codes > 0) & (codes < SATURATED)
    lost = np.count_nonzero(depth > 0) - np.count_nonzero(fits)
    return np.where(fits, codes, 0).astype(np.uint16), int(lost)
