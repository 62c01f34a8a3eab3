"""Tunes the default method's constants by gradient descent through the whole method.

With --folds, the scenes are split, and each fold is scored with constants tuned on the others. The
current constants have seen every scene, so each is first halved or doubled at random.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import typer
from jax import Array

from ardepth.default import completion as methods
from ardepth.default.constants import Constants
from ardepth.evaluation.frames import load_frames
from ardepth.evaluation.patterns import MAIN_PATTERNS, observe
from ardepth.paper.completion import PAPER_WEIGHT
from ardepth.problem.prior import Orientation
from experiments import harness

CHOICES = ("tolerance", "footprint", "rim")  # little or no gradient would bring these back


class Entry(NamedTuple):
    scene: int
    pattern: str
    maps: tuple[np.ndarray, ...]  # prior, sparse, truth, scored


def log_absrel(log_constants: Constants, *maps: Array) -> Array:
    prior, sparse, truth, scored = maps
    k, weight = jax.tree.map(jnp.exp, log_constants), jnp.float32(PAPER_WEIGHT)
    fading = jnp.float32(methods.default_data_weight(prior.shape))
    shared = prior, sparse, jnp.ones(prior.shape, bool), (fading, weight), Orientation.of("auto")
    depth = methods.default(*shared, 0 * weight, False, k).depth
    return jnp.log(jnp.mean(jnp.abs(depth / jnp.where(scored, truth, 1) - 1), where=scored))


gradient = jax.jit(jax.grad(log_absrel))


def scattered(log_constants: Constants, seed: int) -> Constants:
    signs = np.random.default_rng(seed).choice([-1, 1], len(log_constants))
    steps = np.float32(np.log(2) * signs * ~np.isin(Constants._fields, CHOICES))
    return Constants(*(np.array(log_constants) + steps))


def tune(start: Constants, entries: Sequence[Entry], steps: int, rate: float) -> Constants:
    schedule = optax.cosine_decay_schedule(rate, steps, 0.1)
    optimiser = optax.chain(optax.clip_by_global_norm(0.3), optax.adam(schedule))
    update = jax.jit(optimiser.update)
    log_constants, state = start, optimiser.init(start)
    for i in np.random.default_rng(0).integers(len(entries), size=steps):
        change, state = update(gradient(log_constants, *entries[i].maps), state)
        log_constants = jax.tree.map(jnp.add, log_constants, change)
    return log_constants


def main(
    frames: Path,
    steps: int = 900,
    rate: float = 0.05,
    folds: int = 1,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    entries = []
    for scene, frame in enumerate(f for f in load_frames(frames) if f.depth.shape == harness.VGA):
        for prior in frame.priors.values():
            truth = frame.depth * (prior.values > 0)
            for pattern in (*MAIN_PATTERNS, "cutoff"):
                sparse, scored = observe(truth, pattern, seed=1)
                entries.append(Entry(scene, pattern, (prior.values, sparse, truth, scored)))

    current, score, rows = jax.tree.map(jnp.log, Constants()), jax.jit(log_absrel), []
    current = jax.tree.map(np.float32, current)
    for fold in range(folds):
        training = [e for e in entries if folds == 1 or e.scene % folds != fold]
        tuned = tune(scattered(current, fold) if folds > 1 else current, training, steps, rate)
        print({name: float(f"{np.exp(value):.3g}") for name, value in tuned._asdict().items()})
        for scene, pattern, maps in (e for e in entries if e.scene % folds == fold):
            ratio = float(np.exp(score(tuned, *maps) - score(current, *maps)))
            rows.append({"scene": scene, "pattern": pattern, "tuned_over_current": ratio})
    table = harness.save_rows(rows, out, "tune_constants")
    print(table.groupby("pattern").tuned_over_current.agg(harness.geometric_mean).round(3))


if __name__ == "__main__":
    typer.run(main)
