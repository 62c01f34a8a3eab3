"""The controls as data, from which each display builds its own toolkit's widgets."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from ardepth.viz.explorer.settings import MAX_NOISE, Stage, View
from ardepth.viz.explorer.study import Outcome
from ardepth.viz.explorer.words import PATTERNS, number

_POSITIVE = np.r_[0:200:5, 200:500:10, 500:1001:25] / 100  # finer near the usual coordinates
LAMS = (np.union1d(_POSITIVE, -_POSITIVE) + 0.0).tolist()
NOISES = np.linspace(0, MAX_NOISE, 51).round(3).tolist()
WEIGHTS = [None, *(float(f"{digit}e{power}") for power in range(-7, 1) for digit in (1, 3)), 10.0]


class Control(NamedTuple):
    """One control. A slider or a choice sets the `Settings` field of its name to a stop."""

    kind: str  # "slider", "choice" or "button"
    label: str
    help: str
    stops: Sequence[Any] = ()
    at: int = 0
    text: str = ""  # the value, or what it means


def controls(outcome: Outcome) -> dict[str, Control]:
    """Every control, set to what was computed."""

    def choice(label: str, help: str, names: Sequence[str], name: str, text: str = "") -> Control:
        return Control("choice", label, help, names, names.index(name), text)

    def slider(label: str, help: str, stops: list, value: float | None, text: str) -> Control:
        distance = [np.inf if s is None or value is None else abs(s - value) for s in stops]
        at = stops.index(None) if value is None else int(np.argmin(distance))
        return Control("slider", label, help, stops, at, text)

    def weight(label: str, help: str, value: float | None) -> Control:
        return slider(label, help, WEIGHTS, value, "auto" if value is None else f"{value:g}")

    settings, sampling, subject = outcome.settings, outcome.sampling, outcome.sampling.subject
    counts = [*np.unique(np.geomspace(1, sampling.order.size, 60).astype(int))[:-1].tolist(), None]
    how = "fitted" if outcome.result.held_lam is None else "held"
    return {
        "lam": slider(
            "Coordinate λ", "Holds the coordinate: 1 is depth, 0 log depth and −1 disparity.",
            LAMS, outcome.lam, f"{number(outcome.lam, '.2f')} {how}",
        ),
        "fit": Control("button", "Fit λ", "Fits λ now, and again after each change."),
        "view": choice(
            "View", "The plots, every map, both methods side by side, or one map enlarged.",
            get_args(View), settings.view,
        ),
        "stage": choice(
            "Stage", "The response alone, the paper's whole method, or the default method.",
            get_args(Stage), settings.stage,
        ),
        "use_prior": choice(
            "Prior", "The prediction to calibrate.", [*subject.priors], sampling.prior_name
        ),
        "pattern": choice(
            "Pattern", "Where the measurements come from.",
            subject.patterns, sampling.pattern, PATTERNS.get(sampling.pattern, ""),
        ),
        "anchors": slider(
            "Measurements", "Keeps a random subset of the pattern.",
            counts, settings.anchors, f"{outcome.trial.pixels.size:,}",
        ),
        "noise": slider(
            "Noise", "Adds relative Gaussian noise to the measurements.",
            NOISES, settings.noise, f"{settings.noise:.1%}",
        ),
        "data_weight": weight(
            "Data weight", "A larger one keeps corrections local.", settings.data_weight
        ),
        "laplacian_weight": weight(
            "Laplacian weight", "A larger one smooths the corrections.", settings.laplacian_weight
        ),
        "undo": Control("button", "Undo box", "Restores the measurements of the last box."),
        "reset": Control("button", "Reset", "Returns to the view as it opened."),
        "save": Control("button", "Save", "Writes the figure, and the command that gives it."),
    }  # fmt: skip
