"""Training-free depth completion: a relative prior and sparse depth in, metric depth out."""

from ardepth.pipeline import Completion, complete
from ardepth.residual import Solution, solve_residual
from ardepth.response import Response, fit_response
from ardepth.solvers.family import gain, inverse_transform, log_gain, transform
from ardepth.status import Status

__all__ = [
    "Completion",
    "Response",
    "Solution",
    "Status",
    "complete",
    "fit_response",
    "gain",
    "inverse_transform",
    "log_gain",
    "solve_residual",
    "transform",
]
