"""The process's three local terms.

Two have windows that are 2½ nodes of a lattice wide. With r the distance in that unit, and φ the
finest features, the term of each `scale` is

    (1 − r)⁴ (4r + 1) · (variance · C(Δ depth) + relief · φ·φ′ · C(Δ depth)),

where each C is a Cauchy window. Measurements that share a node count as their mean, so the
covariance is a stencil.

The finest term must not pool the two sides of an edge. Within its window it is a line in depth,
so its covariance is variance · (1 + Δ depth · Δ depth′ / length²). Each node fits its own line.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.default.constants import Constants
from ardepth.default.sites import Sites
from ardepth.default.view import FINE
from ardepth.numerics.barrier import materialise, stored
from ardepth.numerics.kernels import STENCIL, solve_stencil
from ardepth.numerics.lattice import Shape, blur, splat

CORNERS = 2 + np.array(STENCIL, np.int32)  # where each neighbour's map starts in a padded one
SCALES = 3  # scale 0 is on the fine lattice, and each next one on one of half as many nodes a side
LEAST_NOISE = 0.003  # a variance, over the finest term's


def variance(scale: int, k: Constants) -> float:
    return k.local * k.local_decay ** (SCALES - 1 - scale)


def covariance(a: Sites, b: Sites, scale: int, cells: Shape, k: Constants) -> Array:
    height, width = (n * FINE / 2**scale / 2.5 for n in cells)
    squared = ((a.row - b.row) * height) ** 2 + ((a.column - b.column) * width) ** 2
    r, deeper = jnp.sqrt(jnp.clip(squared, 1e-9, 1)), (a.depth - b.depth) ** 2
    products = sum(a.relief[i] * b.relief[i] for i in (0, 1, 2, 5))
    surfaces = variance(scale, k) / (1 + deeper * (0.5 / k.depth_length**2))
    relief = k.local_relief * (1 if scale else k.local_decay / 2) * products
    relief /= 1 + deeper * (1 / k.saturation**2)
    return (1 - r) ** 4 * (4 * r + 1) * (surfaces + relief)


def fit(
    sites: Sites, precision: Array, residual: Array, wanted: Sites, scale: int, k: Constants
) -> tuple[Array, Array]:
    """One term's posterior mean at the `wanted` sites, and whether its solve converged."""
    (height, width), n = precision.shape, 2**scale
    on, padded = jnp.float32(precision > 0), jax.tree.map(lambda a: jnp.pad(a, 2), sites)
    term = _neighbour(scale, sites, padded, jnp.pad(on, 2), k)
    kernel = [*lax.map(lambda corner: stored(term(corner)), CORNERS)]
    # The stencil cuts off the window's last 0.7%, which this much more noise makes safe.
    noise = 1 / (precision + 1e-6) + 0.008 * kernel[STENCIL.index((0, 0))]
    weights, converged = solve_stencil(kernel, on, noise, residual * on)
    by_node = jax.tree.map(
        lambda a: a.reshape(2, height, n, width, n).transpose(0, 2, 4, 1, 3), wanted
    )
    term = _neighbour(scale, by_node, padded, jnp.pad(weights, 2), k)
    f, _ = lax.scan(lambda f, at: (f + term(at), None), jnp.zeros_like(by_node.depth), CORNERS)
    return f.transpose(0, 3, 1, 4, 2).reshape(wanted.depth.shape), converged


def fit_lines(
    position: Array,
    depth: Array,
    residual: Array,
    precision: Array,
    jump: Array,
    length: Array,
    k: Constants,
) -> tuple[Array, Array]:
    """The finest term's offset and gain at each node.

    `precision` is relative to the term's, and `jump` is the range of depth around each node.
    """
    weight = precision / (1 + LEAST_NOISE * precision)
    terms = [weight * a for a in (1, depth, depth**2, residual, residual * depth)]

    def solve(moments: Array, jump: Array) -> tuple[Array, Array]:
        total, sum_d, sum_dd, sum_r, sum_rd = moments
        centre = sum_d / (total + 1e-6)
        scatter = jnp.maximum(sum_dd - centre * sum_d, 0) + 1e-6 * sum_dd  # above the rounding
        scatter += total * (jump / 20) ** 2  # one side of an edge gives no gain for the other
        gain = (sum_rd - centre * sum_r) / (scatter + length**2)
        gain = jnp.clip(gain, -1, 1)  # below −1 the order of depths would reverse
        return sum_r / (total + 1) - gain * centre, gain

    return materialise(solve, blur(splat(position, terms, jump.shape), FINE * k.blur), jump)


def _neighbour(scale: int, at: Sites, padded: Sites, weights: Array, k: Constants) -> Callable:
    """From one of CORNERS to the covariance with that neighbour, times the neighbour's weight.

    The stencil is a loop over it. Unrolled, it would take six times as long to compile.
    """
    at, padded, weights = stored((at, padded, weights))
    shape = at.depth.shape
    cells = tuple(n * 2**scale // FINE for n in shape[-2:])

    @jax.checkpoint
    def term(corner: Array) -> Array:
        def read(a: Array) -> Array:
            part = lax.dynamic_slice(a, tuple(corner), shape[-2:], allow_negative_indices=False)
            return jnp.broadcast_to(part, shape)

        return covariance(at, jax.tree.map(read, padded), scale, cells, k) * read(weights)

    return term
