"""`complete`: a dense prior and sparse measurements in, dense metric depth out."""

from typing import Literal

import numpy as np
from jax.typing import ArrayLike

from ardepth import methods
from ardepth.inputs import (
    PriorKind,
    Reading,
    as_maps,
    as_real,
    as_scalar,
    check_choice,
    check_same_view,
)
from ardepth.methods import Completion
from ardepth.residual import PAPER_WEIGHT
from ardepth.status import raising

Method = Literal["default", "paper"]


@raising
def complete(
    prior: ArrayLike,
    sparse: ArrayLike,
    *,
    method: Method = "default",
    prior_kind: PriorKind = "auto",
    valid: ArrayLike | None = None,
    rgb: ArrayLike | None = None,
    keep_zeros: bool = False,
    anchor_noise: ArrayLike | None = None,
    data_weight: ArrayLike | None = None,
    laplacian_weight: ArrayLike = PAPER_WEIGHT,
) -> Completion:
    """Completes sparse metric depth with a monocular prior. It works under `jit` and `vmap`.

    Args:
        prior: (H, W) relative depth, disparity or log depth. Non-finite values mean no prediction,
            and so do exact zeros of a depth or disparity. The paper's method also drops negatives.
        sparse: measurements in any unit; zero, negative and non-finite values mean none. Either
            (H, W), or a coarser grid over the same view whose cells are means over their pixels.
        method: "default", or "paper" for arXiv:2609.36168 unchanged.
        prior_kind: what the prior holds; "auto" tells depth from disparity by the anchors.
        valid: (H, W) mask of the pixels to keep.
        rgb: the (H, W, 3) photo. Only its shape is checked: colour gains under 2%.
        keep_zeros: zeros of the prior are predictions, as in a map normalised to [0, 1].
        anchor_noise: the sensor's relative standard deviation, such as 0.01. Measurements are then
            smoothed instead of returned exactly.
        data_weight: the Dirichlet solve's correction fades over about 1/√data_weight pixels. By
            default the method chooses it.
        laplacian_weight: penalises that correction's curvature.

    Raises:
        ValueError: on bad arguments and, outside a trace, on a failure. Under a trace a failed
            frame has `ok` False and no valid pixel.
    """
    check_choice("method", method, Method)
    reading = Reading.of(prior_kind)
    prior, valid = as_maps(valid, prior=prior)
    sparse = as_real("sparse", sparse, np.float32)
    check_same_view(np.shape(prior), np.shape(sparse))
    if rgb is not None and np.shape(rgb) != (*np.shape(prior), 3):
        raise ValueError(f"rgb must have shape {(*np.shape(prior), 3)}, not {np.shape(rgb)}")
    if data_weight is None:
        by_size = methods.default_data_weight(np.shape(prior))
        data_weight = PAPER_WEIGHT if method == "paper" else by_size
    weights = as_scalar("data_weight", data_weight), as_scalar("laplacian_weight", laplacian_weight)
    shared = prior, sparse, valid, weights
    if method == "default":
        noise = as_scalar("anchor_noise", 0 if anchor_noise is None else anchor_noise, high=1)
        return methods.default(*shared, reading, noise, bool(keep_zeros))
    if keep_zeros or anchor_noise is not None:
        raise ValueError("keep_zeros and anchor_noise need the default method, not the paper's")
    return methods.paper(*shared, reading)
