import jax
import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.special import boxcox, inv_boxcox

import ardepth
from ardepth import Status

SHAPE = (48, 64)


def make(lam, alpha=0.8, beta=0.05, spread=0.5, noise=0.0, count=600):
    rng = np.random.default_rng(1)
    prior = np.exp(rng.uniform(-spread, spread, SHAPE))
    depth = inv_boxcox(alpha * boxcox(prior, lam) + beta, lam)
    sparse = np.zeros(SHAPE)
    chosen = rng.choice(prior.size, count, replace=False)
    sparse.flat[chosen] = depth.flat[chosen] * (1 + noise * rng.standard_normal(count))
    return prior, depth, sparse


def rms(depth, sparse):
    return np.sqrt(np.mean((np.asarray(depth) - sparse)[sparse > 0] ** 2))


@pytest.mark.parametrize("lam", [-3.0, -1.0, -0.4, -0.03, 0.0, 0.03, 0.5, 1.0, 2.0, 3.0])
def test_known_parameters_are_recovered(lam):
    prior, depth, sparse = make(lam, alpha=0.6)
    fit = ardepth.fit_response(prior, sparse)
    assert fit.status == Status.OK
    assert fit.lam == pytest.approx(lam, abs=2e-3)
    # The fit's α and β refer to its own scales; convert them back to unit scales.
    found, p, d = (float(v) for v in (fit.lam, fit.prior_scale, fit.depth_scale))
    assert fit.alpha * (d / p) ** found == pytest.approx(0.6, rel=1e-3)
    at_one = d * inv_boxcox(float(fit.alpha) * boxcox(1 / p, found) + float(fit.beta), found)
    assert boxcox(at_one, found) == pytest.approx(0.05, abs=1e-4)
    np.testing.assert_allclose(fit(prior), depth, rtol=2e-4)


def test_extreme_coordinates_survive_float32():
    """At λ = −9 the base D^λ spans more orders of magnitude than float32 resolves."""
    prior = np.geomspace(1, 60, SHAPE[0] * SHAPE[1]).reshape(SHAPE)
    depth = (prior**-9.0 + 20.0**-9) ** (-1 / 9)
    fit = ardepth.fit_response(prior, depth)
    assert fit.lam == pytest.approx(-9, abs=0.05)
    np.testing.assert_allclose(fit(prior), depth, rtol=1e-3)


@pytest.mark.parametrize("fixed", [None, 1.0, 0.0, -1.0])
def test_noisy_fit_reaches_scipys_minimum(fixed):
    prior, _, sparse = make(-0.6, noise=0.03, spread=0.8)
    p, d = prior[sparse > 0], sparse[sparse > 0]

    def residual(theta):
        lam = theta[2] if fixed is None else fixed
        return inv_boxcox(theta[0] * boxcox(p, lam) + theta[1], lam) - d

    best = least_squares(residual, [0.7, 0.0, -0.5], xtol=1e-12, ftol=1e-12)
    fit = ardepth.fit_response(prior, sparse, lam=fixed)
    assert rms(fit(prior), sparse) == pytest.approx(np.sqrt(np.mean(best.fun**2)), rel=1e-4)
    assert fit.lam == pytest.approx(best.x[2] if fixed is None else fixed, abs=0.02)


@pytest.mark.parametrize(("lam", "extreme"), [(-1.0, 50.0), (1.0, 0.01)])
def test_the_response_is_feasible_beyond_the_anchors(lam, extreme):
    prior, _, sparse = make(lam, alpha=1.3, beta=0.0, spread=0.4)
    sparse[0], prior[0] = 0, np.geomspace(1, extreme, SHAPE[1])  # where the true map has no value
    fit = ardepth.fit_response(prior, sparse)
    depth, log_depth = fit(prior), fit.curve(np.log(prior[0, :-1]) - fit.origin)
    assert np.isfinite(log_depth).all() and (np.diff(log_depth) * np.sign(extreme - 1) > 0).all()
    fixed = [rms(ardepth.fit_response(prior, sparse, lam=k)(prior), sparse) for k in (1, 0, -1)]
    assert rms(depth, sparse) <= min(fixed) * 1.0001
    masked = ardepth.fit_response(prior, sparse, valid=np.indices(SHAPE)[0] > 0)
    assert masked.lam == pytest.approx(lam, abs=1e-2)


def test_every_kind_and_scale_of_prior_gives_the_same_depth():
    prior, depth, sparse = make(-0.5)
    for values, kind in [
        (1e4 / prior, "auto"),
        (1 / prior, "disparity"),
        (1e-5 * prior, "depth"),
        (np.log(prior) - 3, "log"),
    ]:
        fit = ardepth.fit_response(values, sparse, prior_kind=kind)
        np.testing.assert_allclose(fit(values), depth, rtol=2e-4)


def test_one_anchor_or_one_depth_fits_a_scale():
    prior, _, one = make(1.0, count=1)
    wall = 2.0 * (make(1.0)[2] > 0)
    for sparse, lam in [(one, None), (wall, None), (one, -1.0)]:
        fit = ardepth.fit_response(prior, sparse, lam=lam, prior_kind="depth")
        p, d = prior[sparse > 0], sparse[sparse > 0]
        assert fit.status == Status.SCALE_ONLY and fit.ok
        np.testing.assert_allclose(fit(prior), prior * (p @ d) / (p @ p), rtol=1e-4)


def test_two_anchors_fit_a_power_law():
    prior, depth, sparse = make(0.0, count=2)
    fit = ardepth.fit_response(prior, sparse)
    assert fit.status == Status.FIXED_COORDINATE and fit.lam == 0
    np.testing.assert_allclose(fit(prior), depth, rtol=1e-4)


def test_weak_and_reversed_priors_are_flagged():
    prior, _, sparse = make(0.0, alpha=0.25, noise=0.17)
    assert ardepth.fit_response(prior, sparse).status == Status.WEAK_PRIOR
    reversed_fit = ardepth.fit_response(1 / prior, sparse, prior_kind="depth")
    assert reversed_fit.status == Status.UNRELATED_PRIOR and reversed_fit.alpha > 0


def test_a_sweep_over_lam_maps_and_calibrates_as_a_batch():
    prior, _, sparse = make(0.5, noise=0.01)
    lams = np.float32([-1, 0.5, 2])
    fits = jax.vmap(lambda lam: ardepth.fit_response(prior, sparse, lam=lam))(lams)
    for lam, depth in zip(lams, fits(np.stack([prior] * 3)), strict=True):
        np.testing.assert_allclose(depth, ardepth.fit_response(prior, sparse, lam=lam)(prior), 2e-4)
