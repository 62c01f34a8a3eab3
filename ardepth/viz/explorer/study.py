"""The explorer's numbers, in steps that are redone only when their own settings change.

A `Case` follows the prior and the pattern, a `Trial` the anchors, and an `Outcome` everything.
"""

import contextlib
import dataclasses
import math
import threading
from functools import cached_property
from typing import Any

import numpy as np

from ardepth.api import complete, fit_response, solve_residual
from ardepth.evaluation import linearity
from ardepth.evaluation.metrics import absrel, nmed
from ardepth.evaluation.patterns import corrupt, observe
from ardepth.paper.response import LAM_LIMIT
from ardepth.problem.prior import Prior
from ardepth.response.fitted import Response
from ardepth.viz.explorer.settings import Settings
from ardepth.viz.explorer.subject import MEASURED, Subject

HELD_OUT_SHARE = 0.2  # of the measurements, when there is no truth
SWEEP_LAMS = np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(LAM_LIMIT)).round(3)
_CASE_FIELDS = ("use_prior", "pattern", "seed")
_TRIAL_FIELDS = (*_CASE_FIELDS, "anchors", "noise", "remove")


class Case:
    """One prior under one pattern: the measurements on offer, and the pixels that are scored."""

    def __init__(self, subject: Subject, settings: Settings) -> None:
        self.subject = subject
        self.prior: Prior = subject.frame.priors[self.choose("use_prior", settings)]
        pattern = self.choose("pattern", settings)
        values, kind = self.prior
        usable = np.isfinite(values) & ((values > 0) | (kind == "log"))
        if not usable.any():
            raise ValueError("the prior has no positive, finite pixel")
        self.truth = subject.frame.depth * usable
        if pattern == MEASURED and subject.sparse is not None:
            self.sparse = subject.sparse * usable
            self.scored = (self.truth > 0) & (self.sparse == 0)
        else:
            self.sparse, self.scored = observe(self.truth, pattern, seed=settings.seed)
        # In a fixed random order, so that fewer anchors are a subset of more.
        self.order = np.random.default_rng(settings.seed).permutation(np.flatnonzero(self.sparse))
        if not subject.has_truth:
            self._hold_out()
        if not self.scored.any():
            raise ValueError("no pixel with true depth and a prior is left to score")
        self.sample = linearity.held_out_sample(self.scored, seed=settings.seed)
        self.measured = self.truth.flat[self.sample]
        # The paper's bins, doubled until they can hold enough of a deep scene or a small sample.
        span = np.ptp(np.percentile(self.measured, [5, 95]))
        needed = 1.5 * linearity.BIN_SUPPORT * span / self.sample.size / linearity.BIN_WIDTH
        self.bin_width = linearity.BIN_WIDTH * 2 ** math.ceil(math.log2(max(needed, 1)))

    def choose(self, field: str, settings: Settings) -> str:
        """The prior or the pattern that `settings` names."""
        names = [*self.subject.frame.priors] if field == "use_prior" else self.subject.patterns
        name = getattr(settings, field)
        if name is not None and name not in names:
            raise ValueError(f"{field} must be one of {tuple(names)}, not {name!r}")
        return names[0] if name is None else name

    def _hold_out(self) -> None:
        if self.order.size < 4:
            raise ValueError(
                "without true depth some measurements are held out, so at least 4 must lie on the "
                f"prior, not {self.order.size}"
            )
        held, self.order = np.split(self.order, [math.ceil(HELD_OUT_SHARE * self.order.size)])
        self.truth.flat[held] = self.sparse.flat[held]
        self.sparse.flat[held] = 0
        self.scored = self.truth > 0


