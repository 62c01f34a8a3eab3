"""The depth format of 3D Gaussian Splatting: 16-bit inverse depth, with a scale per image."""

import numpy as np

from ardepth.problem.checks import SATURATED

PARAMETERS = "depth_params.json"
LEVELS = 2**16  # its reader computes inverse depth as scale·value/LEVELS + offset
HEADROOM = 4  # a surface may be this many times nearer than the nearest points
# The largest ratio of two scales, since training ignores an image whose scale is 5× off the median.
SPREAD = 4


def choose_scales(depths: dict[str, np.ndarray]) -> dict[str, float]:
    """Chooses each image's scale from its points' depths, or from all points if it has none."""

    def scale(depth: np.ndarray) -> float:
        return HEADROOM / float(np.percentile(depth, 1)) if depth.size else 0.0

    common = scale(np.concatenate([*depths.values()]))
    return {name: min(max(scale(depth), common), SPREAD * common) for name, depth in depths.items()}


def encode_inverse_depth(depth: np.ndarray, scale: float) -> np.ndarray:
    """Encodes depth as uint16. A missing depth becomes 0, and one that is too near is clipped."""
    inverse = np.divide(LEVELS, scale * depth, out=np.zeros_like(depth), where=scale * depth > 0)
    return np.minimum(np.rint(inverse), SATURATED).astype(np.uint16)
