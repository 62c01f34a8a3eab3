"""The measurements that lie on the prior, which the paper calls anchors, and how well they
support a fit.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ardepth.numerics.barrier import materialise
from ardepth.numerics.samples import (
    MAX_ANCHORS,
    Samples,
    concordance,
    extent,
    locate,
    weighted_mean,
)
from ardepth.problem.checks import positive
from ardepth.problem.orientation import Orientation
from ardepth.problem.status import Status, flag, then
from ardepth.runtime.cache import storable

# Limits on the rank agreement γ of prior and measurements. Spearman's 0.3 is about γ = 0.2.
UNRELATED_BELOW = 0.1
WEAK_BELOW = 0.35
_DISTINCT = 1e-5  # relative differences below this are rounding


@storable
class Anchors(NamedTuple):
    """The prior and the depth at each measurement, padded to a fixed length with ones."""

    pixel: Array  # flat index
    used: Array
    prior: Array
    depth: Array
    inverted: Array  # whether a larger prior means nearer
    status: Array

    @property
    def depth_scale(self) -> Array:
        """The geometric mean of the measurements."""
        return jnp.exp(weighted_mean(jnp.log(self.depth), self.used))

    def lacks(self, flags: Status) -> Array:
        """Whether none of `flags` is set."""
        return self.status & flags.value == 0

    def samples(self, x: Array, target: Array) -> Samples:
        """Points to fit. A frame with no measurement gets one dummy, which keeps its fit finite."""
        weight = self.used.at[0].set(True).astype(jnp.float32)
        return Samples(jnp.where(self.used, x, 0), target, weight)


def gather_anchors(
    prior: Array, sparse: Array, predicted: Array, size: int = MAX_ANCHORS
) -> Anchors:
    """An even sample of the measurements that lie on `predicted` pixels."""
    index, used = locate(predicted & positive(sparse), size)
    p, d = materialise(lambda: [jnp.where(used, a.ravel()[index], 1) for a in (prior, sparse)])
    status = then(flag(~jnp.any(predicted), Status.NO_PRIOR), flag(~used[0], Status.NO_ANCHOR))
    return Anchors(index, used, p, d, jnp.bool_(False), status)


def judge(anchors: Anchors, orientation: Orientation) -> Anchors:
    """Finds the prior's direction, and flags what the measurements are too weak to support."""
    _, used, p, d, _, status = anchors
    count = jnp.sum(used, dtype=jnp.int32)
    agreement = concordance(lax.stop_gradient(p), lax.stop_gradient(d), count)
    inverted = jnp.where(orientation.direction == 0, agreement, orientation.direction) < 0
    agreement = jnp.where(inverted, -agreement, agreement)
    ranges = jnp.stack([extent(p, used), extent(d, used)])
    flat = jnp.any(ranges[:, 1] - ranges[:, 0] <= _DISTINCT * jnp.abs(ranges[:, 1]))
    unrelated = agreement < UNRELATED_BELOW
    # Among few measurements, chance alone gives an agreement of about 0.7 / √count.
    weak = agreement < jnp.clip(2 / jnp.sqrt(count.astype(jnp.float32)), WEAK_BELOW, 0.9)

    unknown = (flat | unrelated) & (orientation.direction == 0)
    status = then(status, flag(unknown, Status.UNKNOWN_DIRECTION))
    weakness = (
        flag(count == 2, Status.FIXED_COORDINATE)
        | flag(unrelated, Status.UNRELATED_PRIOR)
        | flag(weak & ~unrelated, Status.WEAK_PRIOR)
    )
    status = then(status, jnp.where(flat, Status.SCALE_ONLY.value, weakness))
    return anchors._replace(inverted=inverted, status=status)
