"""Intervals for scores, and for paired ratios between methods, from a bootstrap over scenes.

Entries of one scene are not independent, so whole scenes are drawn, within each subset. An interval
is the estimate ± Student's t times the bootstrap's standard error: percentiles of the draws would
be far too narrow for a subset of a few scenes. One scene gives no interval.
"""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ardepth.evaluation.aggregates import ENTRY, MACRO, inapplicable

DRAWS = 1000
LEVEL = 0.95
Statistic = Literal["mean", "median"]


def estimate(
    rows: pd.DataFrame,
    metric: str,
    by: Sequence[str] = ("method",),
    statistic: Statistic = "median",
) -> pd.DataFrame:
    """A statistic of `metric` over the rows that succeeded, with its interval.

    The columns include `value`, `low`, `high` and `scenes`. The index is as in `summarise`.
    """
    rows = rows[~rows["subset"].isin(inapplicable(rows, metric))]
    table = _intervals(rows.assign(value=rows.get(metric, np.nan)), by, statistic, LEVEL)
    # Errors are skewed, and a symmetric interval of a few scenes would reach below 0.
    least, most = table.pop("least"), table.pop("most")
    return table.assign(low=table["low"].clip(lower=least), high=table["high"].clip(upper=most))


def ratios(
    rows: pd.DataFrame,
    metric: str,
    reference: str,
    by: Sequence[str] = (),
    level: float = LEVEL,
) -> pd.DataFrame:
    """Each method's `metric` over the `reference` method's: a geometric mean over shared entries.

    The index is "method", `by` and "subset". The columns are `ratio`, `low`, `high`, `scenes`, the
    `pairs` that both methods solved, and all `entries`.
    """
    rows = rows[~rows["subset"].isin(inapplicable(rows, metric))]
    logs = np.log(rows.reindex(columns=[metric])[metric].clip(lower=1e-9))  # an error can be 0
    rows = rows.assign(value=logs)
    base = rows.loc[rows["method"] == reference, [*ENTRY, "value"]]
    rows = rows.merge(base, "left", ENTRY, suffixes=("", "_base"))
    rows["value"] -= rows["value_base"]
    table = _intervals(rows, ["method", *by], "mean", level)
    table[["value", "low", "high"]] = np.exp(table[["value", "low", "high"]])
    return table.drop(columns=["least", "most"]).rename(columns={"value": "ratio", "used": "pairs"})


def _intervals(
    rows: pd.DataFrame, by: Sequence[str], statistic: Statistic, level: float
) -> pd.DataFrame:
    subsets, values = rows["subset"].to_numpy(object), rows["value"].to_numpy(float)
    scenes, records = _scenes(rows), []
    for key, members in rows.groupby(list(by), observed=True, sort=False).indices.items():
        key = key if isinstance(key, tuple) else (key,)
        parts: dict[str, tuple] = {}
        for subset in dict.fromkeys(subsets[members]):
            own = members[subsets[members] == subset]
            used = own[np.isfinite(values[own])]
            parts[subset] = *_bootstrap(values[used], scenes[used], statistic), used.size, own.size
        columns: list[np.ndarray] = list(np.array(list(parts.values())).T)
        value, variance, freedom, least, most, *counts = columns
        if (single := freedom == 0).any():
            least[single], most[single] = value[single].min(), value[single].max()
        parts[MACRO] = (
            *_macro(value, variance, freedom),
            least.mean(),
            most.mean(),
            *np.sum(counts, axis=1),
        )
        records += [(*key, subset, *part) for subset, part in parts.items()]
    numbers = ["value", "variance", "freedom", "least", "most", "scenes", "used", "entries"]
    table = pd.DataFrame(records, columns=[*by, "subset", *numbers]).set_index([*by, "subset"])
    table = table.astype(float)
    reach = stdtrit(table["freedom"], (1 + level) / 2) * np.sqrt(table["variance"])
    ends = table[["value", "least", "most"]].assign(
        low=table["value"] - reach, high=table["value"] + reach
    )
    return ends.join(table[numbers[5:]].astype(int))


def _scenes(rows: pd.DataFrame) -> np.ndarray:
    """A number for each row's scene. A frame that names none is a scene of its own."""
    names = rows.reindex(columns=["subset", "frame", "scene"]).astype(object)
    named = names["scene"].where(names["scene"] != "")
    scenes = named.groupby([names["subset"], names["frame"]]).transform("first")
    return pd.factorize(scenes.where(scenes.notna(), names["frame"]))[0]


def _bootstrap(values: np.ndarray, scenes: np.ndarray, statistic: Statistic) -> tuple[float, ...]:
    """The statistic, its variance, degrees of freedom and extremes, and the number of scenes."""
    names, scenes = np.unique(scenes, return_inverse=True)
    value = getattr(np, statistic)(values) if values.size else np.nan
    if names.size < 2:
        return value, np.nan, 0, value, value, names.size
    counts = _draws(names.size)
    if statistic == "mean":
        draws = counts @ np.bincount(scenes, values) / (counts @ np.bincount(scenes))
    else:
        order = np.argsort(values)
        below = counts[:, scenes[order]].cumsum(1)
        half = below[:, -1:] / 2
        draws = (values[order][(below < half).sum(1)] + values[order][(below <= half).sum(1)]) / 2
    return (
        value,
        draws.var(),
        names.size - 1,
        min(draws.min(), value),
        max(draws.max(), value),
        names.size,
    )


@cache
def _draws(scenes: int) -> np.ndarray:
    """How often each scene is drawn. Drawing one fewer than there are unbiases the variance."""
    return np.random.default_rng(0).multinomial(scenes - 1, np.full(scenes, 1 / scenes), DRAWS)


def _macro(
    values: np.ndarray, variances: np.ndarray, freedom: np.ndarray
) -> tuple[float, float, float]:
    """The mean over independent subsets, with Welch and Satterthwaite's degrees of freedom.

    A subset of one scene has no variance of its own. The variance among all such subsets stands
    in for it, and is 0 if there is only one.
    """
    single = values[freedom == 0]
    variances, freedom = variances[freedom > 0], freedom[freedom > 0]
    if single.size > 1:
        variances = np.append(variances, single.size * single.var(ddof=1))
        freedom = np.append(freedom, single.size - 1)
    if not variances.size:
        return values.mean(), np.nan, 0
    total = variances.sum()
    pooled = total**2 / np.sum(variances**2 / freedom) if total > 1e-30 else freedom.sum()
    return values.mean(), total / values.size**2, pooled
