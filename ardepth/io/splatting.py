"""The depth that 3D Gaussian Splatting trains on: 16-bit inverse depth, and each image's scale."""

import numpy as np

from ardepth.problem.checks import SATURATED

PARAMETERS = "depth_params.json"
LEVELS = 2**16  # its reader takes scale·value/LEVELS + offset as inverse depth
HEADROOM = 4  # how much nearer than the nearest points a surface may be
SPREAD = 4  # between scales; training ignores an image whose scale is off the median by 5×


def choose_scales(depths: dict[str, np.ndarray]) -> dict[str, float]:
    """Each image's scale from its points' depths. One with no point gets that of all points."""

    def scale(depth: np.ndarray) -> float:
        return HEADROOM / float(np.percentile(depth, 1)) if depth.size else 0.0

    common = scale(np.concatenate([*depths.values()]))
    return {name: min(max(scale(depth), common), SPREAD * common) for name, depth in depths.items()}


def encode_inverse_depth(depth: np.ndarray, scale: float) -> np.ndarray:
    """The uint16 image. No depth becomes 0, and a depth too near for `scale` is clipped."""
    inverse = np.divide(LEVELS, scale * depth, out=np.zeros_like(depth), where=scale * depth > 0)
    return np.minimum(np.rint(inverse), SATURATED).astype(np.uint16)
