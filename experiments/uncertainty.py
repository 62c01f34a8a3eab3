"""How well `ardepth.uncertainty` covers and ranks the true error, and its best-fitting weights."""

from typing import Any

import jax
import numpy as np
import typer
from scipy.optimize import minimize

import ardepth
from ardepth.confidence import WEIGHTS, error_terms
from ardepth.evaluation.cases import cases
from ardepth.evaluation.datasets import find_entries, generated_entries
from ardepth.evaluation.patterns import MAIN_PATTERNS
from experiments import harness

Z90 = 1.645


def best_weights(terms: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The weights of greatest Laplace likelihood, scaled to cover 90% of the errors."""

    def cost(log_weights: np.ndarray) -> float:
        sigma = np.exp(log_weights) @ terms
        return float(np.mean(np.log(sigma) + np.minimum(errors / sigma, 8)))

    weights = np.exp(minimize(cost, np.log(WEIGHTS), method="L-BFGS-B").x)
    return weights * np.quantile(errors / (weights @ terms), 0.9) / Z90


def main(
    frames: harness.FramesOption = None, fit: bool = False, out: harness.OutOption = harness.RESULTS
) -> None:
    rows: list[dict[str, Any]] = []
    samples, terms_of = [], jax.jit(error_terms)
    for entry in find_entries(frames) if frames else generated_entries():
        for case in cases(entry.load(), MAIN_PATTERNS):
            result = ardepth.complete(case.prior.values, case.sparse, prior_kind=case.prior.kind)
            scored = case.observation.scored
            ratio = np.asarray(result.depth)[scored] / case.truth[scored]
            error, relative = np.abs(np.log(ratio)), np.abs(ratio - 1)
            if fit:
                terms = [np.asarray(term)[scored] for term in terms_of(result, case.sparse)[0]]
                chosen = np.random.default_rng(0).integers(error.size, size=1000)
                samples.append(np.array([values[chosen] for values in (*terms, error)], float))
                continue
            estimate = ardepth.uncertainty(result, case.sparse)
            sigma = np.asarray(estimate.sigma)[scored]
            surest = relative[sigma <= np.quantile(sigma, 0.8)]
            rows.append(
                {"frame": entry.name, **case.labels, "coverage": np.mean(error < Z90 * sigma)}
                | {"drop": 1 - surest.mean() / relative.mean()}
                | {"estimate_over_true": float(estimate.absrel) / relative.mean()}
            )
    if fit:
        pooled = np.concatenate(samples, axis=1)
        print("WEIGHTS =", tuple(best_weights(pooled[:-1], pooled[-1]).round(3).tolist()))
        return
    table = harness.save_rows(rows, out, "uncertainty").groupby("pattern", sort=False)
    summary = {"coverage": "mean", "drop": "mean", "estimate_over_true": "median"}
    print(table.agg(summary).T.to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    typer.run(main)
