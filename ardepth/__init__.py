"""Training-free depth completion: a relative prior and sparse depth in, metric depth out."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ardepth.api import complete, fit_response, solve_residual, uncertainty
    from ardepth.batch import complete_batch, complete_stream
    from ardepth.default.uncertainty import Uncertainty
    from ardepth.problem.status import Status
    from ardepth.response.family import gain, inverse_transform, log_gain, transform
    from ardepth.response.fitted import Response
    from ardepth.response.results import Completion, Solution
    from ardepth.sequence.api import complete_sequence

__all__ = [
    "Completion",
    "Response",
    "Solution",
    "Status",
    "Uncertainty",
    "complete",
    "complete_batch",
    "complete_files",
    "complete_sequence",
    "complete_stream",
    "evaluate",
    "explore",
    "fit_response",
    "gain",
    "inverse_transform",
    "log_gain",
    "solve_residual",
    "transform",
    "uncertainty",
]

# Each name is imported on its first use, so that the command can answer without loading JAX.
_MODULES = {
    "api": "complete fit_response solve_residual uncertainty",
    "batch": "complete_batch complete_stream",
    "default.uncertainty": "Uncertainty",
    "problem.status": "Status",
    "response.family": "gain inverse_transform log_gain transform",
    "response.fitted": "Response",
    "response.results": "Completion Solution",
    "sequence.api": "complete_sequence",
    "jobs.run": "complete_files",
    "evaluation.runs": "evaluate",
    "viz.explorer": "explore",
}


def __getattr__(name: str) -> Any:
    if name == "torch":
        return importlib.import_module("ardepth.torch")
    for module, names in _MODULES.items():
        if name in names.split():
            return globals().setdefault(
                name, getattr(importlib.import_module(f"ardepth.{module}"), name)
            )
    raise AttributeError(f"module 'ardepth' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
