"""The two methods as traceable functions of checked arguments. Failures are left in the status."""

import dataclasses
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ardepth.inputs import PriorKind, positive, restrict
from ardepth.pairs import pair_up
from ardepth.residual import Solution, correct
from ardepth.response import Domain, Response, fit_default_response, fit_paper_response, predicted
from ardepth.solvers import cells, local
from ardepth.solvers.anchors import cauchy_weight
from ardepth.solvers.constants import FADE, Constants
from ardepth.solvers.footprint import footprint_bias
from ardepth.solvers.fusion import materialise
from ardepth.solvers.lattice import Lattice, Shape, image_extent
from ardepth.solvers.outliers import find_outliers
from ardepth.status import Status, flag, succeeded, then


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Completion(Solution):
    """The result of `complete`."""

    calibrated: Array  # (H, W) depth after the response alone; 0 where there is none
    response: Response
    rejected: Array  # the measurements that were set aside, as a mask of their shape


@partial(jax.jit, static_argnames="prior_kind")
def paper(
    prior: Array,
    sparse: Array,
    valid: Array | None,
    data_weight: Array,
    laplacian_weight: Array,
    prior_kind: PriorKind,
) -> Completion:
    """The adaptive response, then the Dirichlet solve."""
    points = cells.at_centres(sparse, prior.shape)
    response = fit_paper_response(prior, points, valid, None, prior_kind)
    calibrated = materialise(lambda: response(prior) * restrict(jnp.bool_(True), valid))
    solution = correct(calibrated, points, valid, data_weight, laplacian_weight, response.status)
    rejected = jnp.zeros(sparse.shape, bool)
    return Completion(**vars(solution), calibrated=calibrated, response=response, rejected=rejected)


def default_data_weight(shape: Shape) -> float:
    """The λ_data under which a correction fades over FADE of the image's size."""
    return float(image_extent(shape)[0] / shape[0] / FADE) ** 2


@partial(jax.jit, static_argnames=("prior_kind", "keep_zeros"))
def default(
    prior: Array,
    sparse: Array,
    valid: Array | None,
    data_weight: Array,
    laplacian_weight: Array,
    prior_kind: PriorKind,
    anchor_noise: Array,
    keep_zeros: bool,
    k: Constants = Constants(),  # noqa: B008
) -> Completion:
    """A robust response, outlier removal, kriging and a local gain, then the Dirichlet solve."""
    grid, domain = sparse.shape, _domain(prior_kind, keep_zeros)
    known = restrict(predicted(prior, domain), valid)
    prior_cells, known_cells = cells.cell_means(prior, known, grid)
    pairs = pair_up(prior_cells, sparse, known_cells, prior_kind)
    response = fit_default_response(pairs, prior_kind, domain, k.pull)

    # From here on, y is log(depth / depth_scale).
    calibrated = materialise(response.log_depth, prior)
    anchors = known_cells & positive(sparse)
    measured = materialise(
        lambda: jnp.log(jnp.where(anchors, sparse, response.depth_scale) / response.depth_scale)
    )

    def as_measured(y: Array) -> Array:
        return cells.log_cell_means(y, known, grid)

    points = materialise(lambda: local.Points.of(pairs.pixel, pairs.used, grid, prior.shape))
    evidence = measured, measured - as_measured(calibrated), anchors, points
    tolerance = lax.stop_gradient(k.tolerance + 3 * anchor_noise)
    rejected = find_outliers(*lax.stop_gradient(evidence), tolerance) & response.ok
    points = points._replace(used=points.used & ~rejected.ravel()[points.pixel])
    y = refine(
        calibrated, known, points, measured.ravel()[points.pixel], as_measured, anchor_noise, k
    )

    # A noisy sensor keeps only the part of each last residual that its noise cannot explain.
    last = measured - as_measured(y)
    dropped = last * cauchy_weight(last, jnp.maximum(3 * anchor_noise, 1e-9)) ** 2
    dropped = jnp.where(anchors & (anchor_noise > 0), dropped, 0)

    def metric(y: Array) -> Array:
        return jnp.where(known & response.ok, response.depth_scale * jnp.exp(y), 0)

    if grid == prior.shape:
        targets = jnp.where(positive(sparse) & ~rejected, sparse, 0) * jnp.exp(-dropped)
        depth, targets = materialise(lambda *maps: maps, metric(y), targets)
        solution = correct(depth, targets, valid, data_weight, laplacian_weight, response.status)
    else:
        depth = metric(cells.match_cells(y, known, measured - dropped, anchors & ~rejected))
        unmatched = jnp.where(positive(sparse) & ~anchors & response.ok, sparse, 0)
        depth = jnp.where(known, depth, cells.fill_cells(unmatched, prior.shape))
        kept = restrict(positive(depth), valid)
        solution = Solution(depth * kept, kept, jnp.int32(cells.MATCHING_STEPS), response.status)
    status = then(solution.status, flag(~jnp.isfinite(jnp.sum(y)), Status.NOT_CONVERGED))
    return Completion(
        jnp.where(succeeded(status), solution.depth, 0),
        solution.valid & succeeded(status),
        solution.iterations,
        status,
        metric(calibrated),
        response,
        rejected,
    )


def refine(
    y: Array,
    known: Array,
    points: local.Points,
    measured: Array,
    as_measured: Callable[[Array], Array],
    noise: Array,
    k: Constants,
) -> Array:
    """Log depth y, corrected smoothly toward the `measured` log depths at `points`."""

    def compare(y: Array) -> tuple[Array, Array]:
        at_points = jnp.where(points.used, as_measured(y).ravel()[points.pixel], 0)
        return at_points, jnp.where(points.used, measured - at_points, 0)

    if as_measured(y).shape == y.shape:
        measured -= footprint_bias(y, known, points, compare(y)[1], k.footprint)
    relief = local.Relief.of(y, known)
    y = local.krige(y, relief, points, *materialise(compare, y), noise, k)
    steepness = Lattice.over(y.shape, local.FINE_DENSITY).sample(relief.steepness, points.position)
    weight = points.used / (1 + steepness / k.edge_slope**2)

    def narrow(y: Array, settings: Array) -> tuple[Array, None]:
        return local.adjust_gain(
            y, points, *materialise(compare, y), weight, *settings, noise, k
        ), None

    wide = jnp.maximum(k.wide_window * points.spacing, k.narrow_window)
    passes = jnp.array(
        [(wide, k.wide_ridge, k.wide_outlier), (k.narrow_window, k.narrow_ridge, k.narrow_outlier)],
        y.dtype,
    )
    return lax.scan(narrow, y, passes)[0]


def _domain(prior_kind: PriorKind, keep_zeros: bool) -> Domain:
    return "finite" if keep_zeros or prior_kind == "log" else "nonzero"
