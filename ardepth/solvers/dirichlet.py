"""The paper's hard-constrained residual reconstruction (section 3.3).

With L the Laplacian of the valid pixels' 4-neighbour graph, r is fixed on the anchors and minimises

    rᵀ L r + λ_data ‖r‖² + λ_lap ‖L r‖²

on the other valid pixels, so there (L + λ_data + λ_lap L²) r = 0.
"""

from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from ardepth.solvers.cg import Convergence, Operator, conjugate_gradient
from ardepth.solvers.fusion import materialise
from ardepth.solvers.grid import Edges, neighbour_sum, shift
from ardepth.solvers.multigrid import build_levels, v_cycle

TOLERANCE = 2e-4  # in log depth
MAX_STEPS = 2000


def energy_gradient(
    valid: Array, free: Array, data_weight: Array, laplacian_weight: Array
) -> Operator:
    """r ↦ (L + λ_data + λ_lap L²) r on the free pixels, for r that is zero outside `valid`."""
    degree = materialise(lambda valid: neighbour_sum(valid.astype(jnp.uint8)) * valid, valid)

    def laplacian(r: Array) -> Array:
        return jnp.where(degree > 0, degree * r - neighbour_sum(r), 0)

    def combine(r: Array, lr: Array) -> Array:
        return jnp.where(free, lr + data_weight * r + laplacian_weight * laplacian(lr), 0)

    return lambda r: materialise(combine, r, materialise(laplacian, r))


def spread(
    residual: Array, anchors: Array, valid: Array, data_weight: Array, laplacian_weight: Array
) -> tuple[Array, Convergence]:
    """Extends `residual`, which is zero off the `anchors`, over the `valid` pixels."""
    free = valid & ~anchors
    operator = energy_gradient(valid, free, data_weight, laplacian_weight)
    # The preconditioner leaves out the curvature term, a small change at the paper's weight.
    levels = build_levels(*materialise(_free_graph, free, anchors, lax.stop_gradient(data_weight)))

    def solve(operator: Operator, rhs: Array) -> tuple[Array, Convergence]:
        return conjugate_gradient(
            operator, rhs, partial(v_cycle, levels), tolerance=TOLERANCE, max_steps=MAX_STEPS
        )

    # Derivatives take one more solve instead of a pass back through the iterations.
    change, convergence = lax.custom_linear_solve(
        operator, -operator(residual), solve, symmetric=True, has_aux=True
    )
    return jnp.where(free, change, residual), convergence


def _free_graph(free: Array, anchors: Array, data_weight: Array) -> tuple[Edges, Array]:
    """L + λ_data on the free pixels, where an edge to an anchor is a tie to zero."""
    edges = Edges(free & shift(free, 0, 1), free & shift(free, 1, 0))
    return edges, free * (data_weight + neighbour_sum(anchors.astype(jnp.uint8)))
