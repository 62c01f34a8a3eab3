"""Fits the default method's constants to real frames, and prints them.

The process's constants follow the gradient of AbsRel through its solves. Real frames are too noisy
to show whether surfaces stay smooth, so generated scenes join them, and there the error in the
slopes counts too. The other constants decide things, so they have little gradient, and are tried
one at a time. Last come the weights of the uncertainty.

With --folds, the scenes are split, and each fold is scored with constants fitted to the others. The
shipped constants have seen every scene, so the process's first grow or shrink by half at random.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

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
from ardepth.default.process import posterior_mean
from ardepth.default.uncertainty import WEIGHTS, error_terms
from ardepth.default.view import Extent, position_of
from ardepth.evaluation.frames import Frame, load_frames
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import MAIN_PATTERNS, PATTERNS
from ardepth.evaluation.scenes import SCENES, generate_scene
from ardepth.problem.prior import Prior
from experiments import harness
from experiments.ablation import complete_with, options_for
from experiments.sensors import SENSORS, observations

NAMES = Constants._fields
PROCESS = NAMES[NAMES.index("amplitude") : NAMES.index("out_of_range")]
SEARCHED = (*NAMES[: NAMES.index("gap")], "agreement", "wrong_rate", "edge_share")
HARD = ("five", "one_bad_of_12", "bad_30_percent", "corner", "short_range", "cutoff", "noisy500")
PIXELS = 8192
BATCH = 8
GENERATED = -1  # in place of a scene's number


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


def entries_of(frame: Frame, scene: int, patterns: Sequence[str]) -> Iterator[Entry]:
    for prior in frame.priors.values():
        for pattern, *seen in observations(frame.depth * prior.predicted(), patterns, abs(scene)):
            yield Entry(scene, pattern, prior, *seen)


@jax.jit
@jax.grad
def gradient(logs: Array, seen: Any, pairs: Any, slopes: float) -> Array:
    """Of the log of AbsRel, and of the typical error in a step from one pixel to the next."""
    fitted: dict[str, Any] = dict(zip(PROCESS, jnp.exp(logs), strict=True))
    (measurements, mean), (at, level, truth) = seen, pairs
    f, _ = posterior_mean(measurements, mean, jnp.bool_(False), Constants(**fitted))
    error = level + f.at(at, level) - truth
    step = jnp.mean(jnp.sqrt(jnp.abs(error[0] - error[1]) + 1e-5)) ** 2
    return jnp.log(jnp.mean(jnp.abs(jnp.expm1(error[0])))) + slopes * jnp.log(step)


def prepare(entry: Entry, k: Constants) -> tuple[Any, Any, float]:
    """The arguments of `gradient`: what the process sees, and where its result is scored."""
    shape, pixels = entry.truth.shape, entry.pixels()
    maps, reading = (
        (entry.prior.values, entry.sparse, np.ones(shape, bool)),
        options_for(k, entry.prior)[:2],
    )
    extent = Extent.of(shape, *maps[:2])
    mean = completion.fit_mean(*completion.survey(*maps, extent, *reading), *reading, k)
    frame, evidence = completion.compare(*maps, extent, np.float32(0), mean, k)
    seen = jax.jit(completion.believed)(evidence, np.False_, k)[0], evidence.mean

    next_to = np.minimum(pixels + np.resize([1, shape[1]], PIXELS), entry.truth.size - 1)
    pairs = np.stack([pixels, np.where(entry.truth.flat[next_to] > 0, next_to, pixels)])
    at = position_of(jnp.asarray(pairs.ravel()), shape).reshape(2, *pairs.shape)
    truth = np.log(entry.truth.flat[pairs] / mean.response.depth_scale)
    return seen, (at, np.asarray(frame.level).flat[pairs], truth), float(entry.scene == GENERATED)


def follow_gradient(k: Constants, entries: Sequence[Entry], steps: int) -> Constants:
    """Adam on small batches, in which the five main patterns come up three times as often."""
    prepared = cache(lambda i: prepare(entries[i], k))
    chance = np.array([3 if entry.pattern in MAIN_PATTERNS else 1 for entry in entries])
    optimiser = optax.adam(optax.cosine_decay_schedule(0.03, steps, 0.03))
    logs: Any = np.log(np.float32([getattr(k, name) for name in PROCESS]))
    state, rng = optimiser.init(logs), np.random.default_rng(0)
    for batch in rng.choice(len(entries), (steps, BATCH), p=chance / chance.sum()):
        slopes = np.array([gradient(logs, *prepared(i)) for i in batch])
        change, state = optimiser.update(slopes.mean(axis=0), state)
        logs = optax.apply_updates(logs, change)
    return k._replace(**dict(zip(PROCESS, np.exp(logs).tolist(), strict=True)))


def search(k: Constants, entries: Sequence[Entry]) -> Constants:
    """A change must gain 0.3%, so that chance moves few constants."""

    def cost(k: Constants) -> float:
        return float(np.mean([np.log(entry.error(k)) for entry in entries]))

    best = cost(k)
    for name in SEARCHED:
        for factor in (1.5, 1 / 1.5):
            trial = k._replace(**{name: getattr(k, name) * factor})
            if (found := cost(trial)) < best - 0.003:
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


def bound(weights: Any, terms: np.ndarray) -> np.ndarray:
    """Half the width of the 90% interval. The last term counts as it is."""
    return 1.645 * np.float32([*weights, 1]) @ terms


def fit_weights(k: Constants, entries: Sequence[Entry]) -> Constants:
    """The best 90% bound by the pinball loss, among those that cover about 90% in each pattern."""
    terms, errors = error_samples(k, entries)
    patterns = [entry.pattern for entry in entries]

    def cost(logs: np.ndarray) -> float:
        over = errors - bound(np.exp(logs), terms)
        pinball = np.log(np.maximum(0.9 * over, -0.1 * over).mean(axis=1)).mean()
        covered = pd.Series((over < 0).mean(axis=1)).groupby(patterns).mean()
        return pinball + 200 * np.sum(np.maximum(abs(covered - 0.9) - 0.03, 0) ** 2)

    start = np.log([getattr(k, name) for name in WEIGHTS])
    options = {"initial_simplex": [start, *(start + 0.4 * np.eye(len(start)))], "maxfev": 600}
    logs = minimize(cost, start, method="Nelder-Mead", options=options).x
    return k._replace(**dict(zip(WEIGHTS, np.exp(logs).tolist(), strict=True)))


def main(
    frames: Path,
    steps: Annotated[int, typer.Option(help="Of the process's fit; 0 skips it.")] = 160,
    choices: Annotated[bool, typer.Option(help="Try the constants that decide things.")] = True,
    weights: Annotated[bool, typer.Option(help="Fit the weights of the uncertainty.")] = True,
    folds: int = 1,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    real = [
        entry
        for scene, frame in enumerate(load_frames(frames))
        for entry in entries_of(frame, scene, [*PATTERNS, *SENSORS])
    ]
    scenes = (generate_scene(kind, seed=11) for kind in SCENES)
    generated = [entry for f in scenes for entry in entries_of(f, GENERATED, [*PATTERNS])]
    shipped, rows = Constants(*TUNED), []
    for fold in range(folds):
        training = [e for e in real if folds == 1 or e.scene % folds != fold]
        factors = np.random.default_rng(fold).choice([1.5, 1 / 1.5], len(PROCESS)) ** (folds > 1)
        changed = zip(PROCESS, factors.tolist(), strict=True)
        k = shipped._replace(**{name: getattr(shipped, name) * by for name, by in changed})
        if steps:
            k = follow_gradient(
                k, [e for e in training if e.pattern in PATTERNS] + generated, steps
            )
        if choices:
            k = search(k, [e for e in training if e.pattern in HARD])
        if weights:
            k = fit_weights(k, training)
        print({name: float(f"{value:.3g}") for name, value in k._asdict().items()}, flush=True)

        held = [e for e in real if e.scene % folds == fold]
        terms, errors = error_samples(k, held)
        inside = errors < bound([getattr(k, name) for name in WEIGHTS], terms)
        for entry, covered in zip(held, inside.mean(axis=1), strict=True):
            ratio = entry.error(k) / entry.error(shipped)
            rows.append({"pattern": entry.pattern, "over_shipped": ratio, "coverage": covered})
    table = harness.save_rows(rows, out, "tune_constants").groupby("pattern", sort=False)
    print(table.agg({"over_shipped": harness.geometric_mean, "coverage": "mean"}).round(3))


if __name__ == "__main__":
    typer.run(main)
