"""What is measured on each case, besides every method's scores."""

import itertools
from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy import ndimage

from ardepth.evaluation.cases import Case
from ardepth.evaluation.linearity import held_out_sample, median_path, pearson, trend_error
from ardepth.evaluation.methods import Contender, fit, paper_with
from ardepth.evaluation.metrics import angles_between, mae, normals
from ardepth.evaluation.rows import Row
from ardepth.evaluation.scoring import Study, score_method, scoring_studies

WEIGHTS = (1e-4, 1e-3, 1e-2)
COORDINATES = {"depth": 1.0, "log": 0.0, "disparity": -1.0, "adaptive": None}
QUANTILES = [f"q{i + 0.5}" for i in range(100)]  # each stands for 1% of a frame's pixels


def all_studies(methods: Mapping[str, Contender]) -> list[Study]:
    sweep = [
        {"data_weight": data, "laplacian_weight": laplacian}
        for data, laplacian in itertools.product(WEIGHTS, WEIGHTS)
    ]
    return [
        *scoring_studies(methods),
        *(Study("sweep", w, partial(score_method, paper_with(**w))) for w in sweep),
        *(
            Study("linearity", {"coordinate": name}, partial(linearity, lam), patterns=("grid",))
            for name, lam in COORDINATES.items()
        ),
        Study("support", {}, _truth, patterns=("grid",)),
    ]


def linearity(lam: float | None, case: Case) -> Row:
    """The diagnostics of appendix A.4, for the metric fit at `lam` or the adaptive one."""
    response, depth = fit(case, lam)
    scored = case.observation.scored
    pixels = held_out_sample(scored)
    relative, predicted, measured = (
        a.ravel()[pixels] for a in (case.prior.as_depth(), depth, case.truth)
    )
    unit = 1 if case.frame.metric else np.nan
    return {
        "lam": float(response.lam),
        "pearson": pearson(relative, measured, float(response.lam)),
        "trend_cm": unit * trend_error(median_path(predicted, measured)),
        "full_trend_cm": unit * trend_error(median_path(predicted, measured, merge=True)),
        "mae": unit * mae(depth, case.truth, scored),
    }


def _truth(case: Case) -> Row:
    """`support`, and the median angle between true normals 3 px apart, which share no pixel."""
    true = normals(case.frame.depth, case.frame.intrinsics)
    angles = angles_between(true[:, 3:, 3:], true[:, :-3, :-3], case.frame.depth[3:, 3:] > 0)
    row = support(case.frame.depth) | {
        "roughness": float(np.median(angles)) if angles.size else np.nan
    }
    return row if case.frame.metric else row | dict.fromkeys(QUANTILES, np.nan)


def support(depth: np.ndarray) -> Row:
    """Section G.1: how much of the image has true depth, in what shape, and at what distances."""
    valid = depth > 0
    pixels = int(np.count_nonzero(valid))
    pieces = ndimage.label(valid)[0]
    gaps = ndimage.label(np.pad(~valid, 1, constant_values=True))[0]
    holes = np.count_nonzero(gaps > 1)  # gap 1 is all that reaches the border
    ranked = np.sort(depth[valid])
    quantiles = ranked[((np.arange(100) + 0.5) * pixels / 100).astype(int)]
    return {
        "pixels": pixels,
        "coverage": pixels / valid.size,
        "largest_component": int(np.bincount(pieces[valid]).max()) / pixels,
        "interior_holes": holes / (pixels + holes),
        **dict(zip(QUANTILES, quantiles.tolist(), strict=True)),
    }
