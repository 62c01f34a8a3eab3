"""Stage 1: the fitted response, which turns a prior into metric depth."""

import dataclasses
import math
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ardepth.compiled import bounded_jit
from ardepth.inputs import PriorKind, Reading, as_maps, as_scalar, positive
from ardepth.pairs import Pairs, pair_up
from ardepth.solvers.anchors import extent, weighted_mean
from ardepth.solvers.curve import Curve
from ardepth.solvers.fit import LAM_LIMIT, fit_metric
from ardepth.solvers.robust_fit import BoundedCurve, fit_robust
from ardepth.status import Reported, Status, flag, raising, then

# A pixel calibrated further than this factor from the typical anchor depth is invalid.
DEPTH_RATIO_LIMIT = 1000.0

# The values of a prior that are predictions. A "positive" prior enters the curve by its log.
Domain = Literal["positive", "nonzero", "finite"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Response(Reported):
    """A monotone map from a prior, in the form that it was fitted to, to metric depth.

    The paper's is T_λ(D / depth_scale) = α T_λ(P / prior_scale) + β, with P the prior as relative
    depth. The default method's is T_λ(D / depth_scale) = α (±prior − origin) / prior_scale + β.
    """

    curve: Curve | BoundedCurve
    origin: Array  # the anchors' mean of ±prior, or of ±log prior
    unit: Array
    depth_scale: Array  # the geometric mean of the anchors' depths
    inverted: Array  # whether a larger prior means nearer: the minus of each ±
    status: Array
    domain: Domain = dataclasses.field(metadata={"static": True})

    @property
    def lam(self) -> Array:
        return self.curve.lam

    @property
    def alpha(self) -> Array:
        return self.curve.alpha

    @property
    def beta(self) -> Array:
        return self.curve.beta

    @property
    def prior_scale(self) -> Array:
        return jnp.exp(self.origin) if isinstance(self.curve, Curve) else self.unit

    def log_depth(self, prior: Array) -> Array:
        """log(D / depth_scale) for one frame; a finite placeholder where there is no prediction."""
        known = predicted(prior, self.domain)
        x = (_oriented(prior, known, self.inverted, self.domain) - self.origin) / self.unit
        return self.curve(jnp.where(known, x, 0))

    @jax.jit
    def __call__(self, prior: ArrayLike) -> Array:
        """Metric depth, and 0 where there is none."""
        if self.status.ndim:  # a batch of responses, for a stack of priors
            return jax.vmap(Response.__call__)(self, prior)
        prior = jnp.asarray(prior, jnp.float32)
        y = self.log_depth(prior)
        valid = predicted(prior, self.domain) & (abs(y) <= math.log(DEPTH_RATIO_LIMIT)) & self.ok
        return jnp.where(valid, self.depth_scale * jnp.exp(jnp.where(valid, y, 0)), 0)


@raising
def fit_response(
    prior: ArrayLike,
    sparse: ArrayLike,
    valid: ArrayLike | None = None,
    lam: ArrayLike | None = None,
    *,
    prior_kind: PriorKind = "auto",
) -> Response:
    """Fits the paper's response to the measurements, by least squares in metric depth.

    The result is monotone and defined on every valid pixel. With two anchors λ is held at 0; with
    one, or with all at one depth, only a scale is fitted. `status` says so.

    Args:
        prior: (H, W) relative depth, disparity or log depth.
        sparse: (H, W) measurements; zero, negative and non-finite values mean none.
        valid: (H, W) mask of the pixels to use.
        lam: fixes the coordinate: 1 is depth, 0 log depth, −1 disparity. It is traced.
        prior_kind: what the prior holds; "auto" tells depth from disparity by the anchors.

    Raises:
        ValueError: on bad arguments and, outside a trace, on a failure.
    """
    lam = None if lam is None else as_scalar("lam", lam, -LAM_LIMIT, LAM_LIMIT)
    return fit_paper_response(
        *as_maps(valid, prior=prior, sparse=sparse), lam, Reading.of(prior_kind)
    )


@bounded_jit()
def fit_paper_response(
    prior: Array, sparse: Array, valid: Array, lam: Array | None, reading: Reading
) -> Response:
    """`fit_response` on checked arguments, with failures left in the status."""
    domain: Domain = "finite" if reading.logarithmic else "positive"
    known = predicted(prior, domain) & valid
    pairs = pair_up(prior, sparse, known, reading)
    x = _oriented(pairs.prior, pairs.used, pairs.inverted, domain)
    ends = _oriented(extent(prior, known), jnp.any(pairs.used), pairs.inverted, domain)
    origin = weighted_mean(x, pairs.used)
    curve = fit_metric(
        pairs.samples(x - origin, jnp.where(pairs.used, pairs.depth / pairs.depth_scale, 1)),
        jnp.stack([ends.min(), ends.max()]) - origin,
        lam,
        fit_lam=pairs.lacks(Status.SCALE_ONLY | Status.FIXED_COORDINATE),
        fit_slope=pairs.lacks(Status.SCALE_ONLY),
    )
    return _response(curve, origin, jnp.float32(1), pairs, domain)


def fit_default_response(pairs: Pairs, reading: Reading, domain: Domain, pull: float) -> Response:
    """The default method's response, which does not depend on the prior's scale and offset."""
    x = _oriented(pairs.prior, pairs.used, pairs.inverted, domain)
    origin = weighted_mean(x, pairs.used)
    sloped = pairs.lacks(Status.SCALE_ONLY)
    own_lam = jnp.float32(0) if reading.logarithmic else jnp.where(pairs.inverted, -1.0, 1.0)
    # With no slope to fit, the prior's own zero is taken as true, and α is 1 in this unit.
    proportional = 1 if reading.logarithmic else jnp.where(origin == 0, 1, jnp.abs(origin))
    unit = jnp.where(sloped, weighted_mean(jnp.abs(x - origin), pairs.used), proportional)
    unit = jnp.where(unit > 0, unit, 1)
    y = jnp.where(pairs.used, jnp.log(pairs.depth / pairs.depth_scale), 0)
    samples = pairs.samples((x - origin) / unit, y)
    curve = fit_robust(samples, own_lam.astype(jnp.float32), pull, fit_slope=sloped)
    return _response(curve, origin, unit, pairs, domain)


def predicted(prior: Array, domain: Domain) -> Array:
    """Where `prior` holds a prediction."""
    if domain == "positive":
        return positive(prior)
    return jnp.isfinite(prior) & ((prior != 0) | (domain == "finite"))


def _oriented(prior: Array, known: Array, inverted: Array, domain: Domain) -> Array:
    """The prior as its curve takes it, growing with depth; 0 where it is not `known`."""
    x = jnp.log(jnp.where(known, prior, 1)) if domain == "positive" else jnp.where(known, prior, 0)
    return jnp.where(inverted, -x, x)


def _response(
    curve: Curve | BoundedCurve, origin: Array, unit: Array, pairs: Pairs, domain: Domain
) -> Response:
    finite = jnp.isfinite(sum(jnp.sum(value) for value in curve))
    status = then(pairs.status, flag(~finite, Status.NOT_CONVERGED))
    return Response(curve, origin, unit, pairs.depth_scale, pairs.inverted, status, domain)
