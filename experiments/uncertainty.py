"""The default method's error under every pattern and sensor, and how well its σ describes it."""

import numpy as np
import typer

import ardepth
from ardepth.evaluation.datasets import find_entries, generated_entries
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import PATTERNS
from experiments import harness
from experiments.sensors import SENSORS, observations


def score(
    out: ardepth.Completion, sparse: np.ndarray, truth: np.ndarray, scored: np.ndarray
) -> dict:
    estimate = ardepth.uncertainty(out, sparse)
    sigma, ratio = np.asarray(estimate.sigma)[scored], np.asarray(out.depth)[scored] / truth[scored]
    error = np.abs(ratio - 1)
    whole = absrel(out.depth, truth, truth > 0)
    return {
        "absrel": error.mean(),
        "coverage": np.mean(np.abs(np.log(ratio)) < 1.645 * sigma),
        "drop": 1 - error[sigma <= np.quantile(sigma, 0.8)].mean() / error.mean(),
        "estimate_over_true": float(estimate.absrel) / whole,
        "unsure": bool(int(out.status) & ardepth.Status.UNSURE),
    }


def main(frames: harness.FramesOption = None, out: harness.OutOption = harness.RESULTS) -> None:
    rows = []
    for seed, entry in enumerate(find_entries(frames) if frames else generated_entries()):
        frame = entry.load()
        for model, prior in frame.priors.items():
            truth = frame.depth * prior.predicted()
            for pattern, sparse, *rest in observations(truth, [*PATTERNS, *SENSORS], 100 + seed):
                result = ardepth.complete(prior.values, sparse, prior_kind=prior.kind)
                labels = {"frame": entry.name, "model": model, "pattern": pattern}
                rows.append(labels | score(result, sparse, *rest))
    table = harness.save_rows(rows, out, "uncertainty").groupby("pattern", sort=False)
    means = {"coverage": "mean", "drop": "mean", "estimate_over_true": "median", "unsure": "mean"}
    print(table.agg({"absrel": harness.geometric_mean} | means).to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    typer.run(main)
