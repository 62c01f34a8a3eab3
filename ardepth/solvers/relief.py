"""The shape of a log-depth map around each pixel, at three widths of blur."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ardepth.solvers.fusion import materialise
from ardepth.solvers.lattice import FINE_DENSITY, Lattice, block_means, enlarge

BLURS = (0.003, 0.009, 0.036)
EDGE, FINE, BROAD = range(3)


class Relief(NamedTuple):
    """Log depth on the fine lattice, blurred over its valid pixels by each of BLURS."""

    blurred: Array  # (3, rows, columns)
    slopes: Array  # (2, 3, rows, columns): the gradient of `blurred`, per unit length

    @classmethod
    def of(cls, y: Array, valid: Array) -> "Relief":
        lattice = Lattice.over(y.shape, FINE_DENSITY)
        cells = tuple(min(a, b) for a, b in zip(lattice.shape, y.shape, strict=True))
        sums = jnp.stack([block_means(a, cells) for a in (y * valid, valid.astype(y.dtype))])
        sums = sums if cells == lattice.shape else enlarge(sums, lattice.shape)
        total, weight = jnp.stack([lattice.blur(sums, sigma) for sigma in BLURS], axis=1)
        blurred = materialise(jnp.divide, total, weight + 1e-6)
        steps = (lattice.extent / lattice.shape).tolist()
        slopes = materialise(lambda y: jnp.stack(jnp.gradient(y, *steps, axis=(1, 2))), blurred)
        return cls(blurred, slopes)

    def steepness(self, blur: int) -> Array:
        """|gradient|² under one of the blurs."""
        return self.slopes[0, blur] ** 2 + self.slopes[1, blur] ** 2
