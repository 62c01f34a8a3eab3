"""The Gaussian process f that the response leaves: log depth = response + f.

A network's error is shared by pixels that are close in the image, and more so if they are also
close in depth: it belongs to surfaces. It also goes with the prior's relief φ, its slopes and its
detail, as when an edge is soft or misplaced. So the covariance is a sum over scales of

    window(Δ position) · (variance · window(Δ depth) + relief · φ·φ′).

The terms are conditioned from the broadest down, each on what is left and with the finer ones as
its noise. That is how a sum of processes is solved exactly, but for the finer ones' correlations.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ardepth.default import broad, local
from ardepth.default.constants import Constants
from ardepth.default.sites import Sites, blurs_of
from ardepth.default.view import FINE, Observations, Sketch, cell_sums
from ardepth.numerics.barrier import materialise
from ardepth.numerics.grid import pool
from ardepth.numerics.lattice import enlarge, sample
from ardepth.numerics.samples import typical_size, weighted_mean
from ardepth.runtime.cache import storable


@storable
class Line(NamedTuple):
    """f = offset + gain · log depth around each node of the fine lattice, so edges stay sharp."""

    offset: Array
    gain: Array

    @classmethod
    def through(cls, depth: Array, f: Array) -> Line:
        """From f on two surfaces at each node."""
        gain = (f[1] - f[0]) / (depth[1] - depth[0])
        return cls((f[0] + f[1] - gain * (depth[0] + depth[1])) / 2, gain)

    def then(self, other: Line) -> Line:
        """This change, followed by an `other` that is a line in the changed depth."""
        grown = 1 + other.gain
        return Line(grown * self.offset + other.offset, grown * self.gain + other.gain)

    def at(self, position: Array | tuple[Array, ...], depth: Array) -> Array:
        return sample(self.offset, position) + sample(self.gain, position) * depth

    def on(self, depth: Array, size: Any = None) -> Array:
        """f over a map, which may be padded from `size`."""
        offset, gain = (enlarge(a, depth.shape, target=size) for a in self)
        return offset + gain * depth


def posterior_mean(
    seen: Observations, mean: Sketch, smooth: Array, k: Constants
) -> tuple[Line, Array]:
    """E[f | observations], and whether every solve converged. `mean` is the response's.

    To `smooth` a noisy sensor, the local terms are no stronger than the residuals show.
    """
    deviation = seen.level - weighted_mean(seen.level, seen.used)
    spread = jnp.sqrt(weighted_mean(deviation**2, seen.used) + k.spread**2)
    amplitude = k.amplitude * typical_size(seen.residual, seen.used, 1e-3)
    mean = mean._replace(values=mean.values / spread)
    blurs = blurs_of(mean, k)
    wanted = Sites.of_surfaces(mean, blurs, k)

    weight = seen.used / (1e-5 + (seen.noise / amplitude) ** 2)
    values: tuple[Any, ...] = 1, seen.residual / spread, *seen.position, seen.level / spread
    shape = tuple(FINE * n for n in mean.cells)
    precision, *sums = cell_sums(seen.position, [weight * a for a in values], shape)
    residual, *place = materialise(lambda p, s: [a / (p + 1e-9) for a in s], precision, sums)
    around = materialise(lambda p, b: jax.tree.map(lambda a: sample(a, p), b), place[:2], blurs)
    fine = materialise(lambda p, a: Sites.at(p[0], p[1], p[2], a, k), place, around)

    # Each coarser lattice holds the means of the last, with the finer terms as more noise.
    sites, precisions, shares = [fine], [precision], []
    for scale in range(local.SCALES):
        variance = local.covariance(sites[-1], sites[-1], scale, mean.cells, k)
        shares.append(materialise(lambda p, v: p / (1 + p * v), precisions[-1], variance))
        if scale + 1 < local.SCALES:
            sites.append(_pooled(sites[-1], shares[-1:]))
            precisions.append(pool(shares[-1]))

    # The widest local term is left out of this noise, as the broad ones overlap it.
    noise = 1 / (shares[1] + 1e-6)
    observed = sites[1], _pooled(residual, shares[:1]), noise, shares[1] > 0
    f, converged = broad.fit(*observed, wanted, mean, spread, k)
    for scale in reversed(range(1, local.SCALES)):
        line = materialise(Line.through, wanted.depth, f)
        left = materialise(lambda line: residual - line.at(fine[:2], fine.depth), line)
        left = _pooled(left, shares[:scale])
        signal = _signal_share(left * spread / amplitude, precisions[scale], shares[scale])
        precision = precisions[scale] * jnp.where(smooth, signal, 1)
        change, done = local.fit(sites[scale], precision, left, wanted, scale, k)
        f, converged = f + change, converged & done

    line = materialise(Line.through, spread * wanted.depth, spread * f)
    found = materialise(lambda line: line.at(seen.position, seen.level), line)
    left, own = seen.residual - found, local.variance(0, k)
    signal = _signal_share(left / amplitude, weight, weight / (1 + weight * own))
    precision = weight * own * jnp.where(smooth, signal, 1)
    depth, length = seen.level + found, spread * k.depth_length / 2
    jump = spread * (wanted.depth[1] - wanted.depth[0])
    finest = local.fit_lines(seen.position, depth, left, precision, jump, length, k)
    return line.then(Line(*finest)), converged


def _signal_share(left: Array, precision: Array, share: Array) -> Array:
    """How much of a term's variance is really there, judging by what is `left` beyond the noise."""
    on = precision > 0
    noise, both = (1 / (a + 1e-6) for a in (precision, share))
    excess = weighted_mean(jnp.minimum(left**2, 9 * both) - noise, on * share)
    return jnp.clip(excess / (weighted_mean(both - noise, on * share) + 1e-9), 0.01, 1)


def _pooled(maps: Any, shares: list[Array]) -> Any:
    """Weighted means over blocks of 2×2, once for each of `shares`."""

    def halve(maps: Any, share: Array) -> Any:
        return jax.tree.map(lambda a: pool(a * share) / (pool(share) + 1e-9), maps)

    for share in shares:
        maps = materialise(halve, maps, share)
    return maps
