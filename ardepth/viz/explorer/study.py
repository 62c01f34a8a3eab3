"""The explorer's numbers, in steps that are redone only when their own settings change.

A `Sampling` follows the prior and the pattern, a `Trial` the measurements that are kept, and a
`Result` the stage, λ and the weights.
"""

import contextlib
import dataclasses
import math
import threading
from functools import cached_property
from typing import Any

import numpy as np

from ardepth import complete, fit_response, solve_residual, uncertainty
from ardepth.evaluation import linearity
from ardepth.evaluation.metrics import absrel, angles_between, normals
from ardepth.evaluation.patterns import PATTERNS, corrupt
from ardepth.paper.response import LAM_LIMIT
from ardepth.response.fitted import Response
from ardepth.viz.explorer.settings import Settings, Stage
from ardepth.viz.explorer.subject import MEASURED, Subject

HELD_OUT_SHARE = 0.2  # of the measurements, when there is no truth
FEWEST_BINS = 3  # for a trend
SWEEP_LAMS = np.sinh(np.linspace(-1, 1, 41) * np.arcsinh(LAM_LIMIT)).round(3)


class NotPositive(ValueError):
    """The prior has no positive pixel, and the paper's response needs those."""


class Sampling:
    """One prior under one pattern: the available measurements, and the pixels that are scored."""

    def __init__(self, subject: Subject, settings: Settings) -> None:
        self.subject = subject
        self.prior_name = _choose("use_prior", settings.use_prior, [*subject.priors])
        self.pattern = _choose("pattern", settings.pattern, subject.patterns)
        self.prior = values, kind = subject.priors[self.prior_name]
        predicted = np.isfinite(values) & ((values != 0) | subject.keep_zeros | (kind == "log"))
        positive = self.prior.predicted()
        self.usable = predicted if _default_alone(settings) else positive
        if not predicted.any():
            raise ValueError("the prior has no finite pixel other than 0")
        if not self.usable.any():
            raise NotPositive("the paper's response needs a positive prior: use the default stage")
        self.left_out = 1 - self.usable.sum() / predicted.sum()  # for not being positive
        self.suits_paper = np.array_equal(self.usable, positive)

        self.truth, self.region = subject.depth * self.usable, np.asarray(True)
        if self.pattern == MEASURED:
            self.sparse = (self.truth if subject.sparse is None else subject.sparse) * self.usable
        else:
            drawn = PATTERNS[self.pattern](self.truth, np.random.default_rng(settings.seed))
            self.sparse, self.region = map(np.asarray, drawn)
        # In a fixed random order, so that fewer measurements are a subset of more.
        self.order = np.random.default_rng(settings.seed).permutation(np.flatnonzero(self.sparse))
        self.holds_out = self.pattern == MEASURED and (
            subject.sparse is None or subject.truth is None
        )
        if self.holds_out:
            if self.order.size < 4:
                raise ValueError(
                    "without true depth some measurements are held out, so at least 4 must lie on "
                    f"the prior, not {self.order.size}"
                )
            held, self.order = np.split(self.order, [math.ceil(HELD_OUT_SHARE * self.order.size)])
            self.truth.flat[self.order] = self.sparse.flat[held] = 0
        self.scored = (self.truth > 0) & (self.sparse == 0) & self.region
        if not self.scored.any():
            raise ValueError("no pixel with true depth and a prior is left to score")
        self.sample = linearity.held_out_sample(self.scored, seed=settings.seed)
        self.true_normals = normals(self.truth, subject.intrinsics)


class Trial:
    """The measurements that are left of a sampling after thinning, noise and removal."""

    def __init__(self, sampling: Sampling, settings: Settings) -> None:
        self.sampling, sparse = sampling, sampling.sparse
        self.removed = np.zeros(sparse.shape, bool)
        for left, top, right, bottom in settings.remove:
            self.removed[top:bottom, left:right] = True
        kept = sampling.order[: settings.anchors]
        self.pixels = kept[~self.removed.flat[kept]]
        if not self.pixels.size:
            raise ValueError("no measurement is left")
        if settings.noise:
            sparse = corrupt(sparse, np.random.default_rng([settings.seed, 1]), settings.noise, 0)
        self.sparse = np.zeros_like(sparse)
        self.sparse.flat[self.pixels] = sparse.flat[self.pixels]
        self._latest: dict[Stage, Result] = {}

    def result(self, stage: Stage, settings: Settings) -> Result:
        old = self._latest.get(stage)
        if not old or (old.held_lam, old.weights) != (settings.held_lam(stage), settings.weights):
            self._latest[stage] = Result(self, stage, settings)
        return self._latest[stage]

    def fit(self, lam: float | None) -> Response:
        """The paper's response."""
        values, kind = self.sampling.prior
        return fit_response(values, self.sparse, lam=lam, prior_kind=kind)

    @cached_property
    def fitted(self) -> Response:
        return self.fit(None)

    @cached_property
    def sweep(self) -> linearity.Sweep:
        """The error at each λ, over all scored pixels. Fitting one λ at a time saves memory."""
        sampling, (values, kind) = self.sampling, self.sampling.prior
        maps = values, self.sparse, sampling.truth, np.flatnonzero(sampling.scored)
        lams = np.union1d(SWEEP_LAMS, self.fitted.lam)
        parts = (linearity.sweep_coordinates(*maps, [lam], prior_kind=kind) for lam in lams)
        return linearity.Sweep(*map(np.concatenate, zip(*parts, strict=True)))


@dataclasses.dataclass(frozen=True)
class Scores:
    """On held-out pixels. A score that the input cannot support is NaN."""

    pearson: float  # of prior and truth, in the current coordinate
    trend_error: float  # centimetres
    absrel: float
    nmed: float  # degrees
    absrel_in_boxes: float


