"""The paper's tables, from saved rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ardepth.evaluation.aggregates import MACRO, summarise
from ardepth.evaluation.datasets.tanks import SCENES
from ardepth.evaluation.intervals import estimate, ratios
from ardepth.evaluation.methods import TUNED_DATA_WEIGHT
from ardepth.evaluation.patterns import PAPER_PATTERNS
from paper_repro.formats import Best, Table
from paper_repro.results import METRIC_LABELS, SWEPT, Results, label, with_interval

_READING = (
    "Failed entries are counted in brackets and are in no median. Bold is the lowest among those "
    "that failed least."
)
_P50 = f"The median over each subset's entries, three cases pooled, and their mean. {_READING}"


def all_tables(results: Results) -> list[Table]:
    stages = ["response", *results.compared]
    return [
        _linearity(results),
        _by_subset(
            results, "table_1", "Table 1. Main comparison", results.compared, "absrel", "nmed"
        ),
        _by_case(results),
        _yardsticks(results),
        _ratios(results),
        _by_subset(results, "table_b1", "Table B.1. Ablation", results.stages, "absrel", "mae"),
        _by_subset(results, "table_c2", "Table C.2. Normals by stage", stages, "nmed", "nmean"),
        _sweep(results),
        *_by_prior(results),
        _support(results),
    ]


def number(value: float, metric: str) -> str:
    return _decimals(value, 2 if metric in ("nmed", "nmean") else 4)


def _decimals(value: float, digits: int) -> str:
    return with_interval(value, np.nan, np.nan, digits)


def _rivals(summary: pd.DataFrame, metric: str) -> list[str]:
    """One cell for each row of `summary`. The best of those that failed least is bold."""
    fair = summary["failures"] == summary["failures"].min()
    best = number(summary["p50"][fair].min(), metric)
    cells = []
    for row, counts in zip(summary.itertuples(), fair, strict=True):
        shown = number(row.p50, metric)
        cell = f"{shown} ({row.failures})" if row.failures else shown
        cells.append(Best(cell) if counts and shown == best != "n/a" else cell)
    return cells


def _numbers(summaries: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(summaries, names=["metric"]).reset_index()


def _method_rows(
    summary: pd.DataFrame, metric: str, methods: Sequence[str], groups: Sequence[str]
) -> list[list[str]]:
    """A row for each method, and a column for each value of `summary`'s second index."""
    columns = [_rivals(summary.xs(group, level=1).loc[methods], metric) for group in groups]
    return [
        [METRIC_LABELS[metric], label(method), *cells]
        for method, *cells in zip(methods, *columns, strict=True)
    ]


def _by_subset(results: Results, name: str, title: str, methods: list[str], *metrics: str) -> Table:
    summaries = {metric: results.by_subset[metric].loc[methods] for metric in metrics}
    groups = [*results.subsets, MACRO]
    rows = [row for m in metrics for row in _method_rows(summaries[m], m, methods, groups)]
    header = ["Metric", "Method", *results.subsets, "Macro"]
    return Table(name, title, _P50, header, rows, _numbers(summaries), 2)


def _by_case(results: Results) -> Table:
    methods, patterns = results.compared, PAPER_PATTERNS
    summary = summarise(results.scores, "absrel", ["method", "pattern"]).loc[methods]
    rows = _method_rows(summary.xs(MACRO, level="subset"), "absrel", methods, patterns)
    note = "The main comparison's macro value, for each of the cases that it pools."
    header, numbers = ["Metric", "Method", *patterns], _numbers({"absrel": summary})
    return Table("table_cases", "Main comparison by case", note, header, rows, numbers, 2)


def _yardsticks(results: Results) -> Table:
    digits = {"absrel": 4, "rmse": 3, "imae": 1, "irmse": 1, "delta1": 3}
    scores = results.scores[results.scores["method"].isin(results.compared)]
    estimates = {metric: estimate(scores, metric) for metric in digits}
    cells = {metric: _cells(table, digits[metric]) for metric, table in estimates.items()}
    rows = [[label(m), *(c.get((m,), "n/a") for c in cells.values())] for m in results.compared]
    note = "Macro values, with 95% intervals from resampling scenes. Only δ1 is better when higher."
    header = ["Method", *(METRIC_LABELS[metric] for metric in digits)]
    return Table("table_metrics", "The field's metrics", note, header, rows, _numbers(estimates))


