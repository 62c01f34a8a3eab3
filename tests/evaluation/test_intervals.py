import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ardepth.evaluation.aggregates import MACRO
from ardepth.evaluation.intervals import estimate, ratios


def table(values, method="a", subset="s", frames_a_scene=1):
    frames = np.arange(len(values))
    names = {"frame": frames.astype(str), "scene": (frames // frames_a_scene).astype(str)}
    labels = {"subset": subset, "model": "m", "pattern": "p", "method": method}
    errors = np.where(np.isnan(values), "broke", "")
    return pd.DataFrame(names | labels | {"absrel": values, "error": errors})


VALUES = np.random.default_rng(0).lognormal(0, 0.3, 200)


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_an_interval_is_as_wide_as_scipys(statistic):
    row = estimate(table(VALUES), "absrel", statistic=statistic).loc["a", MACRO]
    low, high = stats.bootstrap([VALUES], getattr(np, statistic), rng=0).confidence_interval
    assert row["value"] == pytest.approx(getattr(np, statistic)(VALUES))
    assert row["high"] - row["low"] == pytest.approx(high - low, rel=0.2)


def test_more_frames_of_the_same_scenes_do_not_narrow_it():
    few, many = (
        estimate(table(np.repeat(VALUES[:6], n), frames_a_scene=n), "absrel") for n in (1, 20)
    )
    np.testing.assert_allclose(many[["low", "high"]], few[["low", "high"]])
    assert estimate(table(VALUES, frames_a_scene=200), "absrel")["low"].isna().all()


def test_a_ratio_is_paired_and_agrees_with_students_interval():
    factors = np.exp(0.01 * np.random.default_rng(1).standard_normal(6)) * 0.9
    ours = np.append(VALUES[:6] * factors, np.nan)
    row = ratios(pd.concat([table(VALUES[:7]), table(ours, "b")]), "absrel", "a").loc["b", MACRO]
    expected = np.exp(stats.ttest_1samp(np.log(factors), 0).confidence_interval())
    assert list(row[["low", "high"]]) == pytest.approx(expected, abs=1e-3)
    assert (row["ratio"], row["pairs"], row["entries"]) == (
        pytest.approx(stats.gmean(factors)),
        6,
        7,
    )


def test_subsets_of_one_scene_are_draws_from_one_pool():
    rows = pd.concat(table(np.full(3, v), subset=str(v), frames_a_scene=3) for v in VALUES[:9])
    row = estimate(rows, "absrel").loc["a", MACRO]
    expected = stats.ttest_1samp(VALUES[:9], 0).confidence_interval()
    assert list(row[["low", "high"]]) == pytest.approx(expected)


def test_a_scores_interval_stays_within_what_its_scenes_allow():
    row = estimate(table(np.array([0.1, 0.2, 9])), "absrel").loc["a", MACRO]
    assert list(row[["low", "value", "high"]]) == [0.1, 0.2, 9]
