import subprocess
import sys
from functools import partial
from typing import get_args

import jax
import numpy as np
import pytest

import ardepth
from ardepth import Status
from ardepth.api import Method
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import generate_scene

FRAME = generate_scene("outdoor", (60, 81))
PRIOR = FRAME.priors["simulated"].values
SPARSE, SCORED = observe(FRAME.depth, "random500")
SKY = PRIOR == 0
POINTS = np.random.default_rng(0).uniform((0, 0, 1), (80, 59, 3), (12, 3))


@pytest.fixture(params=get_args(Method))
def complete(request):
    return partial(ardepth.complete, method=request.param)


def test_result(complete):
    out = complete(PRIOR, SPARSE)
    assert out.ok and out.status == Status.OK and out.message == "ok" and out.iterations > 0
    assert out.depth.dtype == np.float32
    np.testing.assert_array_equal(out.valid, ~SKY)
    np.testing.assert_array_equal(out.depth > 0, ~SKY)
    kept = (SPARSE > 0) & ~out.rejected
    np.testing.assert_array_equal(out.depth[kept], SPARSE[kept])
    np.testing.assert_allclose(out.response(PRIOR), out.calibrated, rtol=1e-5)
    assert absrel(out.depth, FRAME.depth, SCORED) < 0.7 * absrel(
        out.calibrated, FRAME.depth, SCORED
    )


def test_the_paper_is_its_two_stages():
    out = ardepth.complete(PRIOR, SPARSE, method="paper")
    stages = ardepth.solve_residual(ardepth.fit_response(PRIOR, SPARSE)(PRIOR), SPARSE)
    np.testing.assert_allclose(out.depth, stages.depth, rtol=1e-4)
    assert not out.rejected.any()


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf])
def test_every_mark_for_a_missing_value_is_the_same(complete, missing):
    sparse = np.where(SPARSE > 0, SPARSE, np.where(SKY, -1, missing))
    out = complete(np.where(SKY, missing, PRIOR), sparse)
    np.testing.assert_array_equal(out.depth, complete(PRIOR, SPARSE).depth)


def test_other_array_types_and_units(complete):
    millimetres = np.round(np.minimum(SPARSE, 65) * 1000).astype(">u2")
    prior = np.ma.array(np.where(SKY, 7, PRIOR).astype(np.float64), mask=SKY)
    expected = 1000 * complete(PRIOR, jax.numpy.asarray(millimetres / 1000)).depth
    millimetres[tuple(np.argwhere(SCORED)[0])] = 65535  # saturated
    np.testing.assert_allclose(complete(prior, millimetres).depth, expected, rtol=1e-3)


def test_a_measurement_without_a_prediction_passes_through_unless_masked(complete):
    sparse = np.where(SKY, np.float32(123.4), SPARSE)
    assert (complete(PRIOR, sparse).depth[SKY] == np.float32(123.4)).all()
    valid = np.indices(SKY.shape)[1] > 40
    out = complete(PRIOR, sparse, valid=valid)
    np.testing.assert_array_equal(out.valid, valid)
    assert not out.depth[~valid].any() and not out.calibrated[~valid].any()


def test_the_paper_drops_pixels_calibrated_absurdly_far():
    prior, sparse = FRAME.depth.copy(), SPARSE.copy()
    prior[-1, :2], sparse[-1, :2] = (1e7, 1e-7), 0
    out = ardepth.complete(prior, sparse, method="paper")
    assert out.valid[-1, 2:].all()
    depth = np.asarray(out.depth)[np.asarray(out.valid)] / out.response.depth_scale
    assert depth.min() > 1e-3 and depth.max() < 1e3 and not out.valid[-1, :2].all()


UNRELATED = np.random.default_rng(0).uniform(1, 2, PRIOR.shape).astype(np.float32)
FAILURES = [
    (PRIOR, 0 * SPARSE, Status.NO_ANCHOR, "no measurement"),
    (PRIOR, np.float32(SKY), Status.NO_ANCHOR, "no measurement"),
    (np.nan * PRIOR, SPARSE, Status.NO_PRIOR, "no valid pixel"),
    (UNRELATED, SPARSE, Status.UNKNOWN_DIRECTION, "set prior_kind"),
    (PRIOR, np.sign(SPARSE), Status.UNKNOWN_DIRECTION, "set prior_kind"),
]


def test_failures_raise_their_cause(complete):
    for prior, sparse, _, cause in FAILURES:
        with pytest.raises(ValueError, match=cause):
            complete(prior, sparse)


def test_under_vmap_a_failed_frame_is_empty_and_harms_no_other(complete):
    """Two frames at a time make the program that docs/library.md has compiled already."""
    batched, alone = jax.jit(jax.vmap(complete)), complete(PRIOR, SPARSE).depth
    for prior, sparse, flag, _ in FAILURES:
        out = jax.device_get(batched(np.stack([PRIOR, prior]), np.stack([SPARSE, sparse])))
        assert out.status.tolist() == [Status.OK, flag] and out.ok.tolist() == [True, False]
        assert not (out.valid[1].any() or out.depth[1].any() or out.calibrated[1].any())
        np.testing.assert_allclose(out.depth[0], alone, rtol=3e-4)


def test_the_number_of_anchors_never_recompiles(complete):
    complete(PRIOR, SPARSE)
    with jax.no_tracing():
        out = complete(PRIOR, FRAME.depth)
    kept = ~np.asarray(out.rejected)
    np.testing.assert_array_equal(np.asarray(out.depth)[kept], FRAME.depth[kept])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sparse": SPARSE.T}, r"prior is \(60, 81\), sparse is \(81, 60\)"),
        ({"prior": PRIOR[None], "sparse": SPARSE[None]}, r"\(height, width\)"),
        ({"prior": PRIOR[:0], "sparse": SPARSE[:0]}, "non-empty"),
        ({"valid": SKY[1:]}, r"valid is \(59, 81\)"),
        ({"sparse": POINTS}, r"list of \(u, v, depth\)"),
        ({"sparse": POINTS[:4]}, r"list of \(u, v, depth\)"),
        ({"sparse": POINTS.T}, r"list of \(u, v, depth\)"),
        ({"anchor_noise": "low"}, "anchor_noise must be"),
        ({"anchor_noise": SPARSE[1:]}, r"anchor_noise is \(59, 81\)"),
        ({"anchor_noise": np.nan * SPARSE}, "wherever there is a measurement"),
        ({"prior": PRIOR * 1j}, "real numbers"),
        ({"prior": "prior.npy"}, "real numbers"),
        ({"method": "best"}, "method must be one of"),
        ({"prior_kind": "inverse"}, "prior_kind must be one of"),
        ({"laplacian_weight": np.nan}, "laplacian_weight must be"),
    ],
)
def test_bad_arguments_name_their_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        ardepth.complete(**{"prior": PRIOR, "sparse": SPARSE} | change)


def test_import_is_light_and_changes_no_setting():
    script = """
import sys, jax
before = dict(jax.config.values)
import ardepth
ardepth.complete, ardepth.complete_batch
assert all(jax.config.values[key] == value for key, value in before.items())
assert not {"matplotlib", "pandas", "typer", "PIL", "onnxruntime"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True)
