import jax
import mpmath
import numpy as np
import pytest

import ardepth

X = np.float32([0.05, 0.5, 0.999, 1.0, 1.3, 20.0])
LAMS = [0.0, 1e-7, -1e-5, 1e-5, 1e-3, -0.04, 0.043, 0.18, -0.5, 1.0, -1.0, 2.0]


def exact_transform(x, lam):
    return mpmath.expm1(lam * mpmath.log(x)) / lam if lam else mpmath.log(x)


def exact_inverse(z, lam):
    return mpmath.exp(mpmath.log1p(lam * z) / lam if lam else z)


def test_members_are_depth_log_depth_and_disparity():
    for lam, expected in [(1.0, X - 1), (0.0, np.log(X)), (-1.0, 1 - 1 / X)]:
        np.testing.assert_allclose(ardepth.transform(X, lam), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("lam", LAMS)
@pytest.mark.parametrize(
    ("function", "exact", "points"),
    [
        (ardepth.transform, exact_transform, X),
        (ardepth.inverse_transform, exact_inverse, np.float32([-0.4, -0.01, 0.0, 0.2, 0.7])),
    ],
)
def test_values_and_gradients_match_high_precision(function, exact, points, lam):
    value, (by_x, by_lam) = jax.vmap(jax.value_and_grad(function, (0, 1)), (0, None))(points, lam)
    with mpmath.workdps(40):
        expected = [
            [float(mpmath.diff(exact, (float(x), lam), order)) for x in points]
            for order in [(0, 0), (1, 0), (0, 1)]
        ]
    np.testing.assert_allclose([value, by_x, by_lam], expected, rtol=2e-5, atol=1e-9)


@pytest.mark.parametrize("lam", [-1.0, 0.0, 1e-6, 0.5, 2.0])
def test_gain_and_response_gradient_relation_are_the_derivatives_of_the_map(lam):
    def response(p):
        return ardepth.inverse_transform(0.8 * ardepth.transform(p, lam) + 0.1, lam)

    prior = np.float32([0.5, 1.0, 3.0])
    depth, slope = jax.vmap(jax.value_and_grad(response))(prior)
    np.testing.assert_allclose(ardepth.gain(prior, depth, lam, 0.8), slope, rtol=1e-5)
    factor = ardepth.log_gain(prior, depth, lam, 0.8)
    np.testing.assert_allclose(factor, slope * prior / depth, rtol=1e-5)


def test_inverse_is_nan_outside_the_domain():
    assert np.isnan(ardepth.inverse_transform(2.0, -1.0))
