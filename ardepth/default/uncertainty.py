"""How far to trust a completion, judged from its anchors and its surfaces."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ardepth.default.constants import TUNED
from ardepth.default.points import Points, depth_limits
from ardepth.default.refine import refine
from ardepth.default.relief import BLURS, BROAD, EDGE, FINE, Relief, local_means
from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import FINE_DENSITY, Lattice, Shape, enlarge
from ardepth.numerics.samples import jitter, locate, weighted_mean
from ardepth.problem import cells
from ardepth.problem.checks import as_real, positive
from ardepth.problem.status import raise_on_failure
from ardepth.response.results import Completion
from ardepth.runtime.cache import storable
from ardepth.runtime.compiled import bounded_jit

HELD_OUT = 0.2  # the share of anchors
FEW_ANCHORS = 1.0  # over (1 + their number)², the error assumed however well the anchors fit
DRIFT_WINDOW = 0.15
EMPTINESS_WINDOWS = (0.02, 0.04, 0.08)
WIDENING = 20  # all errors grow with the share of the image that is beyond the anchors' depths,
SKY = 0.7  # unless it is this far beyond
# σ is the sum of the terms of `error_terms` with these weights, from
# `python -m experiments.uncertainty --fit`.
WEIGHTS = (0.415, 1.036, 1.548, 0.22, 0.104, 0.268, 0.264)


@storable
class Uncertainty(NamedTuple):
    """Error estimates for a completion."""

    sigma: Array  # (H, W) standard deviation of log depth; infinite where there is no depth
    absrel: Array  # the mean relative error at held-out anchors; NaN with fewer than two anchors


def uncertainty(out: Completion, sparse: ArrayLike) -> Uncertainty:
    """Estimates the error of `out = complete(prior, sparse)`. It works under `jit` and `vmap`.

    depth · exp(±1.645 sigma) is a 90% interval. It is calibrated for the default method only.
    `absrel` describes the regions that have anchors, not large holes.
    """
    sparse = as_real("sparse", sparse, np.float32)
    if np.shape(sparse) != out.rejected.shape:
        raise ValueError(f"sparse is {np.shape(sparse)}, but `out` came from {out.rejected.shape}")
    raise_on_failure(out.status)
    return _uncertainty(out, sparse)


@bounded_jit()
def _uncertainty(out: Completion, sparse: Array) -> Uncertainty:
    terms, absrel = error_terms(out, sparse)
    sigma = sum(weight * term for weight, term in zip(WEIGHTS, terms, strict=True))
    return Uncertainty(jnp.where(out.valid, sigma, jnp.inf), absrel)


def error_terms(out: Completion, sparse: Array) -> tuple[list[Array], Array]:
    """Maps of the things that error grows with, in log depth, and the held-out AbsRel."""
    shape, grid, known = out.depth.shape, sparse.shape, positive(out.calibrated)

    def relative_log(depth: Array) -> Array:
        return jnp.log(jnp.where(positive(depth), depth / out.response.depth_scale, 1))

    calibrated, final = materialise(lambda: [relative_log(d) for d in (out.calibrated, out.depth)])
    covered = cells.cell_means(calibrated, known, grid)[1]
    pixel, used = locate(covered & positive(sparse) & ~out.rejected)
    points = materialise(lambda: Points.of(pixel, used, grid, shape))
    measured = jnp.where(used, relative_log(sparse.ravel()[pixel]), 0)

    def error_of(y: Array) -> Array:
        return cells.log_cell_means(y, known, grid).ravel()[pixel] - measured

    held = used & (jitter(jnp.arange(used.size, dtype=jnp.int32) - 1) < HELD_OUT)
    rest = points._replace(used=used & ~held)
    rerun = refine(calibrated, known, rest, relative_log(sparse), jnp.float32(0), TUNED)
    absrel = weighted_mean(jnp.abs(jnp.expm1(error_of(rerun))), held)

    drift, thinned, (near, mid, far) = _around_anchors(shape, points, error_of(calibrated))
    relief = Relief.of(final, out.valid)
    roughness, instability = (
        local_means(jnp.abs(final - other), known, BLURS[BROAD:])[0]
        for other in (enlarge(relief.blurred[FINE], shape), rerun)
    )
    smooth = [
        0.01 * jnp.sqrt(relief.steepness(EDGE)),
        roughness * thinned,
        instability * near,
        drift * mid,
        drift * far,
    ]
    low, high = depth_limits(measured, used)
    remoteness = jnp.maximum(final - weighted_mean(measured, used), 0) * enlarge(far, shape)
    beyond = jnp.abs(final - jnp.clip(final, low, high))
    terms = [*(enlarge(term, shape) for term in smooth), remoteness, beyond]
    out_of_range = weighted_mean((beyond > 0) & (beyond < SKY), out.valid)
    widening = 1 + WIDENING * out_of_range**2
    return [widening * term for term in terms], jnp.where(jnp.any(held), absrel, jnp.nan)


def _around_anchors(shape: Shape, points: Points, error: Array) -> tuple[Array, Array, list[Array]]:
    """On the fine lattice: the response's mean |error|, and how empty each window is.

    The first emptiness counts dense anchors as if thinned, so that small holes among them show.
    """
    lattice, used = Lattice.over(shape, FINE_DENSITY), points.used
    error, count = jnp.minimum(jnp.abs(error), 0.5) * used, 1 + jnp.sum(used)
    overall = (jnp.sum(error) + FEW_ANCHORS / count) / count  # for where few anchors are near
    moments = lattice.splat(points.position, jnp.stack([used.astype(error.dtype), error]))
    nearby, total = lattice.blur(moments, DRIFT_WINDOW)
    counts = [lattice.blur(moments[:1], window)[0] for window in EMPTINESS_WINDOWS]
    thinned = counts[0] * jnp.minimum(points.spacing / EMPTINESS_WINDOWS[0], 1) ** 2
    return (total + overall) / (nearby + 1), 1 / (1 + thinned), [1 / (1 + n) for n in counts]
