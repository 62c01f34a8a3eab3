"""How well `ardepth.uncertainty` covers and ranks the true error, and its best-fitting weights."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
import typer
from scipy.optimize import minimize

import ardepth
from ardepth.default.uncertainty import WEIGHTS, error_terms
from ardepth.evaluation.cases import Case, cases
from ardepth.evaluation.datasets import find_entries, generated_entries
from ardepth.evaluation.methods import complete_case
from ardepth.evaluation.patterns import MAIN_PATTERNS, PATTERNS
from experiments import harness

Z90 = 1.645
SAMPLE = 3000  # pixels of each entry, for the fit
SLACK = 0.04  # a pattern's coverage may be this far from 90% for free,
CALIBRATION = 500  # and further at this cost, or a hundredth of it if it is no main pattern

Completed = Iterator[tuple[str, Case, ardepth.Completion]]


def completions(frames: Path | None) -> Completed:
    for entry in find_entries(frames) if frames else generated_entries():
        for case in cases(entry.load(), list(PATTERNS)):
            yield entry.name, case, complete_case(case)


def quality(sigma: np.ndarray, ratio: np.ndarray) -> dict[str, Any]:
    """From σ and predicted over true depth, with each entry's held-out pixels on the last axis."""
    relative, surest = np.abs(ratio - 1), sigma <= np.quantile(sigma, 0.8, -1, keepdims=True)
    return {
        "coverage": np.mean(np.abs(np.log(ratio)) < Z90 * sigma, -1),
        "drop": 1 - (relative * surest).mean(-1) / surest.mean(-1) / relative.mean(-1),
    }


def best_weights(terms: np.ndarray, ratios: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The weights whose least certain pixels hold the most error, with coverage near 90%."""

    def cost(log_weights: np.ndarray) -> float:
        rows = pd.DataFrame(quality(np.float32(np.exp(log_weights)) @ terms, ratios))
        means = rows.groupby(patterns).mean()
        miss = np.maximum(abs(means.coverage - 0.9) - SLACK, 0) ** 2
        main = means.index.isin(MAIN_PATTERNS)
        return CALIBRATION * miss @ np.where(main, 1, 0.01) - np.log(means["drop"][main]).sum()

    start = np.log(WEIGHTS)
    simplex = [start, *(start + 0.4 * np.eye(len(start)))]
    options = {"initial_simplex": simplex, "maxfev": 400}
    return np.exp(minimize(cost, start, method="Nelder-Mead", options=options).x)


def fit_weights(completed: Completed) -> pd.DataFrame:
    """Prints the best weights, and scores each half of the scenes with the other half's."""
    terms_of, labels, samples = jax.jit(error_terms), [], []
    for frame, case, result in completed:
        pixels = np.random.default_rng(0).choice(np.flatnonzero(case.observation.scored), SAMPLE)
        maps = *terms_of(result, case.sparse)[0], result.depth, case.truth
        samples.append([np.asarray(values).ravel()[pixels] for values in maps])
        labels.append({"frame": frame, **case.labels})
    table, sampled = pd.DataFrame(labels), np.array(samples)
    data = sampled[:, :-2], sampled[:, -2] / sampled[:, -1], table.pattern.to_numpy()
    print("WEIGHTS =", tuple(best_weights(*data).round(3).tolist()))
    halves = table.frame.factorize()[0] % 2
    others = [best_weights(*(column[halves != half] for column in data)) for half in (0, 1)]
    rows = [quality(others[half] @ data[0][i], data[1][i]) for i, half in enumerate(halves)]
    return table.join(pd.DataFrame(rows))


def measure(completed: Completed) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for frame, case, result in completed:
        scored, estimate = case.observation.scored, ardepth.uncertainty(result, case.sparse)
        ratio = np.asarray(result.depth)[scored] / case.truth[scored]
        rows.append(
            {"frame": frame, **case.labels, **quality(np.asarray(estimate.sigma)[scored], ratio)}
            | {"estimate_over_true": float(estimate.absrel) / np.abs(ratio - 1).mean()}
        )
    return pd.DataFrame(rows)


def main(
    frames: harness.FramesOption = None,
    fit: bool = False,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    rows = (fit_weights if fit else measure)(completions(frames)).to_dict("records")
    table = harness.save_rows(rows, out, "uncertainty").groupby("pattern", sort=False)
    summary = {"coverage": "mean", "drop": "mean"}
    if not fit:
        summary["estimate_over_true"] = "median"
    print(table.agg(summary).T.to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    typer.run(main)
