"""For any input, `complete` keeps its promises or fails with the cause."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import ardepth
from ardepth.problem.status import FAILURES

CAUSES = {flag.explain() for flag in FAILURES} - {ardepth.Status.NOT_CONVERGED.explain()}


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    method=st.sampled_from(["default", "paper"]),
    shape=st.sampled_from([(1, 1), (1, 37), (23, 30)]),
    dtype=st.sampled_from([np.float16, np.float32, np.float64, np.uint16]),
    depth_range=st.sampled_from([0.0, 1e-3, 0.5, 3.0, 9.0]),
    power=st.sampled_from([0.0, 0.2, 1.0, 3.0]),
    noise=st.sampled_from([0.0, 0.02, 1.0]),
    anchor_share=st.sampled_from([0.002, 0.01, 0.1, 1.0]),
    valid_share=st.sampled_from([0.0, 0.3, 0.6, 1.0, 1.0]),
    seed=st.integers(0, 1000),
)
def test_any_input(
    method, shape, dtype, depth_range, power, noise, anchor_share, valid_share, seed
):
    rng = np.random.default_rng(seed)
    field = rng.standard_normal(shape).cumsum(0).cumsum(1)
    log_depth = depth_range * (field - field.min()) / max(np.ptp(field), 1e-9)
    prior = np.exp(power * log_depth + noise * rng.standard_normal(shape))
    sparse = (3 * np.exp(log_depth) * (rng.random(shape) < anchor_share)).astype(dtype)
    valid = rng.random(shape) < valid_share
    options = {"method": method, "valid": valid, "prior_kind": "depth"}
    try:
        out = ardepth.complete(prior, sparse, **options)
    except ValueError as error:
        assert str(error) in CAUSES and not (valid & (sparse > 0)).any()
        return

    depth, known = np.asarray(out.depth), np.asarray(out.valid)
    assert np.isfinite(depth).all() and (depth[known] > 0).all() and not depth[~known].any()
    assert not known[~valid].any() and (method == "paper" or known[valid].all())
    kept = valid & (sparse > 0) & ~np.asarray(out.rejected)
    np.testing.assert_array_equal(depth[kept], sparse[kept].astype(np.float32))
    scaled = np.asarray(ardepth.complete(prior, 1000 * sparse.astype(float), **options).depth)
    both = known & (scaled > 0)
    assert np.median(np.abs(np.log(scaled[both] / 1000 / depth[both]))) < 0.01
