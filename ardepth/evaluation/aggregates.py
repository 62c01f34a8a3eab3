"""Per-image rows to the paper's aggregates. Failures are counted beside every score."""

from collections.abc import Sequence

import pandas as pd

PERCENTILES = (7, 21, 36, 50, 64, 79, 93)
MACRO = "(macro)"


def summarise(rows: pd.DataFrame, metric: str, by: Sequence[str] = ("method",)) -> pd.DataFrame:
    """PERCENTILES of `metric` in each subset, and their unweighted mean over subsets as MACRO.

    The index is `by` and then "subset"; the columns are p7 … p93, `entries` and `failures`. The
    percentiles are over the entries that succeeded. MACRO is NaN if a subset has no such entry.
    """
    keys = [rows[key] for key in (*by, "subset")]
    values = rows.reindex(columns=[metric])[metric].groupby(keys, observed=True)
    columns = [f"p{p}" for p in PERCENTILES]
    table = values.quantile([p / 100 for p in PERCENTILES]).unstack().set_axis(columns, axis=1)
    table["entries"] = values.size()
    table["failures"] = (rows["error"] != "").groupby(keys, observed=True).sum()
    groups = table.groupby(list(by), observed=True)
    macro = groups[columns].agg(lambda column: column.mean(skipna=False))
    macro = macro.join(groups[["entries", "failures"]].sum()).assign(subset=MACRO)
    both = pd.concat([table.reset_index(), macro.reset_index()])
    return both.astype(dict.fromkeys([*by, "subset"], object)).set_index([*by, "subset"])


def check_some_succeeded(rows: pd.DataFrame) -> None:
    """Raises, with the first cause, if there is nothing to summarise."""
    if (rows["error"] != "").all():
        raise ValueError(f"all {len(rows)} entries failed, the first with: {rows['error'].iloc[0]}")
