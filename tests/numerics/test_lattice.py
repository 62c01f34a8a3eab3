"""Blurring and sharing on a lattice, against SciPy and direct sums."""

import numpy as np
from scipy import ndimage

from ardepth.numerics.lattice import blur_onto, soften, splat

RNG = np.random.default_rng(0)
FIELDS = RNG.random((2, 6, 9), np.float32)


def test_soften_is_a_narrow_gaussian_sum():
    line = np.exp(-0.5 * (np.arange(-3, 4) / 0.4) ** 2)
    expected = ndimage.correlate(FIELDS, np.outer(line, line)[None], mode="constant")
    np.testing.assert_allclose(soften(FIELDS, 0.4), expected, atol=1e-4)


def test_a_blur_onto_a_finer_lattice_is_centred_and_has_a_margin():
    sigmas = np.float32([1.5, 4])
    found = blur_onto(FIELDS, sigmas, (12, 18), margin=1)
    old, new = 2 * np.indices((6, 9)) + 0.5, np.indices((14, 20)) - 1
    squared = ((new[..., None, None] - old[:, None, None]) ** 2).sum(axis=0)
    for blurred, sigma in zip(found, sigmas, strict=True):
        expected = np.einsum("ijkl,nkl->nij", np.exp(-0.5 * squared / sigma**2), FIELDS)
        np.testing.assert_allclose(blurred, expected, rtol=1e-5)


def test_splat_is_the_transpose_of_bilinear_sampling():
    position, values = RNG.random((2, 200), np.float32), RNG.random((2, 200), np.float32)
    index = position * np.array([[6], [9]]) - 0.5
    for shared, field, value in zip(
        splat(position, [*values], (6, 9)), FIELDS, values, strict=True
    ):
        sampled = ndimage.map_coordinates(field, index, order=1, mode="nearest")
        np.testing.assert_allclose(np.sum(shared * field), sampled @ value, rtol=1e-5)
