"""The default method on checked arguments. Failures are left in the status."""

import jax.numpy as jnp
from jax import Array, lax

from ardepth.default.constants import FADE, TUNED, Constants
from ardepth.default.outliers import find_outliers
from ardepth.default.points import Points
from ardepth.default.refine import refine
from ardepth.default.response import fit_default_response
from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import Shape, image_extent
from ardepth.numerics.samples import cauchy_weight
from ardepth.paper.completion import correct
from ardepth.problem import cells
from ardepth.problem.checks import positive
from ardepth.problem.prior import Domain, Orientation, predicted
from ardepth.problem.status import Status, flag, succeeded, then
from ardepth.response.anchors import gather_anchors
from ardepth.response.results import Completion, Solution
from ardepth.runtime.compiled import bounded_jit


def default_data_weight(shape: Shape) -> float:
    """The λ_data under which a correction fades over FADE of the image's size."""
    return float(image_extent(shape)[0] / shape[0] / FADE) ** 2


@bounded_jit(6)  # keep_zeros
def default(
    prior: Array,
    sparse: Array,
    valid: Array,
    weights: tuple[Array, Array],
    orientation: Orientation,
    noise: Array,
    keep_zeros: bool,
    k: Constants = TUNED,
) -> Completion:
    """A robust response, outlier removal, smooth corrections, then the Dirichlet solve."""
    grid = sparse.shape
    domain: Domain = "finite" if keep_zeros or orientation.logarithmic else "nonzero"
    known = predicted(prior, domain) & valid
    prior_cells, known_cells = cells.cell_means(prior, known, grid)
    pairs = gather_anchors(prior_cells, sparse, known_cells, orientation)
    response = fit_default_response(pairs, orientation, domain, k.pull)

    # From here on, depths are log(depth / depth_scale).
    anchors, scale = known_cells & positive(sparse), response.depth_scale
    calibrated = materialise(response.log_depth, prior)
    measured = materialise(lambda: jnp.log(jnp.where(anchors, sparse, scale) / scale))

    def residual(y: Array) -> Array:
        return measured - cells.log_cell_means(y, known, grid)

    points = materialise(lambda: Points.of(pairs.pixel, pairs.used, grid, prior.shape))
    evidence = measured, residual(calibrated), anchors, points, k.tolerance + 3 * noise
    rejected = find_outliers(*lax.stop_gradient(evidence)) & response.ok
    points = points._replace(used=points.used & ~rejected.ravel()[points.pixel])
    y = refine(calibrated, known, points, measured, noise, k)
    status = then(response.status, flag(~jnp.isfinite(jnp.sum(y)), Status.NOT_CONVERGED))

    # A noisy sensor keeps only the part of each last residual that its noise cannot explain.
    left = residual(y)
    dropped = left * cauchy_weight(left, jnp.maximum(3 * noise, 1e-6)) ** 2
    dropped = jnp.where(anchors & (noise > 0), dropped, 0)

    def metric(y: Array) -> Array:
        return jnp.where(known & succeeded(status), scale * jnp.exp(y), 0)

    if grid == prior.shape:
        targets = jnp.where(positive(sparse) & ~rejected, sparse, 0) * jnp.exp(-dropped)
        solution = correct(*materialise(lambda *a: a, metric(y), targets), valid, *weights, status)
    else:
        depth = metric(cells.match_cells(y, known, measured - dropped, anchors & ~rejected))
        unmatched = jnp.where(positive(sparse) & ~anchors & succeeded(status), sparse, 0)
        depth = jnp.where(known, depth, cells.fill_cells(unmatched, prior.shape)) * valid
        solution = Solution(depth, depth > 0, jnp.int32(cells.MATCHING_STEPS), status)
    return Completion(
        **vars(solution), calibrated=metric(calibrated), response=response, rejected=rejected
    )