class Result:
    """The depth and the scores that one stage gives for a trial."""

    def __init__(self, trial: Trial, stage: Stage, settings: Settings) -> None:
        self.stage, self.held_lam, self.weights = stage, settings.held_lam(stage), settings.weights
        sampling, self._sparse = trial.sampling, trial.sparse
        subject, (prior, kind) = sampling.subject, sampling.prior
        options: dict[str, Any] = settings.weights
        if stage == "default":
            options |= {"keep_zeros": subject.keep_zeros, "anchor_noise": settings.noise or None}
            prior_used = np.where(sampling.usable, prior, np.float32(np.nan))
            out = complete(prior_used, trial.sparse, prior_kind=kind, **options)
            self._completion, self.response = out, out.response
            self.calibrated, self.depth = np.asarray(out.calibrated), np.asarray(out.depth)
            self.rejected = np.flatnonzero(out.rejected)
            self.warning = out.message if out.status else ""
        else:
            self.response = trial.fitted if self.held_lam is None else trial.fit(self.held_lam)
            self.depth = self.calibrated = np.asarray(self.response(prior))
            if stage == "paper":
                self.depth = np.asarray(solve_residual(self.depth, trial.sparse, **options).depth)
            self.rejected = trial.pixels[:0]
            self.warning = self.response.message if self.response.status else ""
        self.lam = float(self.response.lam)
        at_measurements = self.calibrated.flat[trial.pixels], trial.sparse.flat[trial.pixels]
        self.bent = stage != "default" and linearity.at_edge(self.response, *at_measurements)

        sample, truth = sampling.sample, sampling.truth
        self.path = linearity.median_path(self.depth.flat[sample], truth.flat[sample], merge=True)
        self.normals = normals(self.depth, subject.intrinsics)
        angles = angles_between(self.normals, sampling.true_normals, sampling.scored)
        sample = sample[self.calibrated.flat[sample] > 0]
        boxed = trial.removed & (truth > 0) & (sampling.sparse == 0)
        self.scores = Scores(
            linearity.pearson(self.relative(prior, sample), truth.flat[sample], self.lam),
            linearity.trend_error(self.path) if self.path.measured.size >= FEWEST_BINS else np.nan,
            absrel(self.depth, truth, sampling.scored),
            float(np.median(angles)) if angles.size and not sampling.holds_out else np.nan,
            absrel(self.depth, truth, boxed) if boxed.any() else np.nan,
        )

    def relative(self, prior: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """The prior at `pixels`, in the positive form that the first plot transforms by T_λ."""
        if self.stage == "default":
            return self.calibrated.flat[pixels]
        return linearity.relative_depth(self.response, prior.flat[pixels])

    @cached_property
    def sigma(self) -> np.ndarray:
        """The relative standard deviation, which only the default method has."""
        return np.asarray(uncertainty(self._completion, self._sparse).sigma)


class Outcome:
    """The results for one choice of settings. It reuses what is unchanged from `previous`."""

    def __init__(
        self, subject: Subject, settings: Settings, previous: Outcome | None = None
    ) -> None:
        def steps(s: Settings) -> tuple[tuple, tuple]:
            sampled = s.use_prior, s.pattern, s.seed, _default_alone(s)
            return sampled, (s.anchors, s.noise, s.remove)

        self.settings = settings
        same = previous if previous and steps(previous.settings)[0] == steps(settings)[0] else None
        self.sampling: Sampling = same.sampling if same else Sampling(subject, settings)
        same = same if same and steps(same.settings) == steps(settings) else None
        self.trial: Trial = same.trial if same else Trial(self.sampling, settings)
        self.result = result = self.trial.result(settings.stage, settings)
        self.lam, self.response = result.lam, result.response
        self.depth, self.scores = result.depth, result.scores
        compared: tuple[Stage, ...] = ("paper", "default") if settings.view == "compare" else ()
        self.compared = {stage: self.trial.result(stage, settings) for stage in compared}

    def dots(self, axis: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A scatter plot's pixels, their values on its horizontal `axis`, and their depths."""
        if axis == "prior":
            pixels = self.trial.pixels
            if self.result.stage == "default":  # it has no place for the others
                pixels = pixels[self.result.calibrated.flat[pixels] > 0]
            return pixels, self.sampling.prior.values.flat[pixels], self.trial.sparse.flat[pixels]
        pixels = self.sampling.sample
        return pixels, self.depth.flat[pixels], self.sampling.truth.flat[pixels]

    @cached_property
    def selected(self) -> np.ndarray:
        """Flat indices of the pixels that `settings.select` lights up."""
        if self.settings.select is None:
            return np.zeros(0, int)
        axis, left, right, near, far = self.settings.select
        pixels, x, depth = self.dots(axis)
        return pixels[(left <= x) & (x <= right) & (near <= depth) & (depth <= far)]


def rehearse(subject: Subject, settings: Settings) -> None:
    """Runs each stage once, so that no control has to wait for compilation later."""
    changes: list[dict[str, Any]] = [{"stage": "paper", "lam": 1.0}, {"stage": "default"}]
    for change in changes:
        with contextlib.suppress(ValueError):  # it is reported if the user gets there
            if threading.main_thread().is_alive():  # else the program is waiting to exit
                result = Outcome(subject, dataclasses.replace(settings, **change)).result
                if result.stage == "default" and threading.main_thread().is_alive():
                    _ = result.sigma


def _default_alone(settings: Settings) -> bool:
    return settings.stage == "default" and settings.view != "compare"


def _choose(field: str, name: str | None, names: list[str]) -> str:
    if name is not None and name not in names:
        raise ValueError(f"{field} must be one of {tuple(names)}, not {name!r}")
    return names[0] if name is None else name
