"""How far to trust a completion. σ is a weighted sum of

- what the model leaves unknown away from the measurements (see `doubt`),
- its error near them, found by holding some out, which is largest at depth edges,
- the sensor's noise, on pixels that return a measurement as it is, and
- the doubt in a shift that was corrected.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ardepth.default import doubt
from ardepth.default.completion import Evidence, infer, observe, residuals
from ardepth.default.constants import TUNED, Constants
from ardepth.default.process import Line
from ardepth.default.registration import moved
from ardepth.default.sites import blurs_of
from ardepth.default.view import Extent, Observations, Sketch
from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import Shape, enlarge
from ardepth.numerics.samples import jitter, weighted_mean
from ardepth.problem.checks import positive
from ardepth.response.results import Completion
from ardepth.runtime.cache import storable
from ardepth.runtime.canvas import on_canvas
from ardepth.runtime.compiled import bounded_jit

HELD_OUT = 0.2  # the share of the measurements
MEAN_ERROR = 0.55  # over σ. A Gaussian's is 0.8, but most errors are small and a few are large.
WEIGHTS = (*doubt.WEIGHTS, "sigma_edge")


@storable
class Uncertainty(NamedTuple):
    """Error estimates for a completion."""

    sigma: Array  # (H, W) standard deviation of log depth; infinite where there is no depth
    absrel: Array  # the mean relative error to expect over the whole image


@on_canvas
def estimate(size: Shape, out: Completion, sparse: Array, k: Constants = TUNED) -> Uncertainty:
    return _combine(_error_terms(size, out, sparse, k), out.valid, k)


def _error_terms(size: Shape, out: Completion, sparse: Array, k: Constants) -> list[Array]:
    """A map in log depth for each of WEIGHTS, and a last one that counts as it is."""
    extent = Extent.of(size, out.depth, sparse)
    seen, evidence = _hold_out(out, sparse, extent)
    f = infer(evidence, np.False_, k).f
    return _terms(out, sparse, extent, seen, evidence.every.used, f, k)


error_terms = on_canvas(_error_terms)


@bounded_jit()
def _combine(terms: list[Array], valid: Array, k: Constants) -> Uncertainty:
    *weighted, sigma = terms
    sigma += sum(getattr(k, n) * term for n, term in zip(WEIGHTS, weighted, strict=True))
    absrel = MEAN_ERROR * weighted_mean(jnp.asarray(sigma), valid)
    return Uncertainty(jnp.where(valid, sigma, jnp.inf), absrel)


def _relative_log(depth: Array, out: Completion) -> Sketch:
    known = positive(depth)
    return Sketch(jnp.log(jnp.where(known, depth / out.response.depth_scale, 1)), known)


@bounded_jit()
def _hold_out(out: Completion, sparse: Array, extent: Extent) -> tuple[Observations, Evidence]:
    """The measurements that were kept, and the model's evidence without some of them."""
    level, known = materialise(_relative_log, out.calibrated, out)
    sparse = moved(jnp.where(positive(sparse) & ~out.rejected, sparse, 0), out.shift)
    seen = observe(
        *materialise(residuals, level, known, sparse, out.response), jnp.float32(0), extent
    )
    slot = jnp.arange(seen.used.size, dtype=jnp.int32)
    rest = seen._replace(used=seen.used & (jitter(slot - 1) >= HELD_OUT))
    nobody, trend = jnp.zeros_like(seen.used), jnp.zeros(extent.cells, jnp.float32)
    mean = Sketch.interpolated(level, known, extent)
    return seen, Evidence(rest, seen._replace(used=nobody), nobody, trend, mean)


@bounded_jit()
def _terms(
    out: Completion,
    sparse: Array,
    extent: Extent,
    seen: Observations,
    rest: Array,
    f: Line,
    k: Constants,
) -> list[Array]:
    shape, cells = out.depth.shape, extent.cells
    final = materialise(_relative_log, out.depth, out)
    held, error = (
        seen._replace(used=seen.used & ~rest),
        seen.residual - f.at(seen.position, seen.level),
    )
    missed = doubt.local_size(held, error, 1.5, cells)
    missed += k.scarcity / (1 + jnp.sum(held.used, dtype=jnp.float32)) ** 2
    _, down, across = blurs_of(Sketch.interpolated(*final, extent), k)[0]
    slope = enlarge(jnp.hypot(down, across) / k.blur, shape, target=extent.image)  # over one cell
    away, in_holes = doubt.unexplained(seen, final, cells, k, extent.image)
    edge = jnp.sqrt(slope * (enlarge(missed, shape, target=extent.image) + 12 * in_holes))
    # A shift that was corrected leaves the edges as far off as the prior's own are.
    shifted = jnp.any(out.shift != 0) * slope * k.edge_error
    exact = (
        out.depth == moved(sparse, out.shift) if sparse.shape == shape else jnp.zeros(shape, bool)
    )
    # A dense sensor's noise is well estimated, and is all the error on its own pixels.
    inferred = ~exact | (weighted_mean(jnp.float32(exact), final.known) < doubt.MUCH)
    return [*(term * inferred for term in (*away, edge)), exact * out.noise + shifted]
