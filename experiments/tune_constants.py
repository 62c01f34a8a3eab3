"""Fits the default method's constants to real frames of 480×640.

The process's constants follow the gradient of AbsRel through its solves. The others decide things,
so they have little gradient, and are tried one at a time. Last come the weights of the uncertainty.

With --folds, the scenes are split, and each fold is scored with constants fitted to the others. The
shipped constants have seen every scene, so the process's first grow or shrink by half at random.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import typer
from jax import Array
from scipy.optimize import minimize

from ardepth.default import completion
from ardepth.default.constants import TUNED, Constants
from ardepth.default.uncertainty import WEIGHTS, error_terms
from ardepth.default.view import Extent, position_of
from ardepth.evaluation.frames import load_frames
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import PATTERNS
from ardepth.problem.prior import Prior
from experiments import harness
from experiments.ablation import complete_with, options_for
from experiments.sensors import SENSORS, observations

NAMES = Constants._fields
PROCESS = NAMES[NAMES.index("amplitude") : NAMES.index("fade")]
SEARCHED = (*NAMES[: NAMES.index("gap")], "agreement", "wrong_rate", "edge_share")
HARD = ("five", "one_bad_of_12", "bad_30_percent", "corner", "short_range", "cutoff", "noisy500")
PIXELS = 8192


class Entry(NamedTuple):
    scene: int
    pattern: str
    prior: Prior
    sparse: np.ndarray
    truth: np.ndarray
    scored: np.ndarray

    def error(self, k: Constants) -> float:
        return absrel(complete_with(k, self.prior, self.sparse).depth, self.truth, self.scored)

    def pixels(self) -> np.ndarray:
        return np.random.default_rng(0).choice(np.flatnonzero(self.scored), PIXELS)


def follow_gradient(k: Constants, entries: Sequence[Entry], steps: int) -> Constants:
    def prepare(entry: Entry) -> tuple[Any, ...]:
        maps = entry.prior.values, entry.sparse, np.ones(entry.truth.shape, bool)
        reading, pixels = options_for(k, entry.prior)[:2], entry.pixels()
        extent = Extent.of(entry.truth.shape, *maps[:2])
        mean = completion.fit_mean(*completion.survey(*maps, extent, *reading), *reading, k)
        frame, evidence = completion.compare(*maps, extent, np.float32(0), mean, k)
        truth = np.log(entry.truth.flat[pixels] / mean.response.depth_scale)
        return (
            evidence,
            position_of(jnp.asarray(pixels), entry.truth.shape),
            frame.level.ravel()[pixels],
            truth,
        )

    @jax.jit
    @jax.grad
    def gradient(
        logs: dict[str, Array], evidence: Any, at: Array, level: Array, truth: Array
    ) -> Array:
        f = completion.infer(evidence, np.False_, k._replace(**jax.tree.map(jnp.exp, logs))).f
        return jnp.log(jnp.mean(jnp.abs(jnp.expm1(level + f.at(at, level) - truth))))

    schedule = optax.cosine_decay_schedule(0.03, steps, 0.05)
    optimiser = optax.chain(optax.clip_by_global_norm(0.15), optax.adam(schedule))
    logs: Any = {name: jnp.log(getattr(k, name)) for name in PROCESS}
    state, update = optimiser.init(logs), jax.jit(optimiser.update)
    for i in np.random.default_rng(0).integers(len(entries), size=steps).tolist():
        change, state = update(gradient(logs, *prepare(entries[i])), state)
        logs = optax.apply_updates(logs, change)
    return k._replace(**{name: float(np.exp(value)) for name, value in logs.items()})


def search(k: Constants, entries: Sequence[Entry]) -> Constants:
    """A change must gain 0.3%, so that chance moves few constants."""

    def cost(k: Constants) -> float:
        return float(np.mean([np.log(entry.error(k)) for entry in entries]))

    best = cost(k)
    for name in SEARCHED:
        for factor in (1.5, 1 / 1.5):
            if (
                found := cost(trial := k._replace(**{name: getattr(k, name) * factor}))
            ) < best - 0.003:
                k, best = trial, found
                break
    return k


def error_samples(k: Constants, entries: Sequence[Entry]) -> tuple[np.ndarray, np.ndarray]:
    """At some pixels of each entry, the terms of σ and the |error| in log depth."""
    terms, errors = [], []
    for entry in entries:
        out, pixels = complete_with(k, entry.prior, entry.sparse), entry.pixels()[:1000]
        terms.append([np.asarray(term).flat[pixels] for term in error_terms(out, entry.sparse, k)])
        ratio = np.asarray(out.depth).flat[pixels] / entry.truth.flat[pixels]
        errors.append(abs(np.log(ratio)))
    return np.array(terms), np.array(errors)


def fit_weights(k: Constants, entries: Sequence[Entry]) -> Constants:
    """The best 90% bound by the pinball loss, among those that cover about 90% in each pattern."""
    terms, errors = error_samples(k, entries)
    patterns = [entry.pattern for entry in entries]

    def cost(logs: np.ndarray) -> float:
        over = errors - 1.645 * np.float32(np.exp(logs)) @ terms
        pinball = np.log(np.maximum(0.9 * over, -0.1 * over).mean(axis=1)).mean()
        covered = pd.Series((over < 0).mean(axis=1)).groupby(patterns).mean()
        return pinball + 200 * np.sum(np.maximum(abs(covered - 0.9) - 0.03, 0) ** 2)

    start = np.log([getattr(k, name) for name in WEIGHTS])
    options = {"initial_simplex": [start, *(start + 0.4 * np.eye(len(start)))], "maxfev": 600}
    logs = minimize(cost, start, method="Nelder-Mead", options=options).x
    return k._replace(**dict(zip(WEIGHTS, np.exp(logs).tolist(), strict=True)))


def main(
    frames: Path,
    steps: int = 800,
    choices: bool = True,
    folds: int = 1,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    entries = [
        Entry(scene, pattern, prior, *observed)
        for scene, frame in enumerate(
            f for f in load_frames(frames) if f.depth.shape == harness.VGA
        )
        for prior in frame.priors.values()
        for pattern, *observed in observations(
            frame.depth * prior.predicted(), [*PATTERNS, *SENSORS], scene
        )
    ]
    for entry in [e for e in entries if e.pattern == "random100" and e.prior.kind == "disparity"]:
        reciprocal = Prior(1 / (entry.prior.values / entry.prior.values.max() + 1e-6), "depth")
        entries.append(entry._replace(pattern="reciprocal", prior=reciprocal))
    rows = []
    for fold in range(folds):
        training = [e for e in entries if folds == 1 or e.scene % folds != fold]
        factors = np.random.default_rng(fold).choice([1.5, 1 / 1.5], len(PROCESS)) ** (folds > 1)
        k = TUNED._replace(
            **{n: getattr(TUNED, n) * float(f) for n, f in zip(PROCESS, factors, strict=True)}
        )
        if steps:
            k = follow_gradient(k, [e for e in training if e.pattern in PATTERNS], steps)
        if choices:
            k = search(k, [e for e in training if e.pattern in HARD])
        k = fit_weights(k, training)
        print({name: float(f"{value:.3g}") for name, value in k._asdict().items()}, flush=True)
        held = [e for e in entries if e.scene % folds == fold]
        terms, errors = error_samples(k, held)
        sigma = np.array([getattr(k, name) for name in WEIGHTS]) @ terms
        for entry, covered in zip(held, (errors < 1.645 * sigma).mean(axis=1), strict=True):
            ratio = entry.error(k) / entry.error(TUNED)
            rows.append({"pattern": entry.pattern, "over_shipped": ratio, "coverage": covered})
    table = harness.save_rows(rows, out, "tune_constants").groupby("pattern", sort=False)
    print(table.agg({"over_shipped": harness.geometric_mean, "coverage": "mean"}).round(3))


if __name__ == "__main__":
    typer.run(main)
