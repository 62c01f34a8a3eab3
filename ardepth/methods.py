"""The two methods as traceable functions of checked arguments. Failures are left in the status."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array, lax

from ardepth.compiled import bounded_jit
from ardepth.inputs import Reading, positive
from ardepth.pairs import pair_up
from ardepth.residual import Solution, correct
from ardepth.response import Domain, Response, fit_default_response, fit_paper_response, predicted
from ardepth.solvers import cells
from ardepth.solvers.anchors import cauchy_weight
from ardepth.solvers.constants import FADE, TUNED, Constants
from ardepth.solvers.fusion import materialise
from ardepth.solvers.lattice import Shape, image_extent
from ardepth.solvers.outliers import find_outliers
from ardepth.solvers.points import Points
from ardepth.solvers.refine import refine
from ardepth.status import Status, flag, succeeded, then


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Completion(Solution):
    """The result of `complete`."""

    calibrated: Array  # (H, W) depth after the response alone; 0 where there is none
    response: Response
    rejected: Array  # the measurements that were set aside, as a mask of their shape


@bounded_jit()
def paper(
    prior: Array, sparse: Array, valid: Array, weights: tuple[Array, Array], reading: Reading
) -> Completion:
    """The adaptive response, then the Dirichlet solve with `weights` = (λ_data, λ_lap)."""
    points = cells.at_centres(sparse, prior.shape)
    response = fit_paper_response(prior, points, valid, None, reading)
    calibrated = materialise(lambda: response(prior) * valid)
    solution = correct(calibrated, points, valid, *weights, response.status)
    rejected = jnp.zeros(sparse.shape, bool)
    return Completion(**vars(solution), calibrated=calibrated, response=response, rejected=rejected)


def default_data_weight(shape: Shape) -> float:
    """The λ_data under which a correction fades over FADE of the image's size."""
    return float(image_extent(shape)[0] / shape[0] / FADE) ** 2


@bounded_jit(6)  # keep_zeros
def default(
    prior: Array,
    sparse: Array,
    valid: Array,
    weights: tuple[Array, Array],
    reading: Reading,
    noise: Array,
    keep_zeros: bool,
    k: Constants = TUNED,
) -> Completion:
    """A robust response, outlier removal, smooth corrections, then the Dirichlet solve."""
    grid = sparse.shape
    domain: Domain = "finite" if keep_zeros or reading.logarithmic else "nonzero"
    known = predicted(prior, domain) & valid
    prior_cells, known_cells = cells.cell_means(prior, known, grid)
    pairs = pair_up(prior_cells, sparse, known_cells, reading)
    response = fit_default_response(pairs, reading, domain, k.pull)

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
