"""Reads lists of (u, v, depth) or (x, y, z) from CSV files, however they were saved."""

import csv
import itertools
import math
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from ardepth.runtime.files import Unusable, read_text, reading

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
Decimal = Literal["auto", "point", "comma"]
# What a table's header says that it holds. "xyz" could be pixels or a scan.
Titles = Literal["points", "scan", "xyz", "none"]

# For u, v and depth, the names that a column may have, best first.
_NAMES = (("u", "col", "column", "x"), ("v", "row", "y"), ("depth", "z", "d"))
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_GROUPED = {mark: rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+" for mark in ".,"}
_HEAD = 100  # the table must start within this many lines


class _Layout(NamedTuple):
    delimiter: str
    start: int  # lines before the first point
    columns: list[int]  # of u, v and depth
    width: int  # cells in a row, not counting empty ones at its end
    titles: Titles = "none"


def read_points(path: str | Path, decimal: Decimal = "auto") -> np.ndarray:
    """Reads (N, 3) rows of column u, row v and depth, from named columns or three unnamed ones.

    `decimal` is needed only where a number such as 1,234 can be read in two ways.
    """
    return read_table(path, decimal)[0]


def read_table(path: str | Path, decimal: Decimal) -> tuple[np.ndarray, Titles]:
    """Like `read_points`, but also returns what the header says that the rows are."""
    with reading(path, "a table of u, v and depth") as path:
        text = re.sub("[\\xa0\\u202f]", "", read_text(path))  # spreadsheets group digits with these
        lines = text.split("\n")
        layout = _find_layout(lines[:_HEAD])
        rows = _point_rows(lines, layout)
        if not rows:
            raise Unusable("holds no points")
        mark = {"point": ".", "comma": ","}.get(decimal) or _decimal_mark(rows, layout.delimiter)
        return _to_numbers(rows, mark), layout.titles


def _split(lines: list[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = [line.strip().replace("\t", " ") for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _find_layout(lines: list[str]) -> _Layout:
    """Finds the delimiter and the columns, from the first line that is a header or a point."""
    for (number, line), delimiter in itertools.product(enumerate(lines), ";\t|, "):
        cells = [cell.strip() for cell in next(_split([line.lstrip("#%/ ")], delimiter), [])]
        filled = [i for i, cell in enumerate(cells) if cell]
        if len(filled) >= 3 and (columns := _named_columns(cells)):
            titles = _titles(*(cells[i].lower() for i in columns))
            return _Layout(delimiter, number + 1, columns, filled[-1] + 1, titles)
        numeric = all(_NUMBER.fullmatch(cells[i]) for i in filled)
        if len(filled) >= 3 and numeric and not line.lstrip().startswith(("#", "%")):
            above = next((text for text in lines[:number][::-1] if text.strip(";\t|, ")), "#")
            names = [cell for cell in next(_split([above], delimiter)) if cell.strip()]
            if len(filled) > 3 or (delimiter != " " and len(names) == 3):
                raise Unusable(f"line {number + 1}: name the columns u, v and depth above it")
            return _Layout(delimiter, number, filled, filled[-1] + 1)
    raise Unusable("no columns u, v and depth were found")


def _named_columns(cells: list[str]) -> list[int] | None:
    """The indices of u, v and depth in a header, or None. A unit may follow, as in "Depth (m)"."""
    unit = r"[\s_]*[(\[]?(px|pixels?|[mc]?m|met(er|re)s)?[)\]]?"
    columns = []
    for names in _NAMES:
        for name in names:
            pattern = re.compile(rf"(pixel[\s_]?)?{name}{unit}", re.IGNORECASE)
            if found := [i for i, cell in enumerate(cells) if pattern.fullmatch(cell)]:
                if len(found) > 1:
                    raise Unusable(f"two columns are named {name}")
                columns += found
                break
    return columns if len(columns) == 3 else None


def _titles(x: str, y: str, z: str) -> Titles:
    if x[0] + y[0] + z[0] != "xyz" or "p" in x:  # as in "x (px)"
        return "points"
    return "scan" if "m" in x else "xyz"


def _point_rows(lines: list[str], layout: _Layout) -> dict[int, list[str]]:
    """Each point's three cells, by line number."""
    rows: dict[int, list[str]] = {}
    reader = _split(lines[layout.start :], layout.delimiter)
    for cells in reader:
        if not "".join(cells).strip() or cells[0].startswith("#"):
            continue
        number = layout.start + reader.line_num
        if len(cells) <= max(layout.columns) or "".join(cells[layout.width :]).strip():
            raise Unusable(
                f"line {number} has {len(cells)} cells, not {layout.width}: {lines[number - 1]:.60}"
            )
        row = [cells[i].strip() for i in layout.columns]
        if rows or any(map(_NUMBER.match, row)):  # a row of units may come first
            rows[number] = row
    return rows


def _decimal_mark(rows: dict[int, list[str]], delimiter: str) -> str:
    """The file's decimal mark. Raises if its marks could just as well separate thousands."""
    columns = list(zip(*rows.values(), strict=True))
    cells = list(itertools.chain(*columns))
    text = "".join(cells)
    marks = [mark for mark in ".," if mark in text]
    for mark in marks:
        decimal = re.compile(rf"(?!{_GROUPED[mark]}$).*\{mark}[^.,]*")
        if any(map(decimal.fullmatch, cells)):
            return mark
    if not marks or (marks == ["."] and delimiter == ","):
        return "."
    # Every mark is now followed by three digits. In a column that also holds 987, 1,234 is probably
    # over a thousand.
    mark = marks[-1]
    beside_hundreds = any(
        mark in "".join(column) and any(re.fullmatch(r"\d{3}", cell) for cell in column)
        for column in columns
    )
    if len(marks) == 1 and not beside_hundreds and (mark == "." or delimiter == ";"):
        return mark
    number, cell = next((n, cell) for n, row in rows.items() for cell in row if mark in cell)
    raise Unusable(
        f"line {number}: {cell} may have a decimal mark or a thousands separator: "
        "pass --decimal point or --decimal comma"
    )


def _to_numbers(rows: dict[int, list[str]], mark: str) -> np.ndarray:
    group = "." if mark == "," else ","
    grouped = re.compile(rf"{_GROUPED[group]}(\{mark}\d*)?")
    values = []
    for number, row in rows.items():
        for cell in row:
            try:
                if group in cell and not grouped.fullmatch(cell):
                    raise ValueError
                values.append(float(cell.replace(group, "").replace(mark, ".")))
            except ValueError:
                if cell.lower() not in _NO_VALUE:
                    raise Unusable(
                        f"line {number}: {cell!r:.40} is not a number with decimal mark {mark!r}"
                    ) from None
                values.append(math.nan)
    return np.reshape(values, (-1, 3))
