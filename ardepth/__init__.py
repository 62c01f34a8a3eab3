"""Training-free depth completion: a relative prior and sparse depth in, metric depth out."""

from typing import Any

from ardepth.batch import complete_batch, complete_stream
from ardepth.confidence import Uncertainty, uncertainty
from ardepth.methods import Completion
from ardepth.pipeline import complete
from ardepth.residual import Solution, solve_residual
from ardepth.response import Response, fit_response
from ardepth.solvers.family import gain, inverse_transform, log_gain, transform
from ardepth.status import Status

__all__ = [
    "Completion",
    "Response",
    "Solution",
    "Status",
    "Uncertainty",
    "complete",
    "complete_batch",
    "complete_stream",
    "explore",
    "fit_response",
    "gain",
    "inverse_transform",
    "log_gain",
    "solve_residual",
    "transform",
    "uncertainty",
]


def __getattr__(name: str) -> Any:
    if name == "explore":  # on use, so that `import ardepth` does not load matplotlib
        from ardepth.viz.explorer import explore

        return explore
    raise AttributeError(f"module 'ardepth' has no attribute {name!r}")
