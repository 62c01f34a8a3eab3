"""AbsRel of the default method with one part switched off, relative to the whole method."""

from functools import partial

import jax
import numpy as np
import typer
from jax import Array

from ardepth.default import completion as methods
from ardepth.default.constants import TUNED
from ardepth.evaluation.cases import Case
from ardepth.evaluation.patterns import MAIN_PATTERNS
from ardepth.paper.completion import PAPER_WEIGHT
from ardepth.problem.prior import Orientation
from experiments import harness
from experiments.accuracy import absrel_table, by_pattern

HUGE = 1e4
WITHOUT: dict[str, dict[str, float]] = {
    "nothing": {},
    "adaptive λ": {"pull": 100},
    "outlier removal": {"tolerance": HUGE},
    "footprint means": {"footprint": 0},
    "the stretch beyond a range": {"stretch": 0},
    "kriging": {"noise": HUGE},
    "its depth term": {"depth_length": HUGE},
    "its slope and relief terms": {"tilt": 0, "relief": 0},
    "its upright term": {"upright": 0},
    "its noise at edges": {"edge_noise": 0},
    "its reweighting": {"surprise": HUGE, "mistrust": 0},
    "its preference for rims": {"rim": 0},
    "local gain": {"offset_ridge": HUGE**2, "wide_ridge": HUGE**2, "narrow_ridge": HUGE**2},
    "its wide pass": {"wide_window": 0},
    "its weights at edges": {"edge_slope": HUGE},
}


def predict(changes: dict[str, float], case: Case) -> Array:
    prior, constants = case.prior.values, jax.tree.map(np.float32, TUNED._replace(**changes))
    weights = np.float32(methods.default_data_weight(prior.shape)), np.float32(PAPER_WEIGHT)
    maps = prior, case.sparse, np.ones(prior.shape, bool)
    reading = Orientation.of(case.prior.kind)
    return methods.default(*maps, weights, reading, np.float32(0), False, constants).depth


def main(frames: harness.FramesOption = None, out: harness.OutOption = harness.RESULTS) -> None:
    variants = {name: partial(predict, changes) for name, changes in WITHOUT.items()}
    table = absrel_table(frames, variants, [*MAIN_PATTERNS, "cutoff"], out / "ablation")
    print(by_pattern(table.div(table["nothing"], axis=0).drop(columns="nothing")))


if __name__ == "__main__":
    typer.run(main)
