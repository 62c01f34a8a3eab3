"""For any input, `complete` keeps its promises or fails with the cause."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ardepth
from ardepth.problem.status import FAILURES

CAUSES = {flag.explain() for flag in FAILURES} - {ardepth.Status.NOT_CONVERGED.explain()}
REPEATABLE = settings(derandomize=True, deadline=None, database=None)
SCENE = {
    "depth_range": st.sampled_from([0.0, 1e-3, 0.5, 3.0, 9.0]),
    "power": st.sampled_from([0.0, 0.2, 1.0, 3.0]),
    "noise": st.sampled_from([0.0, 0.02, 1.0]),
    "measured_share": st.sampled_from([0.002, 0.01, 0.1, 1.0]),
}


def draw_scene(rng, shape, depth_range, power, noise, measured_share):
    """A prior and its measurements, of a surface that wanders at random."""
    field = rng.standard_normal(shape).cumsum(0).cumsum(1)
    log_depth = depth_range * (field - field.min()) / max(np.ptp(field), 1e-9)
    prior = np.exp(power * log_depth + noise * rng.standard_normal(shape))
    return prior, 3 * np.exp(log_depth) * (rng.random(shape) < measured_share)


@settings(REPEATABLE, max_examples=400)
@given(
    method=st.sampled_from(["default", "paper"]),
    shape=st.sampled_from([(1, 1), (1, 37), (23, 30)]),
    dtype=st.sampled_from([np.float16, np.float32, np.float64, np.uint16]),
    valid_share=st.sampled_from([0.0, 0.3, 0.6, 1.0, 1.0]),
    seed=st.integers(0, 1000),
    **SCENE,
)
def test_any_input(method, shape, dtype, valid_share, seed, **scene):
    rng = np.random.default_rng(seed)
    prior, sparse = draw_scene(rng, shape, **scene)
    sparse, valid = sparse.astype(dtype), rng.random(shape) < valid_share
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


@settings(REPEATABLE, max_examples=40)
@given(
    levels=st.lists(st.sampled_from([0, 1e-6, 0.01, 0.2, 1]), min_size=1, max_size=3, unique=True),
    junk=st.sampled_from([np.nan, np.inf, -1, 7]),
    seed=st.integers(0, 1000),
    **SCENE,
)
def test_any_noise_for_each_measurement(levels, junk, seed, **scene):
    rng, shape = np.random.default_rng(seed), (60, 81)
    prior, sparse = draw_scene(rng, shape, **scene)
    sigma, measured = rng.choice(np.float64(levels), shape), sparse > 0
    sparse = np.float32(sparse * np.exp(sigma * rng.standard_normal(shape)))

    def complete(noise):
        return ardepth.complete(prior, sparse, prior_kind="depth", anchor_noise=noise)

    out = complete(sigma)
    depth = np.asarray(out.depth)
    assert np.isfinite(depth).all() and (depth > 0).all()
    assert np.isfinite(ardepth.uncertainty(out, sparse).sigma).all()
    exact = measured & (sigma == 0) & ~np.asarray(out.rejected)
    np.testing.assert_array_equal(depth[exact], sparse[exact])

    # The map counts only where there is a measurement, and there it must be a share.
    np.testing.assert_array_equal(complete(np.where(measured, sigma, junk)).depth, depth)
    sigma.flat[np.argmax(measured)] = junk
    with pytest.raises(ValueError, match="wherever there is a measurement"):
        complete(sigma)
    if len(levels) == 1:
        np.testing.assert_allclose(complete(levels[0]).depth, depth, rtol=1e-3)
