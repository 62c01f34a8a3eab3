"""Writes a table as Markdown, LaTeX and CSV, and escapes users' names in each."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

from ardepth.evaluation.rows import write_rows
from ardepth.runtime.atomic import atomic_write

_SENTENCE = 45  # characters
_NARROW = 8  # columns
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, these two would belong to the line break before it
    "*": "{*}",
    "λ": r"$\lambda$",
    "δ": r"$\delta$",
    "°": r"$^\circ$",
    "−": "$-$",
    "×": r"$\times$",
}


class Best(str):
    """A cell that is set in bold."""


class Table(NamedTuple):
    """Cells for reading, and `numbers` in full for the CSV file."""

    name: str
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    numbers: pd.DataFrame
    labels: int = 1  # how many columns on the left hold words


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))


def latex_text(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(_LATEX))


def as_markdown(table: Table) -> str:
    grid = _grid(table, markdown_text, "**{}**", "pipe")
    return f"**{markdown_text(table.title)}.** {markdown_text(table.note)}\n\n{grid}\n"


def as_latex(table: Table) -> str:
    """A float that needs the booktabs package."""
    _, head, middle, rest = _grid(table, latex_text, r"\textbf{{{}}}", "latex_raw").split(
        "\\hline\n"
    )
    if len(table.header) > _NARROW:  # a heading then takes two lines
        halves = (latex_text(text).replace(" ", r"\\{}", 1) for text in table.header)
        head = " & ".join(f"\\shortstack[r]{{{text}}}" for text in halves) + " \\\\\n"
    size = "scriptsize" if len(table.header) > _NARROW or len(table.rows) > 50 else "footnotesize"
    # LaTeX numbers the float itself, so the paper's own number goes.
    title = re.sub(r"^(Table|Section) [\w.]+\. ", "", table.title)
    # Columns of sentences share the line by their lengths, and wrap.
    lengths = np.array(
        [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    )
    shares = np.minimum(lengths, 2 * _SENTENCE) / np.minimum(lengths + 3, 2 * _SENTENCE + 3).sum()
    columns = [
        f"p{{{0.9 * share:.2f}\\linewidth}}" if length > _SENTENCE else "lr"[i >= table.labels]
        for i, (length, share) in enumerate(zip(lengths, shares, strict=True))
    ]
    return (
        f"\\begin{{table*}}\n\\centering\\{size}\\setlength{{\\tabcolsep}}{{3pt}}\n"
        f"\\caption{{{latex_text(f'{title}. {table.note}')}}}\n"
        f"\\label{{tab:{table.name.removeprefix('table_').replace('_', '-')}}}\\smallskip\n"
        f"\\begin{{tabular}}{{{''.join(columns)}}}\n"
        f"\\toprule\n{head}\\midrule\n{middle}\\bottomrule\n{rest}\n\\end{{table*}}\n"
    )


def write_table(table: Table, folder: Path) -> None:
    write_rows(folder / f"{table.name}.csv", table.numbers.to_dict("records"))
    write_text(folder / f"{table.name}.md", as_markdown(table))
    write_text(folder / f"{table.name}.tex", as_latex(table))


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _grid(table: Table, escape: Callable[[str], str], bold: str, style: str) -> str:
    cells = [
        [bold.format(escape(cell)) if isinstance(cell, Best) else escape(cell) for cell in row]
        for row in table.rows
    ]
    align = ["left" if i < table.labels else "right" for i in range(len(table.header))]
    return tabulate(
        cells, [*map(escape, table.header)], style, disable_numparse=True, colalign=align
    )
