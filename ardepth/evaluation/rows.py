"""CSV files in which a name stays text: no spreadsheet runs it, and "007" or "NA" reads back."""

import csv
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import reading

Row = dict[str, Any]
TEXT_COLUMNS = ("subset", "frame", "model", "pattern", "method", "coordinate", "error")
_GUARDED = ("=", "+", "-", "@", "\t", "\r", "'")  # these get an apostrophe in front


def write_rows(path: Path, rows: Callable[[], Iterable[Row]]) -> None:
    """Goes through `rows()` twice, first for the columns, so that no table is held in memory."""
    columns = {column: None for row in rows() for column in row}
    with (
        atomic_write(path) as temporary,
        temporary.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column, "")) for column in columns] for row in rows())


def read_rows(path: Path) -> pd.DataFrame:
    """A table of rows. Its TEXT_COLUMNS are categories, in the order of their first appearance."""
    with reading(path, "a table of rows"):
        columns = pd.read_csv(path, nrows=0).columns
        text = [column for column in columns if column in TEXT_COLUMNS]
        table = pd.read_csv(
            path,
            dtype={column: str if column in text else float for column in columns},
            keep_default_na=False,
            na_values={column: [""] for column in columns if column not in text},
        )
    for column in text:
        codes, names = pd.factorize(table[column])
        table[column] = pd.Categorical.from_codes(codes, names.str.removeprefix("'"))
    return table


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.7g}"
    return f"'{value}" if isinstance(value, str) and value.startswith(_GUARDED) else value
