"""Plots of scores: Figures 4, 6, 7 and 8, and section E."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from ardepth.evaluation.aggregates import ENTRY, MACRO, PERCENTILES
from paper_repro.results import FIXED, METRIC_LABELS, Results, label

WIDTH = 7.2  # inches: a page's text width
# Okabe and Ito's colours. Each method also has a marker, so that a grey print still reads.
_STYLES = {
    "gmetric": ("#999999", "<"),
    "glog": ("#666666", "v"),
    "gdisp": ("#333333", ">"),
    "fixed_disparity": ("#CC79A7", "P"),
    "response": ("#56B4E9", "s"),
    "knn": ("#E69F00", "^"),
    "lwlr": ("#CC79A7", "v"),
    "founref": ("#666666", "<"),
    "paper_tuned": ("#332288", "h"),
    "poisson": ("#009E73", "s"),
    "paper": ("#0072B2", "o"),
    "default": ("#D55E00", "D"),
}
_SPARE = [("#000000", "X"), ("#762A83", "*"), ("#8C510A", "p"), ("#117733", "d"), ("#882255", "P")]
_TICK_STEPS = {1000: (1,), 100: (1, 3), 6: (1, 2, 5), 0: (1, 1.5, 2, 3, 4, 6)}  # by an axis' range


def main_comparison(results: Results) -> Figure:
    figure = _figure(2.0 + 0.22 * len(results.subsets), results.compared)
    macro, *panels = figure.subplots(1, 3)
    absrel, nmed = tables = [results.p50(m)[results.compared] for m in ("absrel", "nmed")]
    for method, style in _styles(results.compared).items():
        macro.plot(absrel.loc[MACRO, method], nmed.loc[MACRO, method], **style | {"markersize": 6})
    macro.set(xlabel="macro AbsRel", ylabel="macro NMed (°)")
    _logarithmic(macro, macro.xaxis)
    macro.margins(0.15)
    for ax, table, metric in zip(panels, tables, ("absrel", "nmed"), strict=True):
        _dots(ax, table.drop(MACRO), metric)
    panels[1].set_yticklabels([])
    return figure


def percentiles(results: Results) -> Figure:
    groups = [*results.subsets, MACRO]
    columns = min(len(groups), 5)
    blocks = -(-len(groups) // columns)
    figure = _figure(0.4 + 3.2 * blocks, results.compared)
    axes = figure.subplots(2 * blocks, columns, squeeze=False)
    for i in range(blocks * columns):
        pair = axes[2 * (i // columns) :, i % columns][:2]
        for ax, metric in zip(pair, ("absrel", "nmed"), strict=True):
            if i >= len(groups):
                ax.remove()
                continue
            for method, style in _styles(results.compared).items():
                values = results.by_subset[metric].loc[(method, groups[i])]
                line = style | {"linestyle": "-", "linewidth": 1, "markersize": 2.5}
                ax.plot(PERCENTILES, values.iloc[: len(PERCENTILES)], **line)
            ax.set(xticks=PERCENTILES[::3], ylabel="" if i % columns else METRIC_LABELS[metric])
            if metric == "absrel":
                _logarithmic(ax, ax.yaxis)
                ax.set_title("Macro" if groups[i] == MACRO else groups[i])
            else:
                ax.set_xlabel("percentile")
    return figure


def stages(results: Results, metric: str) -> Figure:
    """Every stage's median by subset, and each entry before and after completion."""
    figure = _figure(2.9 + 0.12 * len(results.subsets), results.stages)
    by_subset, paired = figure.subplots(1, 2)
    table = results.p50(metric).drop(MACRO)
    _dots(by_subset, table[results.stages], metric)
    entries = results.scores.set_index([*ENTRY, "method"])[metric].unstack()
    for method, style in _styles(results.complete).items():
        faint = {"markersize": 1.8, "alpha": 0.35, "markeredgewidth": 0, "rasterized": True}
        paired.plot(entries["response"], entries[method], **style | faint)
        bold = {"markersize": 6, "markeredgecolor": "white", "zorder": 3}
        paired.plot(table["response"], table[method], **style | bold)
    name = METRIC_LABELS[metric]
    paired.set(xlabel=f"{name}, response only", ylabel=f"{name}, complete")
    paired.set_title("Entries (small) and subset medians (large)")
    shown = entries[["response", *results.complete]]
    ends = shown.min(axis=None), shown.max(axis=None)
    paired.plot(ends, ends, color="black", linewidth=0.7, linestyle="--")
    _logarithmic(paired, paired.xaxis)
    _logarithmic(paired, paired.yaxis)
    return figure


def across_priors(results: Results) -> Figure:
    methods = [*FIXED, "response", *results.complete]
    tables = {metric: results.p50_by_prior(metric)[methods] for metric in ("absrel", "nmed")}
    figure = _figure(1.2 + 0.33 * len(tables["absrel"]), methods)
    for ax, (metric, table) in zip(figure.subplots(1, 2, sharey=True), tables.items(), strict=True):
        _dots(ax, table.set_axis([" · ".join(key) for key in table.index]), metric)
    return figure


def _styles(methods: Sequence[str]) -> dict[str, dict[str, Any]]:
    styles, spare = {}, itertools.cycle(_SPARE)
    for method in methods:
        colour, marker = _STYLES.get(method) or next(spare)
        styles[method] = {"color": colour, "marker": marker, "linestyle": "", "markersize": 4}
    return styles


def _figure(height: float, methods: Sequence[str]) -> Figure:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    handles = [Line2D([], [], **style) for style in _styles(methods).values()]
    names = [label(method) for method in methods]
    figure.legend(
        handles,
        names,
        loc="outside upper center",
        ncols=len(names) if len(names) <= 6 else min(-(-len(names) // 2), 5),
        frameon=False,
    )
    return figure


def _dots(ax: Axes, table: pd.DataFrame, metric: str) -> None:
    """A band for each row, in which each column's method has its own height, so that none hides."""
    rows, offsets = np.arange(len(table)), np.linspace(-0.3, 0.3, table.shape[1])
    for offset, (method, style) in zip(offsets, _styles(list(table)).items(), strict=True):
        ax.plot(table[method], rows + offset, **style)
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
    ax.set_yticks(rows, list(table.index))
    ax.tick_params(axis="y", length=0)
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel=f"median {METRIC_LABELS[metric]}")
    if metric == "absrel":
        _logarithmic(ax, ax.xaxis)


def _logarithmic(ax: Axes, axis: Axis) -> None:
    """With plain numbers at round values. An axis with a narrow range stays linear."""
    low, high = float(axis.get_minpos()), axis.get_data_interval()[1]
    if not 0 < 2.5 * low < high < np.inf:
        return
    ax.set(**{"xscale" if axis is ax.xaxis else "yscale": "log"})
    steps = next(steps for ratio, steps in _TICK_STEPS.items() if high / low > ratio)
    axis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
    axis.set_major_formatter("{x:g}")
