"""Training-free depth completion: a relative prior and sparse depth in, metric depth out."""

import importlib
from typing import Any

from ardepth.api import complete, fit_response, solve_residual, uncertainty
from ardepth.batch import complete_batch, complete_stream
from ardepth.default.uncertainty import Uncertainty
from ardepth.problem.status import Status
from ardepth.response.family import gain, inverse_transform, log_gain, transform
from ardepth.response.fitted import Response
from ardepth.response.results import Completion, Solution

__all__ = [
    "Completion",
    "Response",
    "Solution",
    "Status",
    "Uncertainty",
    "complete",
    "complete_batch",
    "complete_files",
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


# Imported on use, so that `import ardepth` loads neither matplotlib, pandas nor a file format.
_ON_USE = {
    "complete_files": "ardepth.jobs.run",
    "evaluate": "ardepth.evaluation.runs",
    "explore": "ardepth.viz.explorer",
}


def __getattr__(name: str) -> Any:
    if name == "torch":
        return importlib.import_module("ardepth.torch")
    if name not in _ON_USE:
        raise AttributeError(f"module 'ardepth' has no attribute {name!r}")
    return getattr(importlib.import_module(_ON_USE[name]), name)
