"""AbsRel of the default method with one part switched off, relative to the whole method."""

from functools import partial

import numpy as np
import typer
from jax import Array

from ardepth import Completion
from ardepth.default.completion import Options, default, default_data_weight
from ardepth.default.constants import TUNED, Constants
from ardepth.evaluation.cases import Case
from ardepth.evaluation.patterns import MAIN_PATTERNS
from ardepth.paper.completion import PAPER_WEIGHT
from ardepth.problem.orientation import Orientation
from ardepth.problem.prior import Prior
from experiments import harness
from experiments.accuracy import absrel_table, by_pattern

WITHOUT: dict[str, dict[str, float]] = {
    "nothing": {},
    "adaptive λ": {"lam_doubt": 1e-3},
    "outlier removal": {"edge_share": 1e9, "agreement": 30},
    "the allowance for a sensor's range": {"out_of_range": 1e4},
    "windows in depth": {"depth_length": 1e4},
    "broad relief": {"relief": 0},
    "local relief": {"local_relief": 0},
    "the upright term": {"upright": 0},
    "the local amplitude": {"patchy": 0},
    "noise at edges": {"edge_noise": 0},
    "heavy tails": {"mistrust": 0},
}


def options_for(k: Constants, prior: Prior) -> Options:
    weights = np.float32(default_data_weight(prior.values.shape, k)), np.float32(PAPER_WEIGHT)
    return Options(Orientation.of(prior.kind), np.False_, np.float32(0), np.False_, weights)


def complete_with(k: Constants, prior: Prior, sparse: np.ndarray) -> Completion:
    """`ardepth.complete` under other constants."""
    valid, k = np.ones(prior.values.shape, bool), Constants(*map(float, k))  # these are traced
    return default(prior.values, sparse, valid, options_for(k, prior), k)


def predict(changes: dict[str, float], case: Case) -> Array:
    return complete_with(TUNED._replace(**changes), case.prior, case.sparse).depth


def main(frames: harness.FramesOption = None, out: harness.OutOption = harness.RESULTS) -> None:
    variants = {name: partial(predict, changes) for name, changes in WITHOUT.items()}
    table = absrel_table(frames, variants, [*MAIN_PATTERNS, "cutoff"], out / "ablation")
    print(by_pattern(table.div(table["nothing"], axis=0).drop(columns="nothing")))


if __name__ == "__main__":
    typer.run(main)
