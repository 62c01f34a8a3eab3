"""Stage 2 of the paper: the Dirichlet completion (section 3.3).

The correction r = log depth − log calibrated is fixed on the measured pixels, which the paper calls
anchors. With L the Laplacian of the valid pixels' 4-neighbour graph, it minimises

    rᵀ L r + λ_data ‖r‖² + λ_lap ‖L r‖²

on the other valid pixels, so there (L + λ_data + λ_lap L²) r = 0.
"""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ardepth.numerics.barrier import materialise, stored
from ardepth.numerics.cg import Convergence, Operator, conjugate_gradient
from ardepth.numerics.grid import Edges, count_neighbours, neighbour_sum, shift
from ardepth.numerics.lattice import Shape
from ardepth.numerics.multigrid import build_levels, v_cycle
from ardepth.paper.response import fit_anchors, gather
from ardepth.problem import cells
from ardepth.problem.checks import positive
from ardepth.problem.orientation import Orientation
from ardepth.problem.status import Status, flag, succeeded, then
from ardepth.response.fitted import Response
from ardepth.response.results import Completion, Solution
from ardepth.runtime.canvas import on_canvas
from ardepth.runtime.compiled import bounded_jit

PAPER_WEIGHT = 1e-3
TOLERANCE = 2e-4  # in log depth
MAX_STEPS = 2000


@on_canvas
def paper(
    size: Shape,
    prior: Array,
    sparse: Array,
    valid: Array,
    weights: tuple[Array, Array],
    orientation: Orientation,
) -> Completion:
    """The adaptive response, then the Dirichlet solve with `weights` = (λ_data, λ_lap)."""
    points = sparse if sparse.shape == prior.shape else _at_centres(sparse, prior.shape)
    response = fit_anchors(*gather(prior, points, valid, orientation), None, orientation)
    first = _calibrate(response, prior, valid, sparse.shape)
    solution = correct(first["calibrated"], points, valid, *weights, response.status, TOLERANCE)
    return Completion(**vars(solution), **first, response=response)


_at_centres = bounded_jit(1)(cells.at_centres)


@bounded_jit(3)
def _calibrate(response: Response, prior: Array, valid: Array, grid: Shape) -> dict[str, Array]:
    """The first stage's depth. The paper takes every measurement as it is."""
    return {
        "calibrated": materialise(lambda: response(prior) * valid),
        "rejected": jnp.zeros(grid, bool),
        "shift": jnp.zeros(2, jnp.int32),
        "noise": jnp.float32(0),
    }


@on_canvas
def solve_maps(
    size: Shape, calibrated: Array, sparse: Array, valid: Array, *weights: Array
) -> Solution:
    """`solve_residual` on checked arguments."""
    return correct(calibrated, sparse, valid, *weights, np.int32(Status.OK), TOLERANCE)


@bounded_jit()
def correct(
    calibrated: Array,
    sparse: Array,
    valid: Array,
    data_weight: Array,
    laplacian_weight: Array,
    status: Array,
    tolerance: Array,
) -> Solution:
    """The Dirichlet solve, with failures added to an earlier stage's `status`."""

    def boundary_values() -> tuple[Array, Array, Array]:
        domain = positive(calibrated) & valid
        anchors = domain & positive(sparse)
        ratio = jnp.where(anchors, sparse, 1) / jnp.where(anchors, calibrated, 1)
        return jnp.log(ratio), anchors, domain

    at_anchors, anchors, domain = materialise(boundary_values)
    residual, convergence = spread(
        at_anchors, anchors, domain, data_weight, laplacian_weight, tolerance
    )
    status = then(status, flag(~jnp.any(domain), Status.NO_PRIOR))
    status = then(status, flag(~convergence.converged, Status.NOT_CONVERGED))
    measured = positive(sparse) & valid
    depth = jnp.where(measured, sparse, jnp.where(domain, calibrated, 0) * jnp.exp(residual))
    known = positive(depth) & succeeded(status)
    return Solution(jnp.where(known, depth, 0), known, convergence.iterations, status)


def energy_gradient(
    valid: Array, free: Array, data_weight: Array, laplacian_weight: Array
) -> Operator:
    """r ↦ (L + λ_data + λ_lap L²) r on the free pixels, for r that is zero outside `valid`."""
    degree = stored(count_neighbours(valid) * valid)

    def laplacian(r: Array) -> Array:
        return jnp.where(degree > 0, degree * r - neighbour_sum(r), 0)

    def combine(r: Array, lr: Array) -> Array:
        return jnp.where(free, lr + data_weight * r + laplacian_weight * laplacian(lr), 0)

    return lambda r: materialise(combine, r, materialise(laplacian, r))


def spread(
    residual: Array,
    anchors: Array,
    valid: Array,
    data_weight: Array,
    laplacian_weight: Array,
    tolerance: Array | float = TOLERANCE,
) -> tuple[Array, Convergence]:
    """Extends `residual`, which is zero off the `anchors`, over the `valid` pixels."""
    free = valid & ~anchors
    operator = energy_gradient(valid, free, data_weight, laplacian_weight)
    # The preconditioner leaves out the curvature term, a small change at the paper's weight.
    levels = build_levels(*materialise(_free_graph, free, anchors, lax.stop_gradient(data_weight)))

    def solve(
        tolerance: Array | float, operator: Operator, rhs: Array
    ) -> tuple[Array, Convergence]:
        return conjugate_gradient(
            operator, rhs, partial(v_cycle, levels), tolerance=tolerance, max_steps=MAX_STEPS
        )

    # Derivatives take one more solve instead of a pass back through the iterations.
    forward, backward = partial(solve, tolerance), partial(solve, TOLERANCE)
    change, convergence = lax.custom_linear_solve(
        operator, -operator(residual), forward, backward, symmetric=True, has_aux=True
    )
    return jnp.where(free, change, residual), convergence


def _free_graph(free: Array, anchors: Array, data_weight: Array) -> tuple[Edges, Array]:
    """L + λ_data on the free pixels, where an edge to a measurement is a tie to zero."""
    edges = Edges(free & shift(free, 0, 1), free & shift(free, 1, 0))
    return edges, free * (data_weight + count_neighbours(anchors))
