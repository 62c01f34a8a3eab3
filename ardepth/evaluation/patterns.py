"""Observation patterns: which measurements a method gets, and where it is scored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

GRID_STRIDE = 7.5


class Observation(NamedTuple):
    """Measurements drawn from true depth."""

    sparse: np.ndarray  # (H, W) float32; 0 means none
    scored: np.ndarray  # (H, W) mask of held-out pixels with true depth


# A pattern maps true depth to its measurements and the region that it is scored in.
Pattern = Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray | bool]]


def cell_means(truth: np.ndarray, stride: float = GRID_STRIDE) -> np.ndarray:
    """The mean true depth of each grid cell, at the cell's centre if the truth is known there."""
    sums, counts, centres = truth.astype(np.float64), (truth > 0).astype(np.int32), []
    for axis, size in enumerate(truth.shape):
        cells = max(round(size / stride), 1)
        starts = -(-np.arange(cells) * size // cells)  # pixel y lies in cell y·cells // size
        sums, counts = (np.add.reduceat(a, starts, axis) for a in (sums, counts))
        centres.append(((np.arange(cells) + 0.5) * size / cells).astype(int))
    sparse = np.zeros(truth.shape, np.float32)
    sparse[np.ix_(*centres)] = sums / np.maximum(counts, 1)
    return sparse * (truth > 0)


def random_points(truth: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` pixels of the truth, or all of them if it has fewer."""
    known = np.flatnonzero(truth > 0)
    chosen = rng.choice(known, min(count, known.size), replace=False)
    sparse = np.zeros(truth.shape, np.float32)
    sparse.flat[chosen] = truth.flat[chosen]
    return sparse


def corrupt(
    sparse: np.ndarray, rng: np.random.Generator, noise: float = 0.01, outliers: float = 0.05
) -> np.ndarray:
    """Relative Gaussian `noise` on all measurements, and a share of them off by e^±(0.3 to 1)."""
    index = np.flatnonzero(sparse)
    factor = 1 + noise * rng.standard_normal(index.size)
    wrong = rng.choice(index.size, round(outliers * index.size), replace=False)
    factor[wrong] *= np.exp(rng.choice([-1, 1], wrong.size) * rng.uniform(0.3, 1, wrong.size))
    noisy = sparse.copy()
    noisy.flat[index] *= factor
    return noisy


def scan_lines(truth: np.ndarray, rng: np.random.Generator, lines: int = 16) -> np.ndarray:
    """Every second column of `lines` rings of a spinning LiDAR, curved away from the horizon."""
    height, width = truth.shape
    columns = np.arange(0, width, 2)
    secant = np.hypot(1, (columns - width / 2) / (0.8 * max(height, width)))
    elevations = ((np.arange(lines) + rng.uniform(0.25, 0.75)) / lines - 0.5) * height
    rows = np.floor(height / 2 + np.outer(elevations, secant)).astype(int)
    inside = (rows >= 0) & (rows < height)
    hit = np.zeros(truth.shape, bool)
    hit[rows[inside], np.broadcast_to(columns, rows.shape)[inside]] = True
    return truth * hit


def blobs(shape: tuple[int, ...], rng: np.random.Generator, count: int = 8) -> np.ndarray:
    """A mask of `count` ellipses, whose radii are 5% to 15% of the image's sides."""
    rows, columns = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in shape)
    mask = np.zeros(shape, bool)
    for y, x, ry, rx in rng.uniform((0.1, 0.1, 0.05, 0.05), (0.9, 0.9, 0.15, 0.15), (count, 4)):
        mask |= ((columns - x) / rx) ** 2 < 1 - ((rows[:, None] - y) / ry) ** 2
    return mask


def _cutoff(truth: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The grid, from a sensor whose range covers the nearest 70% of the pixels."""
    depths = truth[truth > 0]
    limit = np.quantile(depths, 0.7) if depths.size else 0
    far = truth > limit
    return cell_means(truth * ~far), far


def _random(count: int) -> Pattern:
    return lambda truth, rng: (random_points(truth, count, rng), True)


def _middle(shape: tuple[int, ...]) -> np.ndarray:
    height, width = shape
    mask = np.zeros(shape, bool)
    mask[height // 4 : height - height // 4, width // 4 : width - width // 4] = True
    return mask


def _without(sparse: np.ndarray, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sparse * ~region, region


PATTERNS: dict[str, Pattern] = {
    "grid": lambda truth, rng: (cell_means(truth), True),
    "central": lambda truth, rng: _without(cell_means(truth), _middle(truth.shape)),
    "outer": lambda truth, rng: _without(cell_means(truth), ~_middle(truth.shape)),
    "random500": _random(500),
    "noisy500": lambda truth, rng: (corrupt(random_points(truth, 500, rng), rng), True),
    "random20": _random(20),
    "random100": _random(100),
    "random20000": _random(20_000),
    "lidar": lambda truth, rng: (scan_lines(truth, rng), True),
    "cutoff": _cutoff,
    "holes": lambda truth, rng: _without(truth, blobs(truth.shape, rng)),
}
PAPER_PATTERNS = ("grid", "central", "outer")
MAIN_PATTERNS = (*PAPER_PATTERNS, "random500", "noisy500")
# These follow the field's benchmarks, which score every pixel with true depth, measured or not.
SENSOR, NYU500 = BENCHMARKS = ("sensor", "nyu500")


def check_pattern(pattern: str, benchmarks: bool = False) -> None:
    if pattern not in (known := (*PATTERNS, *(BENCHMARKS if benchmarks else ()))):
        raise ValueError(f"pattern must be one of {known}, not {pattern!r}")


def observe(truth: np.ndarray, pattern: str, *, seed: int = 0) -> Observation:
    """Draws one of PATTERNS from true depth (0 means none). A measured pixel is never scored."""
    check_pattern(pattern)
    sparse, region = PATTERNS[pattern](truth, np.random.default_rng(seed))
    return Observation(sparse, (truth > 0) & (sparse == 0) & region)
