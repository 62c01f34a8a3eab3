import numpy as np
import pytest

import ardepth
from ardepth.evaluation import linearity

SHAPE = (96, 128)
PRIOR = np.linspace(0.5, 2, np.prod(SHAPE), dtype=np.float32).reshape(SHAPE)


def sampled(truth, where=True):
    return truth * (np.arange(truth.size).reshape(SHAPE) % 37 == 0) * where


def test_the_sample_is_held_out_and_repeatable():
    scored = PRIOR > 1
    pixels = linearity.held_out_sample(scored)
    assert np.unique(pixels).size == 6000 and scored.flat[pixels].all()
    assert np.array_equal(pixels, linearity.held_out_sample(scored))
    assert linearity.held_out_sample(PRIOR > 1.9).size == np.sum(PRIOR > 1.9)


def test_median_path_against_a_loop_over_bins():
    rng = np.random.default_rng(0)
    predicted = np.append(rng.normal(3, 0.4, 3000), np.zeros(100))
    measured = predicted + rng.normal(0.1, 0.2, predicted.size)
    bins = [(predicted >= 0.05 * i) & (predicted < 0.05 * (i + 1)) for i in range(1, 200)]
    expected = [(np.median(predicted[b]), np.median(measured[b])) for b in bins if b.sum() >= 30]
    np.testing.assert_allclose(np.transpose(linearity.median_path(predicted, measured)), expected)


def test_trend_error_weights_bins_equally():
    predicted = np.repeat([1.01, 2.01, 3.01], [300, 30, 29])
    measured = predicted + np.repeat([0.02, -0.1, 5], [300, 30, 29])
    assert linearity.trend_error(linearity.median_path(predicted, measured)) == pytest.approx(6)
    assert np.isnan(linearity.trend_error(linearity.median_path(predicted[:9], measured[:9])))


@pytest.mark.parametrize("lam", [-8.0, -1.0, 2.0])
def test_pearson_is_one_only_in_the_true_coordinate(lam):
    depth = 1000 * (0.7 * PRIOR.ravel() ** lam + 0.3) ** (1 / lam)
    assert linearity.pearson(PRIOR.ravel(), depth, lam) == pytest.approx(1, abs=1e-9)
    assert linearity.pearson(PRIOR.ravel(), depth, -lam) < 0.999
    assert np.isnan(linearity.pearson(PRIOR.ravel(), 0 * depth + 2, lam))


def test_gain_is_the_slope_of_the_response_to_a_disparity():
    response = ardepth.fit_response(1 / PRIOR, sampled(3 / (0.7 / PRIOR + 0.3)))
    values = 1 / np.linspace(0.6, 1.9, 50)
    depth, gain = linearity.gain_curve(response, values)
    slope = np.gradient(depth, linearity.relative_depth(response, values))
    np.testing.assert_allclose(gain[1:-1], slope[1:-1], rtol=1e-3)


def test_sweep_finds_the_true_coordinate_and_the_infeasible_ones():
    truth = 3 * PRIOR**2
    pixels = linearity.held_out_sample(PRIOR > 0)
    sweep = linearity.sweep_coordinates(
        PRIOR, sampled(truth, PRIOR > 1.2), truth, pixels, [0, 1], prior_kind="depth"
    )
    assert sweep.absrel[0] < 1e-4 and sweep.absrel[1] > 0.05 and sweep.mae[1] > 0.05
    # A line in depth through the far part of a parabola is negative at the near end.
    assert sweep.feasible.tolist() == [True, False]


def test_one_very_far_pixel_makes_a_coordinate_infeasible():
    """The best line in disparity passes infinity at a prior of 5, beyond every anchor."""
    truth = 3 / (1 / PRIOR - 0.2)
    sparse, pixels = sampled(truth), linearity.held_out_sample(PRIOR > 1)
    distant = PRIOR.copy()
    distant[0, 1] = 1e8
    near, far = (
        linearity.sweep_coordinates(prior, sparse, truth, pixels, [-3, -1, 0], prior_kind="depth")
        for prior in (PRIOR, distant)
    )
    assert near.feasible.all() and far.feasible.tolist() == [False, False, True]


def test_a_steep_prior_fits_at_any_lam_but_bad_input_raises():
    steep, pixels = PRIOR**24, linearity.held_out_sample(PRIOR > 1)
    sparse = np.where(PRIOR.max() == PRIOR, PRIOR, 0)  # one anchor; P^10 is beyond float32
    sweep = linearity.sweep_coordinates(steep, sparse, PRIOR, pixels, [0, 10], prior_kind="depth")
    assert sweep.absrel[1] == pytest.approx(sweep.absrel[0], rel=1e-3)  # D ∝ P in both
    with pytest.raises(ValueError, match="no measurement"):
        linearity.sweep_coordinates(steep, 0 * sparse, PRIOR, pixels, [0], prior_kind="depth")


def test_a_merged_path_reaches_the_sparse_far_end():
    near, far = np.linspace(5, 6, 3000, endpoint=False), np.linspace(10, 80, 600)
    predicted, measured = np.r_[near, far], np.r_[near, 1.5 * far]
    paper, merged = (linearity.median_path(predicted, measured, merge=m) for m in (False, True))
    assert paper.predicted.max() < 6 and linearity.trend_error(paper) == 0
    np.testing.assert_array_equal(merged.predicted[:20], paper.predicted)
    assert merged.predicted.max() > 75 and linearity.trend_error(merged) == pytest.approx(
        1125, 0.01
    )
