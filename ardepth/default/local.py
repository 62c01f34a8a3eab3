"""The process's three local terms, whose windows are 2½ nodes of a lattice wide.

With r the distance in that unit, and φ the finest features, the term of each `scale` is

    (1 − r)⁴ (4r + 1) · (variance · C(Δ depth) + relief · φ·φ′ · C(Δ depth)),

where each C is a Cauchy window. Measurements that share a node count as their mean, so the
covariance is a stencil.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from ardepth.default.constants import Constants
from ardepth.default.sites import Sites
from ardepth.default.view import FINE
from ardepth.numerics.barrier import materialise
from ardepth.numerics.grid import crop
from ardepth.numerics.kernels import STENCIL, solve_stencil
from ardepth.numerics.lattice import Shape

SCALES = 3  # scale 0 is on the fine lattice, and each next one on one of half as many nodes a side


def covariance(a: Sites, b: Sites, scale: int, cells: Shape, k: Constants) -> Array:
    height, width = (n * FINE / 2**scale / 2.5 for n in cells)
    squared = ((a.row - b.row) * height) ** 2 + ((a.column - b.column) * width) ** 2
    r, deeper = jnp.sqrt(jnp.clip(squared, 1e-9, 1)), (a.depth - b.depth) ** 2
    products = sum(a.relief[i] * b.relief[i] for i in (0, 1, 2, 5))
    variance = k.local * k.local_decay ** (SCALES - 1 - scale)
    # The finest term takes up whatever is left, on any surface.
    surfaces = variance / (1 + deeper * (0.5 / k.depth_length**2)) if scale else variance
    relief = k.local_relief * (1 if scale else k.local_decay / 2) * products
    relief /= 1 + deeper * (1 / k.saturation**2)
    return (1 - r) ** 4 * (4 * r + 1) * (surfaces + relief)


def fit(
    sites: Sites, precision: Array, residual: Array, wanted: Sites, scale: int, k: Constants
) -> tuple[Array, Array]:
    """One term's posterior mean at the `wanted` sites, and whether its solve converged."""
    (height, width), n = precision.shape, 2**scale
    cells = height * n // FINE, width * n // FINE

    def weighted(at: Sites, padded: Sites, weights: Array) -> list[Array]:
        """For each step of the stencil, the covariance with that neighbour times its weight."""

        def term(step: tuple[int, int]) -> Array:
            other, weight = jax.tree.map(
                lambda a: jnp.broadcast_to(crop(a, 2, *step), at.depth.shape), (padded, weights)
            )
            return covariance(at, other, scale, cells, k) * weight

        return [term(step) for step in STENCIL]

    on, padded = jnp.float32(precision > 0), jax.tree.map(lambda a: jnp.pad(a, 2), sites)
    kernel = materialise(
        lambda on, *rest: [on * a for a in weighted(*rest)], on, sites, padded, jnp.pad(on, 2)
    )
    # The stencil cuts off the window's last 0.7%, which this much more noise makes safe.
    noise = 1 / (precision + 1e-6) + 0.008 * kernel[STENCIL.index((0, 0))]
    weights, converged = solve_stencil(kernel, noise, residual * on)
    by_node = jax.tree.map(
        lambda a: a.reshape(2, height, n, width, n).transpose(0, 2, 4, 1, 3), wanted
    )
    f: Any = materialise(lambda *a: sum(weighted(*a)), by_node, padded, jnp.pad(weights, 2))
    return f.transpose(0, 3, 1, 4, 2).reshape(wanted.depth.shape), converged
