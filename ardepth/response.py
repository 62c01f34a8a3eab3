"""Stage 1: the fitted response, which turns a prior into metric depth."""

import dataclasses
import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from ardepth.inputs import PriorKind, as_maps, as_scalar, check_choice, positive, restrict
from ardepth.solvers.anchors import concordance, extent, locate, weighted_mean
from ardepth.solvers.curve import Curve
from ardepth.solvers.fit import LAM_LIMIT, Samples, fit_metric
from ardepth.solvers.fusion import materialise
from ardepth.status import Reported, Status, flag, raise_on_failure, then

# A pixel calibrated further than this factor from the typical anchor depth is invalid.
DEPTH_RATIO_LIMIT = 1000.0
# Limits on the rank agreement γ of prior and anchors. Spearman's 0.3 is about γ = 0.2.
UNRELATED_BELOW = 0.1
WEAK_BELOW = 0.35
_DISTINCT = 1e-5  # relative differences below this are rounding


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Response(Reported):
    """T_λ(D / depth_scale) = α T_λ(P / prior_scale) + β, where P is the prior as relative depth.

    Call it on a prior, in the form that it was fitted to, for metric depth; 0 marks no depth.
    """

    curve: Curve
    log_prior_scale: Array
    depth_scale: Array  # the geometric mean of the anchors' depths
    inverted: Array  # whether the prior is a disparity, so that P = 1 / prior
    status: Array
    logarithmic: bool = dataclasses.field(metadata={"static": True})  # P = exp(prior)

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
        """The geometric mean of P over the anchors."""
        return jnp.exp(self.log_prior_scale)

    @jax.jit
    def __call__(self, prior: ArrayLike) -> Array:
        if self.status.ndim:  # a batch of responses, for a stack of priors
            return jax.vmap(Response.__call__)(self, prior)
        prior = jnp.asarray(prior, jnp.float32)
        predicted = _predicted(prior, self.logarithmic)
        x = _log_prior(prior, predicted, self.logarithmic) * jnp.where(self.inverted, -1, 1)
        y = self.curve(jnp.where(predicted, x - self.log_prior_scale, 0))
        valid = predicted & (jnp.abs(y) <= math.log(DEPTH_RATIO_LIMIT)) & self.ok
        return jnp.where(valid, self.depth_scale * jnp.exp(jnp.where(valid, y, 0)), 0)


class Pairs(NamedTuple):
    """Prior and measurement at the anchors, padded to a fixed length with ones."""

    pixel: Array  # flat index
    used: Array
    prior: Array
    depth: Array
    inverted: Array  # whether a larger prior means nearer
    status: Array


def pair_up(prior: Array, sparse: Array, predicted: Array, prior_kind: PriorKind) -> Pairs:
    """Gathers the anchors, finds the prior's direction, and judges what they can support."""
    index, used = locate(predicted & positive(sparse))
    p, d = materialise(lambda: [jnp.where(used, a.ravel()[index], 1) for a in (prior, sparse)])
    count = jnp.sum(used, dtype=jnp.int32)
    agreement = concordance(lax.stop_gradient(p), lax.stop_gradient(d), count)
    inverted = agreement < 0 if prior_kind == "auto" else jnp.bool_(prior_kind == "disparity")
    agreement = jnp.where(inverted, -agreement, agreement)
    ranges = jnp.stack([extent(p, used), extent(d, used)])
    flat = jnp.any(ranges[:, 1] - ranges[:, 0] <= _DISTINCT * jnp.abs(ranges[:, 1]))
    unrelated = agreement < UNRELATED_BELOW
    # Among few anchors, chance alone gives an agreement of about 0.7 / √count.
    weak = agreement < jnp.clip(2 / jnp.sqrt(count.astype(jnp.float32)), WEAK_BELOW, 0.9)

    status = flag(~jnp.any(predicted), Status.NO_PRIOR)
    status = then(status, flag(count == 0, Status.NO_ANCHOR))
    if prior_kind == "auto":
        status = then(status, flag(flat | unrelated, Status.UNKNOWN_DIRECTION))
    weakness = (
        flag(count == 2, Status.FIXED_COORDINATE)
        | flag(unrelated, Status.UNRELATED_PRIOR)
        | flag(weak & ~unrelated, Status.WEAK_PRIOR)
    )
    status = then(status, jnp.where(flat, Status.SCALE_ONLY.value, weakness))
    return Pairs(index, used, p, d, inverted, status)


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
    check_choice("prior_kind", prior_kind, PriorKind)
    lam = None if lam is None else as_scalar("lam", lam, -LAM_LIMIT, LAM_LIMIT)
    response = fit_paper_response(*as_maps(valid, prior=prior, sparse=sparse), lam, prior_kind)
    raise_on_failure(response.status)
    return response


@partial(jax.jit, static_argnames="prior_kind")
def fit_paper_response(
    prior: Array, sparse: Array, valid: Array | None, lam: Array | None, prior_kind: PriorKind
) -> Response:
    """`fit_response` on checked arguments, with failures left in the status."""
    logarithmic = prior_kind == "log"
    predicted = restrict(_predicted(prior, logarithmic), valid)
    pairs = pair_up(prior, sparse, predicted, prior_kind)
    sign = jnp.where(pairs.inverted, -1, 1)
    x = sign * _log_prior(pairs.prior, pairs.used, logarithmic)
    ends = sign * _log_prior(extent(prior, predicted), jnp.any(pairs.used), logarithmic)
    log_prior_scale = weighted_mean(x, pairs.used)
    depth_scale = jnp.exp(weighted_mean(jnp.log(pairs.depth), pairs.used))
    x_range = jnp.stack([ends.min(), ends.max()]) - log_prior_scale
    curve = fit_metric(
        Samples(
            jnp.where(pairs.used, x - log_prior_scale, 0),
            jnp.where(pairs.used, pairs.depth / depth_scale, 1),
            pairs.used.at[0].set(True).astype(jnp.float32),  # a failed frame fits one dummy point
        ),
        x_range,
        lam,
        fit_lam=pairs.status & (Status.SCALE_ONLY | Status.FIXED_COORDINATE).value == 0,
        fit_slope=pairs.status & Status.SCALE_ONLY.value == 0,
    )
    status = then(pairs.status, flag(~jnp.isfinite(sum(curve)), Status.NOT_CONVERGED))
    return Response(curve, log_prior_scale, depth_scale, pairs.inverted, status, logarithmic)


def _predicted(prior: Array, logarithmic: bool) -> Array:
    return jnp.isfinite(prior) if logarithmic else positive(prior)


def _log_prior(prior: Array, predicted: Array, logarithmic: bool) -> Array:
    """The log of the prior, and 0 where there is none."""
    if logarithmic:
        return jnp.where(predicted, prior, 0)
    return jnp.log(jnp.where(predicted, prior, 1))
