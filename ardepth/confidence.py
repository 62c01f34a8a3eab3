"""How far to trust a completion, judged from anchors that are held out of it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ardepth.inputs import as_maps, positive
from ardepth.methods import Completion, refine
from ardepth.solvers import cells, local
from ardepth.solvers.anchors import jitter, locate, weighted_mean
from ardepth.solvers.constants import Constants
from ardepth.solvers.fusion import materialise
from ardepth.solvers.lattice import Lattice, enlarge
from ardepth.status import raise_on_failure

HELD_OUT = 0.2  # the share of anchors
FEW_ANCHORS = 0.3  # the error assumed with one anchor; it weighs as one more held-out anchor
# σ is the sum of the terms of `error_terms` with these weights.
WEIGHTS = (0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5)


class Uncertainty(NamedTuple):
    """Error estimates for a completion."""

    sigma: Array  # (H, W) standard deviation of log depth; infinite where there is no depth
    absrel: Array  # the mean relative error at held-out anchors; NaN with fewer than two anchors


def uncertainty(out: Completion, sparse: ArrayLike) -> Uncertainty:
    """Estimates the error of `out = complete(prior, sparse)`. It works under `jit` and `vmap`.

    depth · exp(±1.645 sigma) is a 90% interval. It is calibrated for the default method, and too
    narrow for the paper's. `absrel` describes the regions that have anchors, not large holes.
    """
    sparse, _ = as_maps(None, sparse=sparse)
    if np.shape(sparse) != out.rejected.shape:
        raise ValueError(f"sparse is {np.shape(sparse)}, but `out` came from {out.rejected.shape}")
    raise_on_failure(out.status)
    return _uncertainty(out, sparse)


@jax.jit
def _uncertainty(out: Completion, sparse: Array) -> Uncertainty:
    terms, absrel = error_terms(out, sparse)
    sigma = sum(weight * term for weight, term in zip(WEIGHTS, terms, strict=True))
    return Uncertainty(jnp.where(out.valid, sigma, jnp.inf), absrel)


def error_terms(out: Completion, sparse: Array) -> tuple[list[Array], Array]:
    """Maps of the things that error grows with, in log depth, and the held-out AbsRel."""
    shape, grid, known = out.depth.shape, sparse.shape, positive(out.calibrated)

    def relative_log(depth: Array) -> Array:
        return jnp.log(jnp.where(positive(depth), depth / out.response.depth_scale, 1))

    def as_measured(y: Array) -> Array:
        return cells.log_cell_means(y, known, grid)

    calibrated, final = materialise(lambda: [relative_log(d) for d in (out.calibrated, out.depth)])
    covered = cells.cell_means(calibrated, known, grid)[1]
    pixel, used = locate(covered & positive(sparse) & ~out.rejected)
    points = materialise(lambda: local.Points.of(pixel, used, grid, shape))
    measured = jnp.where(used, relative_log(sparse.ravel()[pixel]), 0)
    held = used & (jitter(jnp.arange(used.size, dtype=jnp.int32) - 1) < HELD_OUT)
    rest = points._replace(used=used & ~held)
    guess = refine(calibrated, known, rest, measured, as_measured, jnp.float32(0), Constants())
    missed, unexplained = (as_measured(y).ravel()[pixel] - measured for y in (guess, calibrated))
    absrel = jnp.where(jnp.any(held), weighted_mean(jnp.abs(jnp.expm1(missed)), held), jnp.nan)

    lattice = Lattice.over(shape, local.FINE_DENSITY)

    def nearby_error(error: Array, among: Array, window: Array | float) -> Array:
        """The mean |error| around each node, and over the image where few anchors are near."""
        error = jnp.minimum(jnp.abs(error), 0.5) * among
        overall = (jnp.sum(error) + FEW_ANCHORS / (1 + jnp.sum(among))) / (1 + jnp.sum(among))
        moments = lattice.splat(points.position, jnp.stack([among.astype(error.dtype), error]))
        count, total = lattice.blur(moments, window)
        return (total + overall) / (count + 1)

    counts = lattice.splat(points.position, used[None].astype(jnp.float32))
    near, far = (1 / (1 + lattice.blur(counts, window)[0]) for window in (0.02, 0.08))
    drift = nearby_error(unexplained, used, 0.15)
    relief = local.Relief.of(final, out.valid)
    low, high = local.depth_limits(measured, used)
    beyond = jnp.maximum(jnp.maximum(low - final, final - high) + local.DEPTH_MARGIN, 0)
    smooth = [
        nearby_error(missed, held, 2 * points.spacing),
        drift * near,
        drift * far,
        0.01 * jnp.sqrt(relief.steepness),
    ]
    return [
        *(enlarge(t, shape) for t in smooth),
        jnp.abs(final - enlarge(relief.blurred, shape)),
        jnp.abs(final - calibrated),
        beyond,
    ], absrel
