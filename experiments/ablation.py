"""AbsRel of the default method with one part switched off, relative to the whole method."""

from functools import partial

import jax
import numpy as np
import typer
from jax import Array

from ardepth import methods
from ardepth.evaluation.cases import Case
from ardepth.evaluation.patterns import MAIN_PATTERNS
from ardepth.inputs import Reading
from ardepth.residual import PAPER_WEIGHT
from ardepth.solvers.constants import TUNED
from experiments import harness
from experiments.accuracy import absrel_table, by_pattern

HUGE = 1e4
WITHOUT: dict[str, dict[str, float]] = {
    "nothing": {},
    "adaptive λ": {"pull": 100},
    "outlier removal": {"tolerance": HUGE},
    "footprint means": {"footprint": 0},
    "kriging": {"noise": HUGE},
    "its depth term": {"depth_length": HUGE},
    "its slope and relief terms": {"tilt": 0, "detail": 0},
    "its noise at edges": {"edge_noise": 0},
    "its reweighting": {"surprise": HUGE},
    "its preference for rims": {"rim": 0},
    "local gain, wide pass": {"wide_outlier": 1e-9},
    "local gain, narrow pass": {"narrow_outlier": 1e-9},
    "its weights at edges and outliers": {
        "edge_slope": HUGE,
        "wide_outlier": HUGE,
        "narrow_outlier": HUGE,
    },
}


def predict(changes: dict[str, float], case: Case) -> Array:
    prior, constants = case.prior.values, jax.tree.map(np.float32, TUNED._replace(**changes))
    weights = np.float32(methods.default_data_weight(prior.shape)), np.float32(PAPER_WEIGHT)
    maps = prior, case.sparse, np.ones(prior.shape, bool)
    reading = Reading.of(case.prior.kind)
    return methods.default(*maps, weights, reading, np.float32(0), False, constants).depth


def main(frames: harness.FramesOption = None, out: harness.OutOption = harness.RESULTS) -> None:
    variants = {name: partial(predict, changes) for name, changes in WITHOUT.items()}
    table = absrel_table(frames, variants, MAIN_PATTERNS, out / "ablation")
    print(by_pattern(table.div(table["nothing"], axis=0).drop(columns="nothing")))


if __name__ == "__main__":
    typer.run(main)
