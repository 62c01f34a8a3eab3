"""Stage 1 of the paper: the adaptive response (section 3.2).

With T_λ the family of `response.family`, the prior P becomes the depth D that solves

    T_λ(D) = α T_λ(P) + β,      (λ, α, β) = argmin Σ (D(Pᵢ) − dᵢ)²  over the measurements i,

with α > 0 and D defined on every pixel. Below, x is the log prior and the target is depth, both
relative to their typical values over the measurements.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import Shape
from ardepth.numerics.levenberg import Minimum, differentiable, least_squares
from ardepth.numerics.samples import Samples, condense, extent, weighted_mean
from ardepth.paper.curve import Curve
from ardepth.problem.orientation import Domain, Orientation, predicted
from ardepth.problem.status import Status
from ardepth.response.anchors import Anchors, gather_anchors, judge
from ardepth.response.fitted import Response, as_response, oriented
from ardepth.runtime.canvas import on_canvas
from ardepth.runtime.compiled import bounded_jit

LAM_LIMIT = 10.0  # the cost has flat valleys along which an unbounded λ runs past ±100
MARGIN_RANGE = (-50.0, 12.0)
LEVEL_RANGE = (-20.0, 20.0)
STARTS = (1.0, 0.0, -1.0)


@on_canvas
def fit_paper_response(
    size: Shape,
    prior: Array,
    sparse: Array,
    valid: Array,
    lam: Array | None,
    orientation: Orientation,
) -> Response:
    """Fits the response to checked arguments, with failures left in the status."""
    return fit_anchors(*gather(prior, sparse, valid, orientation), lam, orientation)


def _domain_of(orientation: Orientation) -> Domain:
    return "finite" if orientation.logarithmic else "positive"


@bounded_jit()
def gather(
    prior: Array, sparse: Array, valid: Array, orientation: Orientation
) -> tuple[Anchors, Array]:
    """All that the fit needs: the measurements, and the prior's least and greatest value."""
    known = predicted(prior, _domain_of(orientation)) & valid
    return gather_anchors(prior, sparse, known), extent(prior, known)


@bounded_jit(brief=True)
def fit_anchors(
    anchors: Anchors, ends: Array, lam: Array | None, orientation: Orientation
) -> Response:
    """The response that fits `anchors` best, and is defined between the prior's `ends`."""
    anchors, domain = judge(anchors, orientation), _domain_of(orientation)
    x = oriented(anchors.prior, anchors.used, anchors.inverted, domain)
    ends = oriented(ends, jnp.any(anchors.used), anchors.inverted, domain)
    origin = weighted_mean(x, anchors.used)
    curve, converged = fit_metric(
        anchors.samples(
            x - origin, jnp.where(anchors.used, anchors.depth / anchors.depth_scale, 1)
        ),
        jnp.stack([ends.min(), ends.max()]) - origin,
        lam,
        fit_lam=anchors.lacks(Status.SCALE_ONLY | Status.FIXED_COORDINATE),
        fit_slope=anchors.lacks(Status.SCALE_ONLY),
    )
    return as_response(curve, origin, jnp.float32(1), anchors, domain, converged)


def _metric_residual(theta: Array, samples: Samples, x_range: Array) -> Array:
    y = Curve.from_parameters(theta, x_range)(samples.x)
    return jnp.sqrt(samples.weight) * (jnp.exp(jnp.minimum(y, LEVEL_RANGE[1])) - samples.target)


def fit_metric(
    samples: Samples, x_range: Array, lam: Array | None, *, fit_lam: Array, fit_slope: Array
) -> tuple[Curve, Array]:
    """The curve that minimises Σ (D(P) − d)², feasible over `x_range`, and if the fit converged.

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

    def fit_from(lam: Array, phases: int) -> Minimum:
        def phase(i: Array, best: Minimum) -> Minimum:
            residual = partial(_metric_residual, samples=points, x_range=x_range)
            return least_squares(residual, best.theta, bounds(lam, fit_lam & (i > 0)))

        margin = jnp.log(jnp.maximum(1 / slope + jnp.expm1(jnp.min(lam * x_range)), 0.1 / slope))
        start = Minimum(jnp.stack([lam, margin, 0 * lam]), 0 * lam, jnp.bool_(False))
        return lax.fori_loop(0, phases, phase, start)

    if lam is None:
        starts = jnp.where(fit_lam, jnp.array(STARTS, x_range.dtype), 0)
        ends = jax.vmap(lambda start: fit_from(start, 2))(starts)
        best = jnp.argmin(jnp.nan_to_num(ends.cost, nan=jnp.inf))
        theta, converged = ends.theta[best], ends.converged[best]
        limits = bounds(theta[0], fit_lam, data[1])
    else:
        theta, _, converged = fit_from(lax.stop_gradient(lam), 1)
        limits = bounds(lam, jnp.bool_(False), data[1])
    theta = differentiable(_metric_residual, theta, limits, data)
    return Curve.from_parameters(theta, data[1]), converged
