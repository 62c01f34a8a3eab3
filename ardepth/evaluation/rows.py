"""Reads and writes CSV files in which a name stays text.

A spreadsheet does not run "=a" as a formula, and "007" and "NA" are read back unchanged.
"""

import csv
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import Unusable, reading
from ardepth.runtime.provenance import FORMAT_VERSION, file_versions

Row = dict[str, Any]
TEXT_COLUMNS = (
    *("subset", "frame", "scene", "model", "pattern", "method", "coordinate", "metric", "over"),
    *("error", "inputs", "ardepth_version"),
)
_GUARDED = ("=", "+", "-", "@", "\t", "\r", "'")  # these get an apostrophe in front


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise Unusable("was written by a later version of ardepth: upgrade to read it")


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    marks = file_versions()
    rows = [row | {key: row.get(key, value) for key, value in marks.items()} for row in rows]
    columns = [*{column: None for row in rows for column in row if column not in marks}, *marks]
    with (
        atomic_write(path) as temporary,
        temporary.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column, "")) for column in columns] for row in rows)


def read_rows(path: Path) -> pd.DataFrame:
    """A table of rows. Its TEXT_COLUMNS are categories, in the order of their first appearance."""
    with reading(path, "a table of rows"):
        columns = (head := pd.read_csv(path, nrows=1)).columns
        check_format(max(head.get("format_version", ()), default=1))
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
