"""The public calls on one frame, and the checks on their arguments."""

from typing import Literal

import numpy as np
from jax.typing import ArrayLike

from ardepth.default.completion import Options, default, default_data_weight
from ardepth.default.uncertainty import Uncertainty, estimate
from ardepth.paper.completion import PAPER_WEIGHT, paper, solve_maps
from ardepth.paper.response import LAM_LIMIT, fit_paper_response
from ardepth.problem.checks import (
    as_maps,
    as_measurements,
    as_noise,
    as_real,
    as_scalar,
)
from ardepth.problem.choices import Method, check_choice
from ardepth.problem.orientation import Orientation
from ardepth.problem.prior import PriorKind
from ardepth.problem.status import raise_on_failure, raising
from ardepth.response.fitted import Response
from ardepth.response.results import Completion, Solution


@raising
def complete(
    prior: ArrayLike,
    sparse: ArrayLike,
    *,
    method: Method = "default",
    prior_kind: PriorKind = "auto",
    valid: ArrayLike | None = None,
    keep_zeros: bool = False,
    anchor_noise: ArrayLike | Literal["auto"] | None = None,
    data_weight: ArrayLike | None = None,
    laplacian_weight: ArrayLike = PAPER_WEIGHT,
) -> Completion:
    """Completes sparse metric depth with a monocular prior. It works under `jit` and `vmap`.

    Args:
        prior: (H, W) relative depth, disparity or log depth. Non-finite values mean no prediction.
            So do exact zeros of a depth or disparity, unless the values around them approach zero
            smoothly. The paper's method drops all zeros and negative values.
        sparse: measurements in any unit; zero, negative and non-finite values mean none. Either
            (H, W), or a coarser grid over the same view whose cells are means over their pixels.
        method: "default", or "paper" for arXiv:2609.36168 unchanged.
        prior_kind: what the prior holds; "auto" tells depth from disparity by the measurements.
            A "metric" prior is already in their units, so the default method can do without any.
        valid: (H, W) mask of the pixels to keep.
        keep_zeros: zeros of the prior are always predictions, as in a map normalised to [0, 1].
        anchor_noise: the sensor's relative standard deviation, such as 0.01: a number, a map of
            `sparse`'s shape, or "auto" to estimate it. Where it is above zero, measurements are
            smoothed instead of returned exactly.
        data_weight: the final correction around each measurement fades over about
            1/√data_weight pixels. By default the method chooses it.
        laplacian_weight: penalises that correction's curvature.

    Raises:
        ValueError: on bad arguments and, outside a trace, on a failure. Under a trace a failed
            frame has `ok` False and no valid pixel.
    """
    check_choice("method", method, Method)
    orientation = Orientation.of(prior_kind)
    prior, valid = as_maps(valid, prior=prior)
    sparse = as_measurements(sparse, np.shape(prior))
    if data_weight is None:
        by_size = default_data_weight(np.shape(prior))
        data_weight = PAPER_WEIGHT if method == "paper" else by_size
    weights = as_scalar("data_weight", data_weight), as_scalar("laplacian_weight", laplacian_weight)
    if method == "default":
        noise, smooth = as_noise(anchor_noise, sparse)
        options = Options(orientation, np.bool_(keep_zeros), noise, np.bool_(smooth), weights)
        return default(prior, sparse, valid, options)
    if keep_zeros or anchor_noise is not None:
        raise ValueError("keep_zeros and anchor_noise need the default method, not the paper's")
    return paper(prior, sparse, valid, weights, orientation)


def uncertainty(out: Completion, sparse: ArrayLike) -> Uncertainty:
    """Estimates the error of `out = complete(prior, sparse)`. It works under `jit` and `vmap`.

    depth · exp(±1.645 sigma) is a 90% interval. It is calibrated for the default method only.
    """
    measured = as_real("sparse", sparse, np.float32)
    if measured.shape != out.rejected.shape:
        raise ValueError(f"sparse is {measured.shape}, but `out` came from {out.rejected.shape}")
    raise_on_failure(out.status)
    return estimate(out, measured)


@raising
def fit_response(
    prior: ArrayLike,
    sparse: ArrayLike,
    valid: ArrayLike | None = None,
    lam: ArrayLike | None = None,
    *,
    prior_kind: PriorKind = "auto",
) -> Response:
    """Fits the paper's response to the measurements, by least squares in metric depth.

    The result is monotone and defined on every valid pixel. With two measurements, λ is held at
    0. With one, or with all at one depth, only a scale is fitted. `status` reports both cases.

    Args:
        prior: (H, W) relative depth, disparity or log depth.
        sparse: (H, W) measurements; zero, negative and non-finite values mean none.
        valid: (H, W) mask of the pixels to use.
        lam: fixes the coordinate: 1 is depth, 0 log depth, −1 disparity. It is traced.
        prior_kind: what the prior holds; "auto" tells depth from disparity by the measurements.

    Raises:
        ValueError: on bad arguments and, outside a trace, on a failure.
    """
    lam = None if lam is None else as_scalar("lam", lam, -LAM_LIMIT, LAM_LIMIT)
    return fit_paper_response(
        *as_maps(valid, prior=prior, sparse=sparse), lam, Orientation.of(prior_kind)
    )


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
    laplacian_weight·‖Lr‖² on the graph of valid pixels. A connected region with no measurement
    is unchanged.

    Args:
        calibrated: (H, W) depth; zero, negative and non-finite values mean none.
        sparse: (H, W) measurements, likewise. One without a calibrated depth is passed through.
        valid: (H, W) mask of the pixels to keep.
        data_weight: the correction fades over about 1/√data_weight pixels. It is traced.
        laplacian_weight: penalises the correction's curvature. It is traced.

    Raises:
        ValueError: on bad arguments and, outside a trace, on a failure.
    """
    return solve_maps(
        *as_maps(valid, calibrated=calibrated, sparse=sparse),
        as_scalar("data_weight", data_weight),
        as_scalar("laplacian_weight", laplacian_weight),
    )
