"""The process's three local terms.

Two have windows that are a few nodes of a lattice wide. With r the distance in that width, and φ
the finest features, their covariance is

    a · a′ · (1 − r)⁴ (4r + 1) · (variance + relief · φ·φ′) / (1 + (Δ depth / length)²),

where a is the local amplitude. Measurements that share a node count as their mean, so the
covariance is a stencil.

The finest term must not pool the two sides of an edge. Within its window it is a line in depth,
so its covariance is variance · (1 + Δ depth · Δ depth′ / length²). Each node fits its own line.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ardepth.default.constants import Constants
from ardepth.default.sites import Sites
from ardepth.numerics.barrier import materialise, stored
from ardepth.numerics.grid import pool
from ardepth.numerics.kernels import solve_stencil, stencil
from ardepth.numerics.lattice import Shape, blur, soften, splat
from ardepth.numerics.samples import typical_size

WINDOW = 0.36  # of the finest term, in nodes of the fine lattice
NEGLIGIBLE = 2e-3  # an error, in the depths' spread; without it, gradients spike at an exact fit
LEAST_NOISE = 0.003  # a variance, over the finest term's


class Term(NamedTuple):
    """A local term that is solved as a stencil."""

    pooled: bool  # whether its lattice has one node a cell, instead of four
    reach: int  # of its stencil, in nodes
    variance: float
    relief: float
    depth_length: float

    def covariance(self, a: list[Array], b: list[Array], lattice: Shape) -> Array:
        """Between two sets of `_coordinates`, without the amplitudes."""
        down, across, deeper = ((x - y) ** 2 for x, y in zip(a[:3], b[:3], strict=True))
        height, width = (n / (self.reach + 0.5) for n in lattice)
        r = jnp.sqrt(jnp.clip(down * height**2 + across * width**2, 1e-9, 1))
        products = sum(x * y for x, y in zip(a[3:], b[3:], strict=True))
        apart = 1 + deeper * self.depth_length**-2
        return (1 - r) ** 4 * (4 * r + 1) * (self.variance + self.relief * products) / apart


def terms(k: Constants) -> tuple[Term, Term]:
    """The wide term mostly follows surfaces, and the narrow one the prior's edges."""
    wide = Term(True, 3, k.local, k.local_relief / k.growth**2, k.depth_length * k.growth)
    return wide, Term(False, 2, k.local / k.growth, k.local_relief, k.depth_length)


def amplitude(left: Array, on: Array, k: Constants) -> Array:
    """How large the errors that are `left` run around each node, relative to the typical one.

    A prior is nearly right on most surfaces and far off on a few. With one amplitude, the local
    terms would follow the sensor's noise on the first and be too stiff on the second.
    """
    error = jnp.sqrt(left**2 + NEGLIGIBLE**2) / typical_size(left, on, NEGLIGIBLE)
    size = jnp.log1p(error) - 0.6  # its mean is 0 if the errors are Gaussian
    count, total = blur(jnp.stack([jnp.float32(on), on * size]), 4)
    # The bound keeps the solves well conditioned among gross errors.
    return jnp.exp(k.patchy * jnp.minimum(total / (count + 1), 1))


def fit(
    term: Term, sites: Sites, amplitude: Array, precision: Array, residual: Array, wanted: Sites
) -> tuple[Array, Array]:
    """One term's posterior mean at the `wanted` sites, and whether its solve converged.

    The mean must still be multiplied by the amplitude there. `precision` is 0 on an empty node.
    """
    maps = jnp.stack([jnp.ones_like(residual), amplitude, residual, *_coordinates(sites)])
    totals = stored(maps * precision[None])
    totals = stored(pool(totals)) if term.pooled else totals
    means = stored(totals[1:] / (totals[:1] + 1e-12))
    amplitude, residual, observed = means[0], means[1], means[2:]

    lattice, steps = residual.shape, stencil(term.reach)
    corners, n = term.reach + jnp.int32(steps), wanted.depth.shape[-1] // lattice[1]
    padded = stored(jnp.pad(observed, ((0, 0), *2 * [(term.reach, term.reach)])))

    def neighbour(at: Array, weights: Array) -> Callable[[Array], Array]:
        """From one of `corners` to the covariance with that neighbour, times its weight.

        The stencil is a loop over this. Unrolled, it would take six times as long to compile.
        """
        at, weights = stored((at, jnp.pad(weights, term.reach)))

        @jax.checkpoint
        def weighted(corner: Array) -> Array:
            def read(a: Array) -> Array:
                part = lax.dynamic_slice(a, tuple(corner), lattice, allow_negative_indices=False)
                return jnp.broadcast_to(part, at.shape[1:])

            return term.covariance([*at], [read(a) for a in padded], lattice) * read(weights)

        return weighted

    with_own = neighbour(observed, amplitude)
    kernel = lax.map(lambda corner: stored(amplitude * with_own(corner)), corners)
    # The stencil cuts off the window's last 0.7%, which this much more noise makes safe.
    noise = 1 / (totals[0] + 1e-6) + 0.008 * kernel[len(steps) // 2]
    weights, converged = solve_stencil(kernel, term.reach, noise, residual)
    by_node = jnp.stack(_coordinates(wanted)).reshape(-1, 2, lattice[0], n, lattice[1], n)
    by_node = by_node.transpose(0, 1, 3, 5, 2, 4)
    share = neighbour(by_node, weights * amplitude)
    f, _ = lax.scan(lambda f, at: (f + share(at), None), jnp.zeros_like(by_node[0]), corners)
    return f.transpose(0, 3, 1, 4, 2).reshape(wanted.depth.shape), converged


def fit_lines(
    position: Array,
    depth: Array,
    residual: Array,
    precision: Array,
    jump: Array,
    length: Array,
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

    return materialise(solve, soften(splat(position, terms, jump.shape), WINDOW), jump)


def _coordinates(sites: Sites) -> list[Array]:
    """All that a `Term` compares: row, column, depth and the four finest features."""
    return [*jnp.broadcast_arrays(sites.row, sites.column, sites.depth), *sites.relief[:4]]
