"""The folder of results. A run adds its rows to the tables that are there, and loses none."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ardepth.evaluation.aggregates import ENTRY, padded, summarise
from ardepth.evaluation.datasets import MARKER, Entry
from ardepth.evaluation.intervals import estimate, ratios
from ardepth.evaluation.patterns import BENCHMARKS
from ardepth.evaluation.records import UNREAD
from ardepth.evaluation.rows import Row, check_format, read_rows, write_rows
from ardepth.evaluation.scoring import METRICS, Study
from ardepth.runtime.atomic import atomic_write, check_outputs, destination
from ardepth.runtime.files import reading
from ardepth.runtime.provenance import file_versions, versions


def claim(out: Path, entries: Sequence[Entry]) -> None:
    """Makes an output folder, and marks it so that its files are never taken for frames."""
    place = destination(out)
    for file in (file for entry in entries for file in entry.files[:1]):
        if file.is_relative_to(place) or file.resolve().is_relative_to(place):
            raise ValueError(f"{out} holds the data: give the results a folder of their own")
    # A file that is there may be a link to the data. Saved priors and models are never written.
    present = (file for level in ("*", "*/*", "inputs/*/*/*") for file in place.glob(level))
    written = {destination(f) for f in present if f.suffix not in (".npy", ".onnx")}
    check_outputs(written, (file for entry in entries for file in entry.files))
    place.mkdir(parents=True, exist_ok=True)
    (place / MARKER).touch()


def read_run(out: Path) -> dict[str, Any]:
    with reading(out / "run.json", "a run's summary") as path:
        run = json.loads(path.read_bytes())
        check_format(run.get("format_version", 1))
    return run


def add_run(
    out: Path,
    tables: Mapping[str, list[Row]],
    studies: Sequence[Study],
    entries: Sequence[Entry],
    facts: Mapping[str, Any],
) -> None:
    """Adds rows to each table's CSV file, and the studies and `facts` to `run.json`."""
    earlier = read_run(out) if (out / "run.json").exists() else {}
    known = {_name(study): study for study in earlier.get("studies", ())}
    ours = [{"table": s.table, **s.labels, "settings": s.settings} for s in studies]
    edited = [study for study in ours if known.get(_name(study), study) != study]
    frames = set()
    for table, rows in tables.items():
        labels = [*next(study.labels for study in studies if study.table == table)]
        changed = {tuple(study[k] for k in labels) for study in edited if study["table"] == table}
        reseeded = earlier.get("seed", facts["seed"]) != facts["seed"]
        old = _rows(out / f"{table}.csv", earlier)
        rows, outdated = _merge(old, rows, labels, changed, reseeded)
        if outdated:
            aside = out / f"{table}.outdated.csv"
            write_rows(aside, _rows(aside, earlier) + outdated)
            print(
                f"{len(outdated)} earlier rows came from other code or other inputs than this "
                f"run's, and were moved to {aside}",
                file=sys.stderr,
            )
        write_rows(out / f"{table}.csv", rows)
        frames |= {(row["subset"], row["frame"]) for row in rows}
    notes: dict[str, dict[str, None]] = {}
    for entry in entries:
        notes.setdefault(entry.subset, {})[entry.note] = None
    patterns = [row["pattern"] for rows in tables.values() for row in rows]
    summary = {
        **file_versions(),
        "frames": len(frames),
        **facts,
        "subsets": earlier.get("subsets", {})
        | {subset: " / ".join(filter(None, group)) for subset, group in notes.items()},
        "patterns": [*dict.fromkeys(earlier.get("patterns", []) + patterns)],
        "studies": [*(known | {_name(study): study for study in ours}).values()],
        "versions": versions(),
    }
    with atomic_write(out / "run.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=1))


def write_summaries(out: Path, reference: str | None) -> None:
    """Writes the summaries and the ratios of the rows in `scores.csv`."""
    rows = padded(read_rows(out / "scores.csv"))
    reference = choose_reference(rows, reference)
    tables = {
        "summary": {m: _summary(rows, m, ["method"]) for m in METRICS},
        "ratios": {
            m: ratios(rows, m, reference, ["pattern"]).assign(over=reference) for m in METRICS
        },
    }
    if len(official := rows[rows["pattern"].isin(BENCHMARKS)]):
        by = ["method", "model", "pattern"]
        tables["benchmarks"] = {m: _summary(official, m, by) for m in METRICS}
    for name, parts in tables.items():
        table = pd.concat(parts, names=["metric"]).reset_index()
        write_rows(out / f"{name}.csv", table.to_dict("records"))


def choose_reference(rows: pd.DataFrame, wanted: str | None) -> str:
    """The method whose errors the others' are divided by."""
    methods = list(rows["method"].unique())
    if wanted is not None and wanted not in methods:
        raise ValueError(f"the reference must be one of {tuple(methods)}, not {wanted!r}")
    return wanted or ("default" if "default" in methods else methods[0])


def _summary(rows: pd.DataFrame, metric: str, by: list[str]) -> pd.DataFrame:
    median = estimate(rows, metric, by)[["scenes", "low", "high"]]
    mean = estimate(rows, metric, by, "mean")[["value", "low", "high"]]
    median.columns, mean.columns = (
        ["scenes", "p50_low", "p50_high"],
        ["mean", "mean_low", "mean_high"],
    )
    return summarise(rows, metric, by).join([median, mean])


def _name(study: Mapping[str, Any]) -> str:
    return json.dumps({key: value for key, value in study.items() if key != "settings"})


def _rows(path: Path, run: Mapping[str, Any]) -> list[Row]:
    """A table's rows. Those of format 1 take their version from the run's summary."""
    origin = {"ardepth_version": run.get("versions", {}).get("ardepth", "")}
    return [origin | row for row in read_rows(path).to_dict("records")] if path.exists() else []


def _merge(
    old: list[Row], new: list[Row], labels: list[str], edited: set[tuple], reseeded: bool
) -> tuple[list[Row], list[Row]]:
    """The merged table, and the outdated rows that were taken out of it.

    An old row is outdated if it was not measured again although its code or inputs have changed.
    """

    def key(row: Row, columns: Sequence[str]) -> tuple:
        return tuple(row[column] for column in columns)

    whole, any_model = [*ENTRY, *labels], ["subset", "frame", "pattern", *labels]
    renewed, tried = {key(row, whole): row for row in new}, {key(row, any_model) for row in new}
    inputs = {key(row, ENTRY): row["inputs"] for row in new if row.get("inputs")}
    rows: list[Row] = []
    outdated: list[Row] = []
    for row in old:
        if key(row, whole) in renewed:
            rows.append(renewed.pop(key(row, whole)))
        elif row["model"] == UNREAD and key(row, any_model) in tried:
            continue
        else:
            then = row.get("inputs")
            other_inputs = inputs.get(key(row, ENTRY), then) != then if then else reseeded
            (outdated if other_inputs or key(row, labels) in edited else rows).append(row)
    return [*rows, *renewed.values()], outdated
