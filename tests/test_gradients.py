"""Derivatives through `complete`, against finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.special import boxcox, inv_boxcox

import ardepth
from experiments.sparse_reference import solve_directly

SHAPE = (24, 31)
RNG = np.random.default_rng(0)
ROWS, COLUMNS = np.indices(SHAPE)
HOLE = (ROWS < 4) & (COLUMNS > 20)
ANCHORS = np.less(RNG.random(SHAPE), 0.12) & ~HOLE
PROBE = RNG.standard_normal(SHAPE) * ~HOLE / HOLE.size
WEIGHTS = np.array([0.02, 0.05])


def problem(lam, spread):
    prior = np.exp(spread * (np.sin(ROWS / 5) + np.cos(COLUMNS / 7)))
    depth = inv_boxcox(0.6 * boxcox(prior, lam), lam) * (1 + 0.004 * np.sin(ROWS * COLUMNS))
    return np.where(HOLE, np.nan, prior), np.where(ANCHORS, depth, np.nan)


def reference(prior, sparse, weights, fixed=None):
    """The paper's method in float64, from SciPy's parts."""
    p, d = prior[ANCHORS], sparse[ANCHORS]

    def response(theta, values):
        lam = theta[2] if fixed is None else fixed
        return inv_boxcox(theta[0] * boxcox(values, lam) + theta[1], lam)

    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "jac": "3-point"}
    theta = least_squares(lambda t: response(t, p) - d, [0.6, 0, -0.5], **tight).x
    calibrated = response(theta, prior)
    residual = solve_directly(np.log(sparse / calibrated), ANCHORS, ~HOLE, *weights)
    return np.nansum(PROBE * calibrated * np.exp(residual))


def probed(prior, sparse, weights, method):
    data, laplacian = weights
    out = ardepth.complete(
        prior, sparse, method=method, data_weight=data, laplacian_weight=laplacian
    )
    return jnp.sum(PROBE * out.depth), out.response.lam


gradient = jax.jit(jax.grad(probed, (0, 1, 2), has_aux=True), static_argnums=3)


def compare(gradients, function, arguments, steps, tolerance):
    rng = np.random.default_rng(1)
    for i, (found, value) in enumerate(zip(gradients, arguments, strict=True)):
        assert np.isfinite(found).all() and not np.asarray(found)[np.isnan(value)].any()
        # Mostly along the gradient, so that the difference is large, but with every entry moved.
        direction = np.asarray(found) / np.abs(found).max() + 0.1 * rng.standard_normal(value.shape)
        direction *= np.nan_to_num(value) * (10 if i == 2 else 1)
        moved = [
            function(*arguments[:i], value + s * direction, *arguments[i + 1 :]) for s in steps
        ]
        expected = np.polyfit(steps, moved, 1)[0]
        assert np.sum(found * direction) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize(("lam", "spread", "bound"), [(-0.7, 0.4, None), (13.0, 0.08, 10.0)])
def test_the_papers_gradients_match_float64(lam, spread, bound):
    arguments = *problem(lam, spread), WEIGHTS
    gradients, fitted = gradient(*arguments, "paper")
    assert fitted == bound if bound else abs(fitted - lam) < 0.2
    compare(gradients, lambda *a: reference(*a, bound), arguments, [-1e-4, 1e-4], 5e-3)


def test_the_defaults_gradients_match_its_own_differences():
    arguments = *problem(-0.7, 0.4), WEIGHTS
    arguments[1][ANCHORS] *= 1 + 0.02 * RNG.standard_normal(ANCHORS.sum())
    gradients, _ = gradient(*arguments, "default")
    # So little is left for its last solve that float32 differences cannot resolve the weights.
    maps = arguments[:2]
    steps = np.linspace(-4e-4, 4e-4, 17)  # one difference is 3% off by rounding alone
    compare(gradients[:2], lambda *a: float(probed(*a, WEIGHTS, "default")[0]), maps, steps, 0.03)


@pytest.mark.parametrize("method", ["paper", "default"])
def test_a_failed_frame_has_zero_gradient(method):
    prior, sparse = problem(-0.7, 0.4)
    for maps in [(prior, np.nan * sparse), (np.nan * prior, sparse), (prior, np.sign(sparse))]:
        for found in gradient(*maps, WEIGHTS, method)[0]:
            np.testing.assert_array_equal(found, 0)
