"""Simulated sensors that are hard but ordinary, beside the evaluation's patterns."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import ndimage

from ardepth.evaluation.patterns import PATTERNS, corrupt, observe, random_points

Generator = np.random.Generator


def _within(truth: np.ndarray, rows: tuple[float, float], columns: float = 1) -> np.ndarray:
    down, across = np.indices(truth.shape) / np.reshape(truth.shape, (2, 1, 1))
    return truth * ((rows[0] <= down) & (down < rows[1]) & (across < columns))


def _one_bad(truth: np.ndarray, rng: Generator) -> np.ndarray:
    sparse = random_points(truth, 12, rng)
    sparse.flat[rng.choice(np.flatnonzero(sparse))] *= 5
    return sparse


def _line(truth: np.ndarray, rng: Generator) -> np.ndarray:
    sparse, middle = np.zeros_like(truth), np.s_[len(truth) // 2, ::2]
    sparse[middle] = truth[middle]
    return sparse


def _short_range(truth: np.ndarray, rng: Generator) -> np.ndarray:
    near = truth * (truth < np.quantile(truth[truth > 0], 0.15))
    return corrupt(random_points(near, 2000, rng), rng, 0.01, 0)


def _zones(truth: np.ndarray, rng: Generator) -> np.ndarray:
    zones = [np.array_split(band, 8, axis=1) for band in np.array_split(truth, 8)]
    return np.array(
        [[z[z > 0].mean() if (z > 0).mean() > 0.5 else 0 for z in b] for b in zones], "f4"
    )


def _dense_noisy(truth: np.ndarray, rng: Generator) -> np.ndarray:
    holes = ndimage.gaussian_filter(rng.standard_normal(truth.shape), 15) > 0.015
    return corrupt(truth * ~holes, rng, 0.02, 0)


SENSORS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "five": lambda truth, rng: random_points(truth, 5, rng),
    "one_bad_of_12": _one_bad,
    "bad_30_percent": lambda truth, rng: corrupt(random_points(truth, 500, rng), rng, 0, 0.3),
    "line": _line,
    "floor": lambda truth, rng: random_points(_within(truth, (5 / 6, 1)), 300, rng),
    "corner": lambda truth, rng: random_points(_within(truth, (0, 0.3), 0.3), 300, rng),
    "short_range": _short_range,
    "zones": _zones,
    "shifted": lambda truth, rng: np.roll(random_points(truth, 5000, rng), (3, 7), (0, 1)),
    "unshifted": lambda truth, rng: random_points(truth, 5000, rng),
    "dense_noisy": _dense_noisy,
}


def observations(
    truth: np.ndarray, names: Sequence[str], seed: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """(name, sparse, truth, scored) for patterns and SENSORS. A sensor is scored everywhere."""
    for name in names:
        if name in PATTERNS:
            sparse, scored = observe(truth, name, seed=seed)
        else:
            sparse, scored = SENSORS[name](truth, np.random.default_rng(seed)), truth > 0
        if scored.any() and sparse.any():
            yield name, sparse, truth, scored
