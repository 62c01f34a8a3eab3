"""The map T_λ(D) = α T_λ(P) + β between log prior and log depth, in a form that float32 can hold.

Written with α and β, the base 1 + λ(α T_λ(P) + β) = D^λ cancels: at λ = −10 it is below float32's
resolution at five times the typical depth. So the curve is stored from a pivot, the end of the
prior's range where that base is smallest, and everything added to it there is positive.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ardepth.response.family import log_inverse, transform_log
from ardepth.runtime.cache import storable

_LARGEST_EXPONENT = 60.0  # beyond e^60 the curve is a straight line to working precision


@storable
class Curve(NamedTuple):
    """T_λ(D / D_pivot) = slope · T_λ(P / P_pivot), with x = log P and y = log D."""

    lam: Array
    pivot_x: Array
    pivot_y: Array
    log_slope: Array

    @classmethod
    def from_parameters(cls, theta: Array, x_range: Array) -> Curve:
        """The curve for θ = (λ, margin, y at x = 0), where 0 lies in `x_range`.

        α = 1 / (1 − P_pivot^λ + e^margin). So every θ has α > 0 and is feasible over the whole
        range, and the edge of the domain lies at margin = −∞.
        """
        lam, margin, level = theta
        pivot_x = jnp.where(lam >= 0, x_range[0], x_range[1])
        curve = cls(lam, pivot_x, jnp.zeros_like(level), lam * pivot_x - margin)
        return curve._replace(pivot_y=level - curve(jnp.zeros_like(level)))

    def __call__(self, x: Array) -> Array:
        """y at x; not finite beyond the domain, which covers the range that was fitted."""
        dx = x - self.pivot_x
        exponent = self.log_slope + self.lam * dx  # from T_λ(e^dx) = e^(λ dx) T_−λ(e^dx)
        excess = jnp.maximum(exponent - _LARGEST_EXPONENT, 0)
        z = jnp.exp(exponent - excess) * transform_log(dx, -self.lam)
        return self.pivot_y + log_inverse(z, self.lam) + excess / jnp.where(excess > 0, self.lam, 1)

    @property
    def alpha(self) -> Array:
        return jnp.exp(self.log_slope + self.lam * (self.pivot_y - self.pivot_x))

    @property
    def beta(self) -> Array:
        return transform_log(self(jnp.zeros_like(self.lam)), self.lam)

    @property
    def of_log_prior(self) -> bool:
        return True
