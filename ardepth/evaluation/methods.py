"""Every method behind one interface: a `Case` in, depth out, or a ValueError if it fails."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ardepth import api
from ardepth.api import fit_response
from ardepth.evaluation import baselines
from ardepth.evaluation.cases import Case
from ardepth.response.fitted import Response


class Contender(NamedTuple):
    """Something that is scored."""

    predict: Callable[[Case], ArrayLike]
    files: Callable[[str], list[Path]] = lambda frame_name: []  # that it reads, by frame


def complete_case(case: Case, **options: Any) -> api.Completion:
    return api.complete(case.prior.values, case.sparse, prior_kind=case.prior.kind, **options)


def fit(case: Case, lam: float | None) -> tuple[Response, np.ndarray]:
    """The metric fit at `lam`, or the adaptive one, and its depth."""
    if lam is None:
        out = complete_case(case, method="paper")
        return out.response, np.asarray(out.calibrated)
    prior, kind = case.prior
    response = fit_response(prior, case.sparse, lam=lam, prior_kind=kind)
    return response, np.asarray(response(prior))


def paper_with(**weights: float) -> Contender:
    """The paper's method with other weights in its solve."""
    return Contender(lambda case: complete_case(case, method="paper", **weights).depth)


def _baseline(function: Callable[..., np.ndarray], **options: int) -> Contender:
    return Contender(lambda case: function(case.prior, case.sparse, **options))


METHODS: dict[str, Contender] = {
    "gmetric": _baseline(baselines.global_affine, lam=1),
    "glog": _baseline(baselines.global_affine, lam=0),
    "gdisp": _baseline(baselines.global_affine, lam=-1),
    "fixed_disparity": Contender(lambda case: fit(case, -1)[1]),
    "response": Contender(lambda case: fit(case, None)[1]),
    "knn": _baseline(baselines.knn),
    "lwlr": _baseline(baselines.lwlr),
    "poisson": _baseline(baselines.poisson),
    "paper": paper_with(),
    "default": Contender(lambda case: complete_case(case).depth),
}
