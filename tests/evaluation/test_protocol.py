"""Patterns, scores and aggregates."""

import numpy as np
import pandas as pd
import pytest

from ardepth.evaluation.aggregates import MACRO, summarise
from ardepth.evaluation.cases import Case
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.metrics import benchmark_errors, fill_gaps
from ardepth.evaluation.patterns import PATTERNS, observe
from ardepth.evaluation.scenes import generate_scene
from ardepth.evaluation.scoring import score
from ardepth.problem.camera import default_intrinsics
from ardepth.problem.prior import Prior

TRUTH = generate_scene("outdoor", (150, 200)).depth


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_holds_out_what_it_scores(pattern):
    sparse, scored = observe(TRUTH, pattern)
    assert sparse.dtype == np.float32 and sparse.any() and scored.any()
    assert not (scored & (sparse > 0)).any()
    assert not ((scored | (sparse > 0)) & (TRUTH == 0)).any()
    assert not observe(0 * TRUTH, pattern).sparse.any()
    if pattern.startswith("random"):
        assert np.count_nonzero(sparse) == int(pattern.removeprefix("random"))


def test_cutoff_holes_and_scan_lines():
    sparse, scored = observe(TRUTH, "cutoff")
    assert sparse.max() < TRUTH[scored].min()
    assert scored.sum() / (TRUTH > 0).sum() == pytest.approx(0.3, abs=0.01)
    sparse, scored = observe(TRUTH, "holes")
    np.testing.assert_array_equal(sparse, TRUTH * ~scored)
    lines = np.count_nonzero(observe(np.ones_like(TRUTH), "lidar").sparse, axis=0)
    assert lines[100] == 16 and not lines[1::2].any()


def flat_case(prior=None, kind="depth"):
    depth = np.full((40, 50), 2, np.float32) if prior is None else TRUTH
    prior = Prior(depth if prior is None else prior, kind)
    return Case(Frame("a/b", depth, default_intrinsics(depth.shape), {"m": prior}), "m", "grid")


def test_scores_of_a_scaled_and_of_a_tilted_plane():
    case = flat_case()
    row = score(1.1 * case.truth, case)
    assert [row[m] for m in ("absrel", "mae", "nmed")] == pytest.approx([0.1, 0.2, 0], abs=1e-4)
    rays = (np.arange(50) - 24.5) / 40
    tilted = np.tile(2 / (1 - np.tan(np.radians(20)) * rays), (40, 1))
    assert [score(tilted, case)[m] for m in ("nmed", "nmean")] == pytest.approx([20, 20], abs=0.01)


def test_a_pixel_without_depth_is_an_error_and_not_left_out():
    case = flat_case()
    depth = case.truth.copy()
    depth[:10], depth[10:20] = np.nan, np.inf
    row = score(depth, case)
    assert row["absrel"] == pytest.approx(row["missing"]) == pytest.approx(0.5, abs=0.01)
    with pytest.raises(ValueError, match=r"prediction is \(20, 50\)"):
        score(depth[:20], case)


@pytest.mark.parametrize("power, kind", [(1, "depth"), (-1, "disparity")])
def test_the_anchors_tell_an_unnamed_kind(power, kind):
    assert flat_case(9 * (TRUTH + 1) ** power, "auto").prior.kind == kind


def test_macro_is_the_unweighted_mean_and_hides_no_failure():
    rows = pd.DataFrame(
        [("a", "large", value, "") for value in range(101)]
        + [("a", "small", 10, ""), ("a", "small", np.nan, "broke")]
        + [("b", "large", 1, ""), ("b", "small", np.nan, "broke")],
        columns=["method", "subset", "absrel", "error"],
    )
    summary = summarise(rows, "absrel")
    assert list(summary.loc[("a", "large")]) == pytest.approx([7, 21, 36, 50, 64, 79, 93, 101, 0])
    assert list(summary.loc[("a", MACRO), ["p50", "entries", "failures"]]) == [30, 103, 1]
    assert np.isnan(summary.loc[("b", MACRO), "p50"])


def test_the_benchmarks_metrics_in_closed_form():
    truth, depth = np.float32([[2, 2, 2, 2]]), np.float32([[2, 2.4, 1, 0]])
    expected = {"rmse": np.sqrt(5.16 / 4), "imae": (250 / 3 + 1000) / 4, "delta1": 0.5}
    expected["irmse"] = np.sqrt(((250 / 3) ** 2 + 2 * 500**2) / 4)
    assert benchmark_errors(depth, truth, truth > 0) == pytest.approx(expected, 1e-6)


def test_gaps_are_filled_by_kittis_rule():
    depth = np.float32([[0, 0, 0, 0, 0], [0, 5, 0, 3, 0], [0] * 5, [1, 0, 0, 0, 2], [0] * 5])
    upper, lower = [5, 5, 3, 3, 3], [1, 1, 1, 1, 2]
    assert fill_gaps(depth).tolist() == [upper, upper, [0] * 5, lower, lower]
