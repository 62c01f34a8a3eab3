"""Least-squares estimation of the response curve (section 3.2).

x is the log prior and the target is depth, both relative to their typical values over the anchors.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ardepth.solvers.anchors import extent, weighted_mean
from ardepth.solvers.curve import Curve
from ardepth.solvers.fusion import materialise
from ardepth.solvers.levenberg import differentiable, least_squares

LAM_LIMIT = 10.0  # the cost has flat valleys along which an unbounded λ runs past ±100
MARGIN_RANGE = (-50.0, 12.0)
LEVEL_RANGE = (-20.0, 20.0)
STARTS = (1.0, 0.0, -1.0)
BINS = 128


class Samples(NamedTuple):
    """Weighted points (x, target) that a curve is fitted to."""

    x: Array
    target: Array
    weight: Array


def condense(samples: Samples) -> Samples:
    """2·BINS points whose squared-error cost equals that of `samples`, up to a constant.

    The anchors in each narrow bin of x become two points with the same weight, mean, variance and
    regression line. That is exact for any curve that is straight within a bin, and makes a step of
    the fit independent of the number of anchors.
    """
    x, target, weight = samples
    low, high = extent(x, weight > 0)
    # Bins widen away from the bulk, so that a few extreme priors do not coarsen all of them.
    unit = jnp.maximum(weighted_mean(jnp.abs(x), weight), 1e-6)
    first, last = jnp.arcsinh(low / unit), jnp.arcsinh(high / unit)
    width = jnp.maximum(last - first, 1e-6) / BINS
    index = jnp.clip((jnp.arcsinh(x / unit) - first) / width, 0, BINS - 1).astype(jnp.int32)
    starts = jnp.sinh(first + width * jnp.arange(BINS, dtype=x.dtype)) * unit

    def terms(index: Array, starts: Array) -> Array:
        dx = x - starts[index]
        return weight[:, None] * jnp.stack([dx * 0 + 1, dx, dx * dx, target, target * dx], axis=1)

    sums = jax.ops.segment_sum(materialise(terms, index, starts), index, BINS).T
    mean_dx, mean_dx2, mean, mean_product = sums[1:] / jnp.where(sums[0] > 0, sums[0], 1)[None]
    spread = jnp.sqrt(jnp.maximum(mean_dx2 - mean_dx**2, 0))
    resolved = spread > 0.02 * jnp.abs(mean_dx)  # else it is rounding, as with an 8-bit prior
    spread, rise = jnp.where(
        resolved[None], jnp.stack([spread, (mean_product - mean * mean_dx) / spread]), 0
    )
    centre, share = starts + mean_dx, 0.5 * sums[0] / jnp.sum(sums[0])
    return Samples(
        jnp.clip(jnp.concatenate([centre - spread, centre + spread]), low, high),
        jnp.concatenate([mean - rise, mean + rise]),
        jnp.concatenate([share, share]),
    )


def _metric_residual(theta: Array, samples: Samples, x_range: Array) -> Array:
    y = Curve.from_parameters(theta, x_range)(samples.x)
    return jnp.sqrt(samples.weight) * (jnp.exp(jnp.minimum(y, LEVEL_RANGE[1])) - samples.target)


def fit_metric(
    samples: Samples, x_range: Array, lam: Array | None, *, fit_lam: Array, fit_slope: Array
) -> Curve:
    """The curve that minimises Σ (D(P) − d)² and is feasible over `x_range`.

    With `lam=None` it fits each coordinate of STARTS, frees λ from there and keeps the best, so it
    is never worse than they are. `fit_lam=False` holds λ at `lam`, or at 0; `fit_slope=False` also
    holds D proportional to P.
    """
    data = samples, x_range
    samples, x_range = lax.stop_gradient(data)
    points = materialise(condense, samples)
    log_target = jnp.log(jnp.maximum(points.target, 1e-6))
    slope = jnp.sum(points.weight * points.x * log_target) / jnp.sum(points.weight * points.x**2)
    slope = jnp.clip(jnp.nan_to_num(slope), 0.01, 100)

    def bounds(lam: Array, lam_is_free: Array, x_range: Array = x_range) -> Array:
        proportional = jnp.min(lam * x_range)  # the margin at which α = 1
        widest = jnp.array([(-LAM_LIMIT, LAM_LIMIT), MARGIN_RANGE, LEVEL_RANGE], lam.dtype)
        lams = jnp.where(lam_is_free, widest[0], lam)
        return jnp.stack([lams, jnp.where(fit_slope, widest[1], proportional), widest[2]], axis=1)

    def fit_from(lam: Array, phases: int) -> tuple[Array, Array]:
        def phase(i: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            residual = partial(_metric_residual, samples=points, x_range=x_range)
            return least_squares(residual, best[0], bounds(lam, fit_lam & (i > 0)))

        margin = jnp.log(jnp.maximum(1 / slope + jnp.expm1(jnp.min(lam * x_range)), 0.1 / slope))
        return lax.fori_loop(0, phases, phase, (jnp.stack([lam, margin, 0 * lam]), 0 * lam))

    if lam is None:
        starts = jnp.where(fit_lam, jnp.array(STARTS, x_range.dtype), 0)
        thetas, costs = jax.vmap(lambda start: fit_from(start, 2))(starts)
        theta = thetas[jnp.argmin(jnp.nan_to_num(costs, nan=jnp.inf))]
        limits = bounds(theta[0], fit_lam, data[1])
    else:
        theta, _ = fit_from(lax.stop_gradient(lam), 1)
        limits = bounds(lam, jnp.bool_(False), data[1])
    return Curve.from_parameters(differentiable(_metric_residual, theta, limits, data), data[1])
