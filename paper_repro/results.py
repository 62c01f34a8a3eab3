"""The rows that a run saved. Every table, plot and claim is computed from these alone."""

import dataclasses
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardepth.evaluation.aggregates import ENTRY, MACRO, check_some_succeeded, padded, summarise
from ardepth.evaluation.methods import METHODS
from ardepth.evaluation.outputs import read_run
from ardepth.evaluation.records import UNREAD
from ardepth.evaluation.rows import read_rows
from ardepth.evaluation.scoring import METRICS
from paper_repro.studies import QUANTILES

FIXED = ["gmetric", "glog", "gdisp"]
OURS = ["paper", "paper_tuned", "default"]
ROUGH = 15.0  # degrees between neighbouring true normals, beyond which they are mostly noise
SWEPT = ["data_weight", "laplacian_weight"]
_LABELS = {
    "gmetric": "GMetric",
    "glog": "GLog",
    "gdisp": "GDisp",
    "fixed_disparity": "Metric fit, λ = −1",
    "response": "Response only",
    "knn": "KNN",
    "lwlr": "LWLR",
    "founref": "FounRef (reconstr.)",
    "poisson": "Poisson",
    "paper": "Paper's method",
    "paper_tuned": "Paper's, tuned",
    "default": "ardepth default",
}
METRIC_LABELS = {
    "absrel": "AbsRel",
    "mae": "MAE (m)",
    "nmed": "NMed (°)",
    "nmean": "NMean (°)",
    "rmse": "RMSE (m)",
    "imae": "iMAE (1/km)",
    "irmse": "iRMSE (1/km)",
    "delta1": "δ1",
}


def label(method: str) -> str:
    return _LABELS.get(method, method)


def with_interval(value: float, low: float, high: float, digits: int) -> str:
    if np.isnan(value):
        return "n/a"
    return f"{value:.{digits}f}" + (
        "" if np.isnan(low) else f" [{low:.{digits}f}, {high:.{digits}f}]"
    )


@dataclasses.dataclass(frozen=True)
class Results:
    """A run's tables.

    If there is a main prior, `scores`, `sweep` and `linearity` hold only its rows.
    """

    folder: Path
    run: dict[str, Any]
    all_scores: pd.DataFrame
    scores: pd.DataFrame
    sweep: pd.DataFrame
    linearity: pd.DataFrame
    support_rows: pd.DataFrame

    @classmethod
    def load(cls, folder: Path, main_prior: str | None = None) -> Results:
        run, support = read_run(folder), read_rows(folder / "support.csv")
        tables = [read_rows(folder / f"{name}.csv") for name in ("scores", "sweep", "linearity")]
        # `ardepth evaluate` may have added methods, and also cases that the studies did not run on.
        studied = pd.MultiIndex.from_frame(tables[1][ENTRY])
        tables[0] = tables[0][pd.MultiIndex.from_frame(tables[0][ENTRY]).isin(studied)]
        all_scores = tables[0] = padded(tables[0])
        if main_prior is not None:
            if main_prior not in (models := list(all_scores["model"].cat.categories)):
                raise ValueError(f"--main-prior must be one of {models}, not {main_prior!r}")
            tables = [table[table["model"].isin([main_prior, UNREAD])] for table in tables]
        scores, sweep, linearity = tables
        check_some_succeeded(scores)
        return cls(folder, run, all_scores, scores, sweep, linearity, support)

    @cached_property
    def subsets(self) -> list[str]:
        return list(self.scores["subset"].unique())

    @cached_property
    def priors(self) -> list[str]:
        return [model for model in self.scores["model"].unique() if model != UNREAD]

    @cached_property
    def external(self) -> list[str]:
        """The user's own methods, and those that were scored from saved predictions."""
        return [name for name in self.scores["method"].unique() if name not in METHODS]

    @property
    def compared(self) -> list[str]:
        return self._present(*self.external, "knn", "lwlr", "founref", "poisson", *OURS)

    @property
    def complete(self) -> list[str]:
        """The methods that are set beside the response alone."""
        return self._present(*OURS, *self.external)

    @property
    def stages(self) -> list[str]:
        return [*FIXED, "fixed_disparity", "response", *self.complete]

    def _present(self, *methods: str) -> list[str]:
        """Those of `methods` that have rows. A folder from an earlier version lacks some."""
        return [method for method in methods if method in set(self.scores["method"].unique())]

    @cached_property
    def clear_normals(self) -> list[str]:
        """The subsets whose true normals are known to be smooth enough to judge by."""
        rows = self.support_rows.reindex(columns=["subset", "roughness"])
        roughness = rows.groupby("subset", observed=True)["roughness"].median()
        return list(roughness.index[roughness < ROUGH])

    @cached_property
    def by_subset(self) -> dict[str, pd.DataFrame]:
        """For each metric, `summarise` by (method, subset)."""
        return {metric: summarise(self.scores, metric) for metric in METRICS}

    @cached_property
    def by_prior(self) -> dict[str, pd.DataFrame]:
        """For each metric, `summarise` of all priors by (method, model, subset), without MACRO."""
        return {
            metric: summarise(self.all_scores, metric, ["method", "model"]).drop(MACRO, level=2)
            for metric in METRICS
        }

    @cached_property
    def by_weights(self) -> dict[str, pd.DataFrame]:
        """For each metric, the macro row of each (data_weight, laplacian_weight)."""
        return {
            metric: summarise(self.sweep, metric, SWEPT).xs(MACRO, level="subset")
            for metric in METRICS
        }

    def p50(self, metric: str) -> pd.DataFrame:
        """A row for each subset and MACRO, and a column for each method."""
        return self.by_subset[metric]["p50"].unstack("method").loc[[*self.subsets, MACRO]]

    def p50_by_prior(self, metric: str) -> pd.DataFrame:
        """A row for each (model, subset), and a column for each method."""
        table = self.by_prior[metric]["p50"].unstack("method")
        return table.drop(UNREAD, level="model", errors="ignore")

    @cached_property
    def support(self) -> pd.DataFrame:
        """By subset: medians over its images, in per cent, and percentiles of its pooled depths."""
        rows = self.support_rows.sort_values("pixels", kind="stable")
        rows = rows.drop_duplicates(["subset", "frame"])  # each prior repeats its frame's row
        summary = {}
        for subset, group in rows.groupby("subset", observed=True):
            read = group.dropna(subset="pixels")
            shares = 100 * read[["coverage", "largest_component", "interior_holes"]].median()
            row = {"images": len(group), "failures": len(group) - len(read), **shares}
            depths = read[QUANTILES].to_numpy()
            weights = np.broadcast_to(read[["pixels"]].to_numpy(), depths.shape)
            for p in (7, 50, 93) if len(read) else ():
                row[f"depth_p{p}"] = np.percentile(
                    depths, p, weights=weights, method="inverted_cdf"
                )
            summary[subset] = row
        return pd.DataFrame.from_dict(summary, orient="index").rename_axis("subset")
