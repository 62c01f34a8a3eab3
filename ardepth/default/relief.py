"""The shape of a log-depth map around each pixel, at three widths of blur."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import FINE_DENSITY, Lattice, block_means, enlarge

BLURS = (0.003, 0.009, 0.036)
EDGE, FINE, BROAD = range(3)


def local_means(image: Array, valid: Array, blurs: Sequence[float]) -> Array:
    """Gaussian means of an image's valid pixels on the fine lattice: (blurs, rows, columns)."""
    lattice = Lattice.over(image.shape, FINE_DENSITY)
    cells = tuple(min(a, b) for a, b in zip(lattice.shape, image.shape, strict=True))
    sums = jnp.stack([block_means(a, cells) for a in (image * valid, valid.astype(image.dtype))])
    sums = sums if cells == lattice.shape else enlarge(sums, lattice.shape)
    total, weight = jnp.stack([lattice.blur(sums, sigma) for sigma in blurs], axis=1)
    return materialise(jnp.divide, total, weight + 1e-6)


class Relief(NamedTuple):
    """Log depth on the fine lattice, blurred over its valid pixels by each of BLURS."""

    blurred: Array  # (3, rows, columns)
    slopes: Array  # (2, 3, rows, columns): the gradient of `blurred`, per unit length

    @classmethod
    def of(cls, y: Array, valid: Array) -> "Relief":
        lattice, blurred = Lattice.over(y.shape, FINE_DENSITY), local_means(y, valid, BLURS)
        steps = (lattice.extent / lattice.shape).tolist()
        slopes = materialise(lambda y: jnp.stack(jnp.gradient(y, *steps, axis=(1, 2))), blurred)
        return cls(blurred, slopes)

    def steepness(self, blur: int) -> Array:
        """|gradient|² under one of the blurs."""
        return self.slopes[0, blur] ** 2 + self.slopes[1, blur] ** 2
