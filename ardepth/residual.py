"""Stage 2: spreads the error that remains at the anchors over the image."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ardepth.compiled import bounded_jit
from ardepth.inputs import as_maps, as_scalar, positive
from ardepth.solvers.dirichlet import spread
from ardepth.solvers.fusion import materialise
from ardepth.status import Reported, Status, flag, raising, succeeded, then

PAPER_WEIGHT = 1e-3


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Solution(Reported):
    """Dense depth, and how its solve went."""

    depth: Array  # (H, W), in the measurements' units; 0 where `valid` is False
    valid: Array
    iterations: Array
    status: Array

    @property
    def converged(self) -> Array:
        return self.status & Status.NOT_CONVERGED.value == 0


@raising
def solve_residual(
    calibrated: ArrayLike,
    sparse: ArrayLike,
    valid: ArrayLike | None = None,
    data_weight: ArrayLike = PAPER_WEIGHT,
    laplacian_weight: ArrayLike = PAPER_WEIGHT,
) -> Solution:
    """Corrects a metric depth map so that it passes through every measurement.

    The correction r = log depth − log calibrated minimises rᵀLr + data_weight·‖r‖² +
    laplacian_weight·‖Lr‖² on the graph of valid pixels. A component with no anchor is unchanged.

    Args:
        calibrated: (H, W) depth; zero, negative and non-finite values mean none.
        sparse: (H, W) measurements, likewise. One without a calibrated depth is passed through.
        valid: (H, W) mask of the pixels to keep.
        data_weight: the correction fades over about 1/√data_weight pixels. It is traced.
        laplacian_weight: penalises the correction's curvature. It is traced.

    Raises:
        ValueError: on bad arguments and, outside a trace, on a failure.
    """
    return correct(
        *as_maps(valid, calibrated=calibrated, sparse=sparse),
        as_scalar("data_weight", data_weight),
        as_scalar("laplacian_weight", laplacian_weight),
    )


@bounded_jit()
def correct(
    calibrated: Array,
    sparse: Array,
    valid: Array,
    data_weight: Array,
    laplacian_weight: Array,
    status: Array | int = 0,
) -> Solution:
    """`solve_residual` on checked arguments, with failures added to an earlier stage's `status`."""

    def boundary_values() -> tuple[Array, Array, Array]:
        domain = positive(calibrated) & valid
        anchors = domain & positive(sparse)
        ratio = jnp.where(anchors, sparse, 1) / jnp.where(anchors, calibrated, 1)
        return jnp.log(ratio), anchors, domain

    at_anchors, anchors, domain = materialise(boundary_values)
    residual, convergence = spread(at_anchors, anchors, domain, data_weight, laplacian_weight)
    status = then(jnp.int32(status), flag(~jnp.any(domain), Status.NO_PRIOR))
    status = then(status, flag(~convergence.converged, Status.NOT_CONVERGED))
    measured = positive(sparse) & valid
    depth = jnp.where(measured, sparse, jnp.where(domain, calibrated, 0) * jnp.exp(residual))
    known = positive(depth) & succeeded(status)
    return Solution(jnp.where(known, depth, 0), known, convergence.iterations, status)
