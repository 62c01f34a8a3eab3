"""Simulated priors: true depth with the kinds of error that monocular networks make."""

import numpy as np
from scipy import ndimage


def simulate_prior(
    depth: np.ndarray,
    *,
    lam: float = -0.5,
    labels: np.ndarray | None = None,
    drift: float = 0.04,
    object_offset: float = 0.03,
    softness: float = 1.0,
    seed: int = 0,
) -> np.ndarray:
    """A simulated relative-depth prior, which is 0 wherever `depth` is.

    Args:
        depth: (H, W) true depth; 0 means none.
        lam: the coordinate in which the prior is affine to depth.
        labels: (H, W) object indices. Without them, bands of depth shift smoothly as objects would.
        drift: the standard deviation, in log depth, of a smooth error across the image.
        object_offset: the standard deviation of each object's own error.
        softness: the blur of depth edges, in pixels at a width of 640.
        seed: chooses the errors.
    """
    rng = np.random.default_rng(seed)
    known = depth > 0
    log_depth = np.log(np.where(known, depth, 1), dtype=np.float32)
    if labels is None:
        offsets = np.sqrt(2) * np.sin(4 * log_depth + rng.uniform(0, 2 * np.pi))
    else:
        offsets = rng.standard_normal(int(labels.max()) + 1)[labels]
    log_depth += object_offset * offsets + drift * _smooth_field(depth.shape, rng)

    sigma = softness * max(depth.shape) / 640
    weight = ndimage.gaussian_filter(known.astype(np.float32), sigma)
    log_depth = ndimage.gaussian_filter(log_depth * known, sigma)[known] / weight[known]

    # P^λ is affine in D^λ. The offset is positive, so that P exists at every depth.
    y = log_depth.astype(np.float64) - log_depth.mean()
    share = 0.3 * min(abs(lam), 1)
    x = np.log1p((1 - share) * np.expm1(lam * y)) / lam if lam else 0.7 * y
    prior = np.zeros(depth.shape, np.float32)
    prior[known] = np.exp(x)
    return prior


def _smooth_field(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A random sum of long waves with unit variance, the same at any resolution."""
    order = np.arange(6)
    amplitude = rng.standard_normal((6, 6)) / (1 + order[:, None] + order[None]) ** 1.5
    amplitude[0, 0] = 0
    rows, columns = (np.cos(np.pi * np.outer((np.arange(n) + 0.5) / n, order)) for n in shape)
    field = rows @ amplitude @ columns.T
    return field / max(field.std(), 1e-12)
