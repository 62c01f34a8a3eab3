"""`complete`: a dense prior and sparse measurements in, dense metric depth out."""

import dataclasses
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ardepth.inputs import PriorKind, as_maps, as_scalar, check_choice, restrict
from ardepth.residual import PAPER_WEIGHT, Solution, correct
from ardepth.response import Response, fit_paper_response
from ardepth.solvers.fusion import materialise
from ardepth.status import raise_on_failure

Method = Literal["paper"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Completion(Solution):
    """The result of `complete`."""

    calibrated: Array  # (H, W) depth after the response alone; 0 where there is none
    response: Response
    rejected: Array  # (H, W) mask of the measurements that were set aside


def complete(
    prior: ArrayLike,
    sparse: ArrayLike,
    *,
    method: Method = "paper",
    prior_kind: PriorKind = "auto",
    valid: ArrayLike | None = None,
    rgb: ArrayLike | None = None,
    data_weight: ArrayLike = PAPER_WEIGHT,
    laplacian_weight: ArrayLike = PAPER_WEIGHT,
) -> Completion:
    """Completes sparse metric depth with a monocular prior. It works under `jit` and `vmap`."""
    check_choice("method", method, Method)
    check_choice("prior_kind", prior_kind, PriorKind)
    maps = as_maps(valid, prior=prior, sparse=sparse)
    if rgb is not None and np.shape(rgb) != (*maps[0].shape, 3):
        raise ValueError(f"rgb must have shape {(*maps[0].shape, 3)}, not {np.shape(rgb)}")
    out = _complete_paper(
        *maps,
        as_scalar("data_weight", data_weight),
        as_scalar("laplacian_weight", laplacian_weight),
        prior_kind,
    )
    raise_on_failure(out.status)
    return out


@partial(jax.jit, static_argnames="prior_kind")
def _complete_paper(
    prior: Array,
    sparse: Array,
    valid: Array | None,
    data_weight: Array,
    laplacian_weight: Array,
    prior_kind: PriorKind,
) -> Completion:
    response = fit_paper_response(prior, sparse, valid, None, prior_kind)
    calibrated = materialise(lambda: response(prior) * restrict(jnp.bool_(True), valid))
    solution = correct(calibrated, sparse, valid, data_weight, laplacian_weight, response.status)
    return Completion(
        **vars(solution),
        calibrated=calibrated,
        response=response,
        rejected=jnp.zeros(prior.shape, bool),
    )
