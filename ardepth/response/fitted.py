"""The fitted response, which turns a prior into metric depth."""

import dataclasses
import math
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ardepth.problem.orientation import Domain, predicted
from ardepth.problem.status import Reported, Status, flag, then
from ardepth.response.anchors import Anchors
from ardepth.runtime.cache import storable

# A pixel calibrated further than this factor from the typical measurement depth is invalid.
DEPTH_RATIO_LIMIT = 1000.0


class ResponseCurve(Protocol):
    """Log depth as a function of the oriented prior, both relative to the measurements' means."""

    @property
    def lam(self) -> Array: ...
    @property
    def alpha(self) -> Array: ...
    @property
    def beta(self) -> Array: ...
    @property
    def of_log_prior(self) -> bool: ...
    def __call__(self, x: Array) -> Array: ...


@storable
@dataclasses.dataclass(frozen=True)
class Response(Reported):
    """A monotone map from a prior, in the form that it was fitted to, to metric depth.

    The paper's is T_λ(D / depth_scale) = α T_λ(P / prior_scale) + β, with P the prior as relative
    depth. The default method's is T_λ(D / depth_scale) = α (±prior − origin) / prior_scale + β.
    """

    curve: ResponseCurve
    origin: Array  # the measurements' typical ±prior, or of ±log prior
    unit: Array
    depth_scale: Array  # the geometric mean of the measurements' depths
    inverted: Array  # whether a larger prior means nearer: the minus of each ±
    zeros: Array  # whether the prior's exact zeros are predictions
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
        return jnp.exp(self.origin) if self.curve.of_log_prior else self.unit

    def predicted(self, prior: Array) -> Array:
        """Where `prior` holds a prediction."""
        return predicted(prior, self.domain, self.zeros)

    def log_depth(self, prior: Array) -> Array:
        """log(D / depth_scale) for one frame; a finite placeholder where there is no prediction."""
        known = self.predicted(prior)
        x = (oriented(prior, known, self.inverted, self.domain) - self.origin) / self.unit
        return self.curve(jnp.where(known, x, 0))

    @jax.jit
    def __call__(self, prior: ArrayLike) -> Array:
        """Metric depth, and 0 where there is none."""
        if self.status.ndim:  # a batch of responses, for a stack of priors
            return jax.vmap(Response.__call__)(self, prior)
        prior = jnp.asarray(prior, jnp.float32)
        y = self.log_depth(prior)
        valid = self.predicted(prior) & (abs(y) <= math.log(DEPTH_RATIO_LIMIT)) & self.ok
        return jnp.where(valid, self.depth_scale * jnp.exp(jnp.where(valid, y, 0)), 0)


def oriented(prior: Array, known: Array, inverted: Array, domain: Domain) -> Array:
    """The prior as its curve takes it, growing with depth; 0 where it is not `known`."""
    x = jnp.log(jnp.where(known, prior, 1)) if domain == "positive" else jnp.where(known, prior, 0)
    return jnp.where(inverted, -x, x)


def as_response(
    curve: ResponseCurve,
    origin: Array,
    unit: Array,
    anchors: Anchors,
    domain: Domain,
    converged: Array,
) -> Response:
    finite = jnp.isfinite(sum(jnp.sum(value) for value in jax.tree.leaves(curve)))
    status = then(anchors.status, flag(~finite, Status.NOT_CONVERGED))
    status = then(status, flag(~converged, Status.STEP_LIMIT))
    scale, zeros = anchors.depth_scale, jnp.bool_(domain == "finite")
    return Response(curve, origin, unit, scale, anchors.inverted, zeros, status, domain)
