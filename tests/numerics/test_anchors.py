import jax
import numpy as np
import pytest
from scipy.stats import kendalltau

from ardepth.numerics.samples import MAX_ANCHORS, concordance, locate


@pytest.mark.parametrize("density", [0, 0.01, 0.5, 1])
def test_locate_lists_every_pixel_up_to_its_limit(density):
    mask = np.random.default_rng(0).random((37, 53)) < density
    index, used = jax.jit(locate)(mask)
    np.testing.assert_array_equal(index[used], np.flatnonzero(mask))


def test_locate_samples_a_dense_map_evenly_in_both_directions():
    index, used = jax.jit(locate)(np.ones((1024, 1024), bool))
    assert used.all() and np.unique(index).size == MAX_ANCHORS
    for coordinate in np.divmod(np.asarray(index), 1024):
        np.testing.assert_allclose(np.bincount(coordinate // 8), MAX_ANCHORS / 128, rtol=0.1)


def test_concordance_is_kendalls_tau_without_ties():
    x, noise = np.random.default_rng(0).standard_normal((2, 400)).astype(np.float32)
    expected = kendalltau(x[:300], (x + noise)[:300]).statistic
    assert jax.jit(concordance)(x, x + noise, 300) == pytest.approx(expected, abs=1e-5)
