"""A 3-D texture, so that a point of the world looks the same from every camera."""

import numpy as np

WAVELENGTHS = 1.6 / 2.0 ** np.arange(7)  # of each octave, in metres
WAVES = 9  # in each octave, in random directions


def mottle(points: np.ndarray, footprint: np.ndarray, seed: int) -> np.ndarray:
    """A pattern from −1 to 1 at (3, H, W) points, whose pixels are `footprint` metres wide.

    Waves that are too short for the pixels fade, as a lens would blur them.
    """
    rng = np.random.default_rng(seed)
    total = np.zeros(footprint.shape, np.float32)
    for wavelength in WAVELENGTHS:
        directions = rng.standard_normal((WAVES, 3))
        lengths = wavelength * rng.uniform(0.7, 1.4, WAVES) * np.linalg.norm(directions, axis=1)
        waves = np.c_[2 * np.pi * directions / lengths[:, None], rng.uniform(0, 2 * np.pi, WAVES)]
        octave = sum(
            np.sin(a * points[0] + b * points[1] + c * points[2] + phase)
            for a, b, c, phase in waves.astype(np.float32)
        )
        total += octave * np.exp(-np.square(2.5 * footprint / float(wavelength)))
    return np.tanh(total / 4)