def _ratios(results: Results) -> Table:
    scores = results.scores[results.scores["method"].isin(results.compared)]
    references = [method for method in ("paper", "paper_tuned") if method in results.compared]
    tables = {over: ratios(scores, "absrel", over, ["pattern"]) for over in references}
    cells = {over: _cells(table, 2) for over, table in tables.items()}
    rows = [
        [label(over), label(method), *(cells[over][method, p] for p in PAPER_PATTERNS)]
        for over in references
        for method in results.compared
        if method != over
    ]
    note = (
        "The geometric mean over the entries that both methods solved, then over subsets, with "
        "95% intervals from resampling scenes. Under 1 is better."
    )
    header = ["Over", "Method", *PAPER_PATTERNS]
    numbers = pd.concat(tables, names=["over"]).reset_index()
    return Table("table_ratios", "Paired ratios of AbsRel", note, header, rows, numbers, 2)


def _cells(table: pd.DataFrame, digits: int) -> dict[tuple, str]:
    """The macro rows of `estimate` or `ratios`."""
    return {
        key[:-1]: with_interval(value, low, high, digits)
        for key, value, low, high, *_ in table.itertuples()
        if key[-1] == MACRO
    }


def _sweep(results: Results) -> Table:
    metrics = ("absrel", "mae", "nmed")
    summaries = {
        metric: pd.concat(
            [
                results.by_weights[metric].reset_index().assign(method="paper"),
                results.by_subset[metric]
                .xs(MACRO, level="subset")
                .loc[results.complete[1:]]
                .reset_index(),
            ]
        ).set_index(["method", *SWEPT])
        for metric in metrics
    }
    columns = [_rivals(summary, metric) for metric, summary in summaries.items()]
    rows = [
        [label(method), *("" if pd.isna(w) else f"{w:g}" for w in weights), *cells]
        for (method, *weights), *cells in zip(summaries["mae"].index, *columns, strict=True)
    ]
    header = ["Method", "λ_data", "λ_lap", *(METRIC_LABELS[metric] for metric in metrics)]
    note = "Macro values. The paper's setting is 0.001 for both."
    note += f" Tuned, λ_data is {TUNED_DATA_WEIGHT:f}." * ("paper_tuned" in results.compared)
    return Table("table_d1", "Table D.1. Weight sweep", note, header, rows, _numbers(summaries))


def _by_prior(results: Results) -> list[Table]:
    """F.1 holds the standard benchmarks, and F.2 the Tanks and Temples scenes, if any were run."""
    tables = []
    for part, metric in [(part, metric) for part in (1, 2) for metric in ("absrel", "nmed")]:
        summary = results.by_prior[metric].loc[results.stages]
        summary = summary[summary.index.isin(SCENES, level="subset") == (part == 2)]
        rows = [
            [model, subset, str(group["entries"].iloc[0]), *_rivals(group, metric)]
            for (model, subset), group in summary.groupby(["model", "subset"])
        ]
        title = f"Table F.{part}. {METRIC_LABELS[metric]} across priors"
        header = ["Prior", "Subset", "Entries", *map(label, results.stages)]
        numbers, note = _numbers({metric: summary}), f"Medians. {_READING}"
        tables.append(Table(f"table_f{part}_{metric}", title, note, header, rows, numbers, 2))
    return [table for table in tables if table.rows]


def _linearity(results: Results) -> Table:
    columns = {"lam": "λ", "pearson": "Pearson", "trend_cm": "Trend error (cm)"}
    columns |= {"full_trend_cm": "At all ranges (cm)", "mae": "MAE (m)"}
    summaries = {name: summarise(results.linearity, name, ["coordinate"]) for name in columns}
    macro = pd.DataFrame({name: s["p50"] for name, s in summaries.items()})
    macro["failures"] = summaries["mae"]["failures"]
    rows = [
        [name, *map(_decimals, values, (2, 4, 2, 2, 4, 0), strict=True)]
        for name, *values in macro.xs(MACRO, level="subset").itertuples()
    ]
    note = (
        "Macro values on the held-out pixels of the grid case, for a metric fit in each "
        "coordinate. The paper's trend error leaves out bins of few samples; the one at all ranges "
        "merges them."
    )
    header = ["Coordinate", *columns.values(), "Failed"]
    return Table(
        "table_linearity", "Linearity diagnostics", note, header, rows, _numbers(summaries)
    )


def _support(results: Results) -> Table:
    header = ["Subset", "Images", "Failed", "Coverage (%)", "Largest component (%)", "Holes (%)"]
    header += ["Depth p7 (m)", "p50", "p93"]
    rows = [
        [subset, str(images), str(failures), *(_decimals(value, 2) for value in values)]
        for subset, images, failures, *values in results.support.itertuples()
    ]
    note = (
        "Medians over images: the share with true depth, the share of that in its largest "
        "4-connected piece, and enclosed holes as a share of the filled outline. Depths are pooled."
    )
    numbers = results.support.reset_index()
    return Table("table_g1", "Section G.1. Support and depth range", note, header, rows, numbers)
