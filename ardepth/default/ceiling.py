"""Allows for a sensor that ran out of range.

Near the end of its range a sensor returns only the surfaces that happen to be nearer, so the
anchors there all say that the prior is too far. Beyond it, that says nothing of the other surfaces.
The same choice of anchors flattens the fitted response, the more so the noisier the prior is.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ardepth.default.points import depth_limits
from ardepth.numerics.samples import weighted_mean

SURE_SHARE = 0.16  # of the image: with this much predicted beyond the anchors, the range ran out
SOFTNESS = 0.02
MOST_STRETCH = 0.4


class Ceiling(NamedTuple):
    """The farthest measurement, and what follows if it is the sensor's limit."""

    depth: Array  # in log depth, as are the others
    belief: Array  # from 0 to 1
    stretch: Array

    @classmethod
    def of(
        cls, image: Array, at_points: Array, measured: Array, used: Array, flattening: Array
    ) -> "Ceiling":
        """From predicted log depth over the `image` and `at_points`, and the `measured` one."""
        depth = depth_limits(measured, used)[1]
        everywhere, at_anchors = (
            jnp.clip((y - depth) / SOFTNESS, 0, 1) for y in (image, at_points)
        )
        unmeasured = jnp.mean(everywhere) - weighted_mean(at_anchors, used)
        belief = jnp.clip(unmeasured / SURE_SHARE, 0, 1) ** 2
        return cls(depth, belief, belief * jnp.minimum(flattening, MOST_STRETCH))

    def correction(self, y: Array) -> Array:
        """What to add to log depth y."""
        return self.stretch * jnp.maximum(y - self.depth, 0)

    def limit(self, farthest: Array) -> Array:
        """The predicted depth up to which the anchors are a fair sample."""
        return farthest + self.belief * jnp.minimum(self.depth - farthest, 0)
