"""The Gaussian process f that the response leaves: log depth = response + f.

A network's error is shared by pixels that are close in the image, and more so if they are also
close in depth, because the error belongs to surfaces. It also follows the prior's relief φ, which
is its slopes and its detail, as when an edge is soft or misplaced. So the covariance is a sum of
terms of different widths, each of the form

    window(Δ position) · (variance · window(Δ depth) + relief · φ·φ′).

The terms are fitted from the broadest to the finest. Each is fitted to what the earlier ones leave,
with the finer ones as its noise. That would be exact if the finer terms were uncorrelated.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ardepth.default import broad, local
from ardepth.default.constants import Constants
from ardepth.default.sites import Sites, blurs_of
from ardepth.default.view import Observations, Sketch, cell_sums
from ardepth.numerics.barrier import materialise, stored
from ardepth.numerics.lattice import Shape, enlarge, sample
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
    """E[f | observations], and whether every solve converged. `mean` is the response's log depth.

    With `smooth`, which is for a noisy sensor, the local terms are no stronger than the residuals
    show them to be.
    """
    deviation = seen.level - weighted_mean(seen.level, seen.used)
    spread = jnp.sqrt(weighted_mean(deviation**2, seen.used) + k.spread**2)
    unit = k.amplitude * typical_size(seen.residual, seen.used, 1e-3)
    weight = seen.used / (1e-5 + (seen.noise / unit) ** 2)
    mean = mean._replace(values=mean.values / spread)
    blurs = blurs_of(mean, k)
    wanted = Sites.of_surfaces(mean, blurs, k)
    sites, residual, precision = _on_lattice(seen, weight, spread, blurs, mean.cells, k)
    on, sensor = precision > 0, 1 / (precision + 1e-6)

    def left_by(f: Array) -> Array:
        line = materialise(Line.through, wanted.depth, f)
        return stored(residual - line.at((sites.row, sites.column), sites.depth))

    def signal(left: Array, precision: Array, variance: float) -> Array:
        return jnp.where(smooth, _signal_share(left / unit, precision, variance), 1)

    # A measurement on one of the prior's edges says little about the surfaces on either side.
    wide, narrow = local.terms(k)
    noise = sensor + wide.variance + k.edge_noise * sites.steepness
    f, converged = broad.fit(sites, residual, noise, on, wanted, mean, spread, k)

    left = left_by(f)
    amplitude = stored(local.amplitude(left, on, k))
    enlarged = stored(enlarge(amplitude, wanted.depth.shape[1:]))[None]
    for term, variance in ((wide, noise), (narrow, sensor + narrow.variance / k.growth)):
        left = left if term is wide else left_by(f)
        believed = on / variance * signal(spread * left, precision, term.variance)
        change, done = local.fit(term, sites, amplitude, believed, left, wanted)
        f, converged = stored(f + enlarged * change), converged & done

    line = materialise(Line.through, spread * wanted.depth, spread * f)
    found = materialise(lambda line: line.at(seen.position, seen.level), line)
    left, jump = seen.residual - found, spread * (wanted.depth[1] - wanted.depth[0])
    believed = weight * narrow.variance * signal(left, weight, narrow.variance)
    length = spread * k.depth_length / 2
    finest = local.fit_lines(seen.position, seen.level + found, left, believed, jump, length)
    return line.then(Line(*finest)), converged


def _on_lattice(
    seen: Observations, weight: Array, spread: Array, blurs: Array, cells: Shape, k: Constants
) -> tuple[Sites, Array, Array]:
    """The mean site, mean residual and total weight of the measurements in each quarter cell."""
    values: tuple[Any, ...] = 1, seen.residual / spread, *seen.position, seen.level / spread
    lattice = tuple(2 * n for n in cells)
    sums = stored(cell_sums(seen.position, [weight * a for a in values], lattice))
    residual, row, column, depth = stored(sums[1:] / (sums[:1] + 1e-9))
    around = stored(jax.vmap(jax.vmap(lambda a: sample(a, (row, column))))(blurs))
    return Sites.at(row, column, depth, around, k), residual, sums[0]


def _signal_share(left: Array, precision: Array, variance: float) -> Array:
    """The share of a term's `variance` that shows in what is `left`, beyond the sensor's noise."""
    noise, weight = 1 / (precision + 1e-6), precision / (1 + precision * variance)
    excess = weighted_mean(jnp.minimum(left**2, 9 * (noise + variance)) - noise, weight)
    return jnp.clip(excess / variance, 0.01, 1)
