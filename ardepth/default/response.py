"""The default method's response: T_λ(D) = α x + β, fitted to robust log residuals.

The prior x is read as already being in the coordinate λ, so its scale and offset do not matter and
it may be negative. x is standardised, and y is log depth less its mean over the anchors.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ardepth.numerics.barrier import materialise
from ardepth.numerics.levenberg import differentiable, least_squares
from ardepth.numerics.samples import (
    Samples,
    cauchy_weight,
    condense,
    extent,
    typical_size,
    weighted_mean,
)
from ardepth.problem.prior import Domain, Orientation
from ardepth.problem.status import Status
from ardepth.response.anchors import Anchors
from ardepth.response.family import log_inverse, transform_log
from ardepth.response.fitted import Response, as_response, oriented
from ardepth.runtime.cache import storable

ROUNDS = 3
LIMITS = (2.0, 12.0, 10.0)  # on |λ|, |log α| and |β|
# The curve is followed for TRUSTED in log depth beyond the anchors, then levels off within REACH.
TRUSTED = 0.7
TRUSTED_SCALE = 2.0  # when only a scale is fitted, the anchors have no range to keep to
SAFE_SIDE = 1.0
REACH = 1.0
WIDEST = 5.0  # further out, 1 + λ T_λ cancels in float32


@storable
class BoundedCurve(NamedTuple):
    """T_λ(e^y) = α x + β for y in `trusted`, with a smooth, bounded and monotone continuation."""

    lam: Array
    alpha: Array
    beta: Array
    trusted: Array

    def __call__(self, x: Array) -> Array:
        z = self.alpha * x + self.beta
        ends, slopes = transform_log(self.trusted, self.lam), jnp.exp(-self.lam * self.trusted)
        inside = jnp.clip(z, ends[0], ends[1])
        beyond = (z - inside) * jnp.where(z > inside, slopes[1], slopes[0])
        return log_inverse(inside, self.lam) + beyond / (1 + jnp.abs(beyond) / REACH)

    @property
    def of_log_prior(self) -> bool:
        return False


def _curve(theta: Array, trusted: Array) -> BoundedCurve:
    return BoundedCurve(theta[0], jnp.exp(theta[1]), theta[2], trusted)


def _residual(
    theta: Array, x: Array, y: Array, root_weight: Array, trusted: Array, lam: Array, pull: Array
) -> Array:
    return jnp.append(root_weight * (_curve(theta, trusted)(x) - y), pull * (theta[0] - lam))


def fit_robust(samples: Samples, own_lam: Array, pull: float, *, fit_slope: Array) -> BoundedCurve:
    """Reweighted least squares, with λ drawn toward the prior's own coordinate `own_lam`.

    One unit of λ costs as much as an error of `pull` times the typical one at every anchor. That
    does not fade with more anchors, whose errors are far from independent. `fit_slope=False` holds
    λ at `own_lam` and α at 1.
    """
    x, y, weight = samples
    margin = jnp.where(fit_slope, TRUSTED, TRUSTED_SCALE)
    trusted = extent(y, weight > 0) + margin * jnp.array([-1, 1], y.dtype)
    trusted = jnp.clip(trusted, -WIDEST, WIDEST)
    limits, held = jnp.array(LIMITS, y.dtype), jnp.array([True, True, False]) & ~fit_slope
    fixed = jnp.stack([own_lam, 0 * own_lam, 0 * own_lam])
    bounds = jnp.stack([jnp.where(held, fixed, -limits), jnp.where(held, fixed, limits)])

    def refit(_: Array, theta: Array) -> Array:
        error = y - _curve(theta, trusted)(x)
        scale = typical_size(error, weight)
        robust = cauchy_weight(error, 2 * scale)
        # A handful of anchors can be fitted exactly, which says nothing about λ.
        rest = trusted, own_lam, pull * (scale + 1 / jnp.sum(weight))
        points = materialise(condense, lax.stop_gradient(Samples(x, y, weight * robust)))
        cheap = lax.stop_gradient((points.x, points.target, jnp.sqrt(points.weight), *rest))
        theta, _ = least_squares(
            lambda theta: _residual(theta, *cheap), *lax.stop_gradient((theta, bounds))
        )
        root_weight = jnp.sqrt(weight) * jnp.sqrt(robust / jnp.sum(weight * robust))
        return differentiable(_residual, theta, bounds, (x, y, root_weight, *rest))

    start = fixed.at[1].set(jnp.log(0.5 * typical_size(y, weight)))
    theta = lax.fori_loop(0, ROUNDS, refit, start)
    # On the side away from its pole, the curve cannot run away and is followed further.
    away = jnp.clip(theta[0], jnp.array([-1, 0], y.dtype), jnp.array([0, 1], y.dtype))
    return _curve(theta, trusted + SAFE_SIDE * away)


def fit_default_response(
    anchors: Anchors, orientation: Orientation, domain: Domain, pull: float
) -> Response:
    """The default method's response, which does not depend on the prior's scale and offset."""
    x = oriented(anchors.prior, anchors.used, anchors.inverted, domain)
    origin = weighted_mean(x, anchors.used)
    sloped = anchors.lacks(Status.SCALE_ONLY)
    own_lam = jnp.float32(0) if orientation.logarithmic else jnp.where(anchors.inverted, -1.0, 1.0)
    # With no slope to fit, the prior's own zero is taken as true, and α is 1 in this unit.
    proportional = 1 if orientation.logarithmic else jnp.where(origin == 0, 1, jnp.abs(origin))
    unit = jnp.where(sloped, weighted_mean(jnp.abs(x - origin), anchors.used), proportional)
    unit = jnp.where(unit > 0, unit, 1)
    y = jnp.where(anchors.used, jnp.log(anchors.depth / anchors.depth_scale), 0)
    samples = anchors.samples((x - origin) / unit, y)
    curve = fit_robust(samples, own_lam.astype(jnp.float32), pull, fit_slope=sloped)
    return as_response(curve, origin, unit, anchors, domain)