class Trial:
    """The anchors that are left of a case after thinning, noise and removal."""

    def __init__(self, case: Case, settings: Settings) -> None:
        self.case = case
        self.removed = np.zeros(case.sparse.shape, bool)
        for left, top, right, bottom in settings.remove:
            self.removed[top:bottom, left:right] = True
        kept = case.order[: settings.anchors]
        self.pixels = kept[~self.removed.flat[kept]]
        if not self.pixels.size:
            raise ValueError("no anchor is left")
        rng = np.random.default_rng([settings.seed, 1])
        noisy = corrupt(case.sparse, rng, settings.noise, 0) if settings.noise else case.sparse
        self.sparse = np.zeros_like(noisy)
        self.sparse.flat[self.pixels] = noisy.flat[self.pixels]
        self.fitted = self.fit(None)  # the paper's response, with λ free

    def fit(self, lam: float | None) -> Response:
        values, kind = self.case.prior
        return fit_response(values, self.sparse, lam=lam, prior_kind=kind)

    @cached_property
    def sweep(self) -> linearity.Sweep:
        case, (values, kind) = self.case, self.case.prior
        return linearity.sweep_coordinates(
            values, self.sparse, case.truth, case.sample, SWEEP_LAMS, prior_kind=kind
        )


@dataclasses.dataclass(frozen=True)
class Scores:
    """On held-out pixels. A score that the input cannot support is NaN."""

    pearson: float  # of prior and truth, in the current coordinate
    trend_error: float  # centimetres
    absrel: float
    nmed: float  # degrees
    absrel_in_boxes: float


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What one choice of settings gives."""

    settings: Settings
    trial: Trial
    response: Response  # the paper's, in the current coordinate
    calibrated: np.ndarray
    depth: np.ndarray  # after the chosen stage
    rejected: np.ndarray  # flat indices of the anchors that were set aside
    path: linearity.MedianPath
    scores: Scores
    warning: str

    @property
    def lam(self) -> float:
        return float(self.response.lam)


def run(subject: Subject, settings: Settings, previous: Outcome | None = None) -> Outcome:
    """Computes `settings`, with as much of `previous` as they leave unchanged."""

    def unchanged(fields: tuple[str, ...]) -> bool:
        old = previous and previous.settings
        return all(getattr(settings, field) == getattr(old, field) for field in fields)

    case = previous.trial.case if previous and unchanged(_CASE_FIELDS) else Case(subject, settings)
    trial = previous.trial if previous and unchanged(_TRIAL_FIELDS) else Trial(case, settings)
    prior, kind = case.prior
    weights: dict[str, Any] = settings.weights

    response = trial.fitted if settings.lam is None else trial.fit(settings.lam)
    depth = calibrated = np.asarray(response(prior))
    rejected, warning = trial.pixels[:0], response.message if response.status else ""
    if settings.stage == "paper":
        depth = np.asarray(solve_residual(calibrated, trial.sparse, **weights).depth)
    elif settings.stage == "default":
        out = complete(prior, trial.sparse, prior_kind=kind, anchor_noise=settings.noise, **weights)
        depth, rejected = np.asarray(out.depth), np.flatnonzero(out.rejected)
        warning = out.message if out.status else ""
    at_anchors = calibrated.flat[trial.pixels], trial.sparse.flat[trial.pixels]
    if not warning and settings.stage != "default" and linearity.at_edge(response, *at_anchors):
        warning = "infeasible λ: the line is bent to give every pixel a depth"

    path = linearity.median_path(depth.flat[case.sample], case.measured, width=case.bin_width)
    relative = linearity.relative_depth(response, prior.flat[case.sample])
    boxed = trial.removed & (case.truth > 0) & (case.sparse == 0)
    maps = depth, case.truth, case.scored
    scores = Scores(
        linearity.pearson(relative, case.measured, float(response.lam)),
        linearity.trend_error(path),
        absrel(*maps),
        nmed(*maps, subject.frame.intrinsics) if subject.has_truth else np.nan,
        absrel(depth, case.truth, boxed) if boxed.any() else np.nan,
    )
    return Outcome(settings, trial, response, calibrated, depth, rejected, path, scores, warning)


def rehearse(outcome: Outcome) -> None:
    """Runs whatever a control could make compile, and keeps nothing. It suits another thread."""
    changes: list[dict[str, Any]] = [
        {"stage": "paper", "lam": outcome.lam},
        {"stage": "default"},
    ]
    for change in changes:
        if not threading.main_thread().is_alive():  # the program is waiting to exit
            return
        settings = dataclasses.replace(outcome.settings, **change)
        with contextlib.suppress(ValueError):  # it is reported if the user gets there
            run(outcome.trial.case.subject, settings, outcome)
