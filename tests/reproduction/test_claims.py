"""Verdicts on made-up rows, and the support statistics."""

import itertools

import numpy as np
import pandas as pd
import pytest

from ardepth.evaluation.aggregates import padded
from paper_repro.claims import all_claims
from paper_repro.results import Results
from paper_repro.studies import WEIGHTS, support

AS_PUBLISHED = {
    "gmetric": (0.06, 13),
    "glog": (0.05, 13),
    "gdisp": (0.07, 13),
    "response": (0.04, 11),
    "paper": (0.03, 14),
    "PriorDA": (0.04, 20),
    "LDCM": (0.04, 20),
    "Any2Full": (0.04, 20),
}


def verdicts(
    changes=None,
    methods=AS_PUBLISHED,
    lap=0.0,
    data=1.0,
    scatter=0.0,
    roughness=1,
    frames=4,
    keep=None,
):
    """Two subsets, of which the second has `changes`."""
    rng = np.random.default_rng(0)

    def rows(subset, absrel, nmed, **labels):
        for frame in range(frames):
            error = absrel * np.exp(scatter * rng.standard_normal())
            values = {"absrel": error, "mae": error, "nmed": nmed, "nmean": nmed, "error": ""}
            case = {"subset": subset, "frame": str(frame), "model": "m", "pattern": "grid"}
            yield case | labels | values

    scores = pd.DataFrame(
        row
        for subset, table in [("a", methods), ("b", methods | (changes or {}))]
        for method, values in table.items()
        for row in rows(subset, *values, method=method)
    )
    scores = padded(scores.query(keep) if keep else scores)
    sweep = pd.DataFrame(
        row
        for d, w in itertools.product(WEIGHTS, WEIGHTS)
        for row in rows("a", 0.1 + data * d + lap * w, 14 - d, data_weight=d, laplacian_weight=w)
    )
    truth = pd.DataFrame({"subset": ["a", "b"], "roughness": roughness})
    return [c.verdict for c in all_claims(Results(None, {}, scores, scores, sweep, None, truth))]


@pytest.mark.parametrize(
    "options, failing",
    [
        ({}, []),
        ({"changes": {"gdisp": (0.039, 13)}}, [0]),
        ({"changes": {"paper": (0.041, 14)}}, [1, 2]),
        ({"changes": {"paper": (0.03, 10)}}, [3]),
        ({"lap": 0.5}, [4]),
        ({"data": -1}, [5]),
        ({"changes": {"LDCM": (0.01, 20)}}, [6]),
    ],
)
def test_one_exception_fails_its_claim_and_no_other(options, failing):
    assert verdicts(**options) == ["fails" if i in failing else "holds" for i in range(7)]


@pytest.mark.parametrize("keep", ["method != 'LDCM'", "method != 'LDCM' or frame < '2'"])
def test_a_rival_with_few_predictions_leaves_the_claim_untested(keep):
    assert verdicts({"LDCM": (0.001, 5)}, keep=keep)[6] == "not tested"


def test_noisy_normals_decide_nothing():
    found = verdicts({"paper": (0.03, 10)}, roughness=40)
    assert [i for i, verdict in enumerate(found) if verdict != "holds"] == [3, 5, 6]
    assert set(found) == {"holds", "not tested"}


@pytest.mark.parametrize("options", [{"scatter": 0.5}, {"frames": 1}])
def test_a_difference_within_its_interval_is_inconclusive(options):
    assert verdicts({"paper": (0.041, 14)}, **options)[1:3] == ["inconclusive"] * 2


def test_support_statistics():
    depth = np.zeros((10, 20), np.float32)
    depth[:, :8], depth[:5, 16:] = 2, 9
    depth[4:6, 2:4] = depth[0, 3] = 0  # a hole, and a notch that is none
    row = support(depth)
    shares = [row[name] for name in ("coverage", "largest_component", "interior_holes")]
    assert shares == pytest.approx([95 / 200, 75 / 95, 4 / 99])
    frames = [("0", row), ("0", row), ("1", support(np.full((10, 10), 5.0)))]
    rows = pd.DataFrame({"subset": "a", "frame": name} | values for name, values in frames)
    summary = Results(None, {}, None, None, None, None, rows).support.loc["a"]
    assert list(summary[["images", "depth_p7", "depth_p50", "depth_p93"]]) == [2, 2, 5, 9]
