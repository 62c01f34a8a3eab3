"""Summarises the rows of scores as the paper does, and counts failures beside every score."""

from collections.abc import Sequence

import pandas as pd

PERCENTILES = (7, 21, 36, 50, 64, 79, 93)
MACRO = "(macro)"
ENTRY = ["subset", "frame", "model", "pattern"]  # the columns that name a case
NOT_RUN = "not run"


def summarise(rows: pd.DataFrame, metric: str, by: Sequence[str] = ("method",)) -> pd.DataFrame:
    """PERCENTILES of `metric` in each subset, and their unweighted mean over subsets as MACRO.

    The index is `by` and then "subset"; the columns are p7 … p93, `entries` and `failures`. The
    percentiles are over the entries that succeeded. MACRO is NaN if a subset has no such entry,
    and leaves out the subsets to which the metric does not apply.
    """
    keys = [rows[key] for key in (*by, "subset")]
    values = rows.reindex(columns=[metric])[metric].groupby(keys, observed=True)
    columns = [f"p{p}" for p in PERCENTILES]
    table = values.quantile([p / 100 for p in PERCENTILES]).unstack().set_axis(columns, axis=1)
    table["entries"] = values.size()
    table["failures"] = (rows["error"] != "").groupby(keys, observed=True).sum()
    groups = table.groupby(list(by), observed=True)
    counted = table[~table.index.isin(inapplicable(rows, metric), level="subset")]
    macro = counted.groupby(list(by), observed=True)[columns].agg(lambda c: c.mean(skipna=False))
    macro = macro.join(groups[["entries", "failures"]].sum(), how="right").assign(subset=MACRO)
    both = pd.concat([table.reset_index(), macro.reset_index()])
    return both.astype(dict.fromkeys([*by, "subset"], object)).set_index([*by, "subset"])


def inapplicable(rows: pd.DataFrame, metric: str) -> set[str]:
    """The subsets to which `metric` does not apply, as MAE does not to depth without a unit."""
    valued = rows.reindex(columns=[metric])[metric].notna()
    return set(rows["subset"][rows["error"] == ""]) - set(rows["subset"][valued])


def padded(rows: pd.DataFrame) -> pd.DataFrame:
    """`rows`, plus a failed row wherever a method was not run on a case that another one was."""
    keys = [*ENTRY, "method"]
    rows = rows.astype(dict.fromkeys([*keys, "error"], object))
    full = rows[ENTRY].drop_duplicates().merge(rows[["method"]].drop_duplicates(), "cross")
    rows = full.merge(rows, "left", keys).fillna({"error": NOT_RUN})
    return rows.astype({key: pd.CategoricalDtype(rows[key].unique()) for key in keys})


def check_some_succeeded(rows: pd.DataFrame) -> None:
    """Raises, with the first cause, if there is nothing to summarise."""
    if (rows["error"] != "").all():
        raise ValueError(f"all {len(rows)} entries failed, the first with: {rows['error'].iloc[0]}")
