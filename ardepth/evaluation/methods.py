"""Every method behind one interface: a `Case` in, depth out, or a ValueError if it fails."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ardepth import pipeline
from ardepth.evaluation import baselines
from ardepth.evaluation.cases import Case
from ardepth.response import Response, fit_response


class Method(NamedTuple):
    """Something that is scored. Its saved rows are reused while `settings` and `files` stay."""

    predict: Callable[[Case], ArrayLike]
    settings: str = ""
    files: Callable[[str], list[Path]] = lambda frame_name: []


def complete_as_paper(case: Case, **weights: Any) -> pipeline.Completion:
    """The paper inverts a disparity first; doing so here saves a compilation for each kind."""
    prior = case.prior.as_depth()
    return pipeline.complete(prior, case.sparse, method="paper", prior_kind="depth", **weights)


def fit(case: Case, lam: float | None) -> tuple[Response, np.ndarray]:
    """The metric fit at `lam`, or the adaptive one, and its depth. It takes `prior.as_depth()`."""
    if lam is None:
        out = complete_as_paper(case)
        return out.response, np.asarray(out.calibrated)
    prior = case.prior.as_depth()
    response = fit_response(prior, case.sparse, lam=lam, prior_kind="depth")
    return response, np.asarray(response(prior))


def paper_with(**weights: float) -> Method:
    """The paper's method with other weights in its solve."""
    return Method(lambda case: complete_as_paper(case, **weights).depth, repr(weights))


def _default(case: Case) -> ArrayLike:
    values, kind = case.prior.values, case.prior.kind
    return pipeline.complete(values, case.sparse, prior_kind=kind).depth


def _baseline(function: Callable[..., np.ndarray], **options: int) -> Method:
    return Method(lambda case: function(case.prior, case.sparse, **options))


METHODS: dict[str, Method] = {
    "gmetric": _baseline(baselines.global_affine, lam=1),
    "glog": _baseline(baselines.global_affine, lam=0),
    "gdisp": _baseline(baselines.global_affine, lam=-1),
    "fixed_disparity": Method(lambda case: fit(case, -1)[1]),
    "response": Method(lambda case: fit(case, None)[1]),
    "knn": _baseline(baselines.knn),
    "lwlr": _baseline(baselines.lwlr),
    "poisson": _baseline(baselines.poisson),
    "paper": paper_with(),
    "default": Method(_default),
}
