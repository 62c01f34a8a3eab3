"""The depth that 3D Gaussian Splatting trains on: 16-bit inverse depth, and a scale an image."""

import numpy as np

from ardepth.io.colmap import SparseModel
from ardepth.io.units import SATURATED, quantise

PARAMETERS = "depth_params.json"
LEVELS = 2**16  # its reader takes scale·value/LEVELS + offset as inverse depth
HEADROOM = 4  # how much nearer than the model's nearest points a surface may be


def common_scale(model: SparseModel) -> float:
    """One scale for all images: training ignores an image whose scale is far from the others'."""
    depths = np.concatenate([view.points[:, 2] for view in model.views.values()])
    return HEADROOM / float(np.percentile(depths[depths > 0], 1))


def encode_inverse_depth(depth: np.ndarray, scale: float) -> tuple[np.ndarray, float]:
    """The uint16 image and its scale: `scale`, unless the image needs more. No depth gives 0."""
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
    scale = max(scale, float(inverse.max()) * LEVELS / (SATURATED - 1))
    return quantise(inverse, LEVELS / scale)[0], scale
