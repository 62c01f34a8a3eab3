"""Scores any method on any case."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ardepth.evaluation.cases import Case
from ardepth.evaluation.frames import known_depth
from ardepth.evaluation.methods import Contender
from ardepth.evaluation.metrics import (
    absrel,
    angles_between,
    benchmark_errors,
    fill_gaps,
    mae,
    normals,
)
from ardepth.evaluation.patterns import SENSOR
from ardepth.evaluation.rows import Row

METRICS = ("absrel", "mae", "rmse", "imae", "irmse", "delta1", "nmed", "nmean")
WITH_UNITS = ("mae", "rmse", "imae", "irmse")


class Study(NamedTuple):
    """A computation that gives one row of `<table>.csv` for each case, or a row with an error."""

    table: str
    labels: Mapping[str, str | float]  # columns that tell its rows from other studies' rows
    measure: Callable[[Case], Row]
    files: Callable[[str], list[Path]] = lambda frame_name: []
    patterns: tuple[str, ...] = ()  # in place of the protocol's
    settings: str = ""  # `run` puts the fingerprint of `measure` here


def score(depth: ArrayLike, case: Case) -> Row:
    """METRICS, and the share of scored pixels without depth. Those count as errors of 100%."""
    depth = known_depth(np.asarray(depth))
    if depth.shape != case.truth.shape:
        raise ValueError(f"the prediction is {depth.shape}, but the frame is {case.truth.shape}")
    scored = case.observation.scored
    missing = np.count_nonzero(scored & (depth == 0)) / np.count_nonzero(scored)
    if missing == 1:
        raise ValueError("no scored pixel has a depth")
    if missing and case.frame.fills_gaps and case.pattern == SENSOR:
        depth = fill_gaps(depth)
    angles = angles_between(normals(depth, case.frame.intrinsics), case.true_normals, scored)
    row = {
        "anchors": int(np.count_nonzero(case.sparse)),
        "absrel": absrel(depth, case.truth, scored),
        "mae": mae(depth, case.truth, scored),
        **benchmark_errors(depth, case.truth, scored),
        "nmed": float(np.median(angles)) if angles.size else np.nan,
        "nmean": float(np.mean(angles)) if angles.size else np.nan,
        "missing": missing,
    }
    return row if case.frame.metric else row | dict.fromkeys(WITH_UNITS, np.nan)


def scoring_studies(methods: Mapping[str, Contender]) -> list[Study]:
    """What `runs.run` needs to score `methods`, into the table "scores"."""
    return [
        Study("scores", {"method": name}, partial(score_method, method), method.files)
        for name, method in methods.items()
    ]


def score_method(method: Contender, case: Case) -> Row:
    return score(method.predict(case), case)
