"""The one loop over frames and cases. It saves rows as they come, and resumes from them.

A frame's rows lie in one file, each study's under a fingerprint of all that they depend on: the
code, the libraries' versions, the settings, and the size and time of every input file.
"""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ardepth.evaluation.cases import Case, cases
from ardepth.evaluation.datasets import MARKER, Entry
from ardepth.evaluation.fingerprints import code_fingerprint, stamp
from ardepth.evaluation.patterns import PAPER_PATTERNS, check_pattern
from ardepth.evaluation.rows import Row, write_rows
from ardepth.runtime import cluster
from ardepth.runtime.atomic import atomic_write, remove_leftovers
from ardepth.runtime.provenance import fingerprint, versions

UNREAD = "(frame not read)"  # stands for the models of a frame that could not be loaded
T = TypeVar("T")


class Study(NamedTuple):
    """One row for each case, in `<table>.csv`. If `measure` raises, the row holds the error."""

    table: str
    labels: Mapping[str, str | float]  # tell it from the table's other studies
    measure: Callable[[Case], Row]
    settings: str = ""
    files: Callable[[str], list[Path]] = lambda frame_name: []
    patterns: tuple[str, ...] = ()  # only these of the protocol's


@dataclasses.dataclass(frozen=True)
class Protocol:
    """Which cases a frame gives."""

    patterns: tuple[str, ...] = PAPER_PATTERNS
    seed: int = 0

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            check_pattern(pattern)


def run(
    entries: Sequence[Entry], studies: Sequence[Study], out: Path, protocol: Protocol | None = None
) -> bool:
    """Measures what `out` does not hold yet, then writes each table's CSV, and `run.json`.

    The processes of a cluster share the frames. It returns True in the one that wrote the tables.
    """
    protocol = protocol or Protocol()
    studies = [s._replace(settings=code_fingerprint(s.measure, s.settings)) for s in studies]
    claim(out)
    mine = cluster.share(entries)
    remove_leftovers(_record_path(out, entry) for entry in mine)
    reused = cluster.total(sum(_update(e, studies, out, protocol) for e in track(mine, "Scoring")))
    if jax.process_index():
        return False

    for table in dict.fromkeys(study.table for study in studies):
        chosen = [study for study in studies if study.table == table]
        write_rows(out / f"{table}.csv", partial(_saved_rows, entries, chosen, out))
    notes: dict[str, dict[str, None]] = {}
    for entry in entries:
        notes.setdefault(entry.subset, {})[entry.note] = None
    summary = {
        "frames": len(entries),
        "frames_reused": reused,
        "subsets": {subset: " / ".join(filter(None, group)) for subset, group in notes.items()},
        **dataclasses.asdict(protocol),
        "studies": [{"table": s.table, **s.labels, "settings": s.settings} for s in studies],
        "versions": versions(),
    }
    _write_json(out / "run.json", summary, indent=1)
    return True


def claim(folder: Path) -> None:
    """Makes an output folder, and marks it so that its files are never taken for frames."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()


def track(items: Sequence[T], description: str) -> Iterable[T]:
    """Shows progress: a bar on a terminal, and otherwise a line for every 5%."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        for done, item in enumerate(progress.track(items, description=description), 1):
            yield item
            if not console.is_terminal and done % -(-len(items) // 20) == 0:
                console.print(f"{description}: {done}/{len(items)} frames")


def _update(entry: Entry, studies: Sequence[Study], out: Path, protocol: Protocol) -> bool:
    """Adds the rows that the frame's record lacks. True if there were none."""
    saved, inputs = _read_record(out, entry), _inputs(entry, protocol)
    rows = saved["rows"] if saved.get("inputs") == inputs else {}
    pending = {key: study for key, study in _keys(entry, studies).items() if key not in rows}
    if not pending:
        return True
    rows |= {key: [] for key in pending}
    try:
        frame_cases = cases(entry.load(), protocol.patterns, protocol.seed)
    except ValueError as error:
        inputs = ""  # the cause may pass, so the next run tries again
        for key, study in pending.items():
            for pattern in study.patterns or protocol.patterns:
                labels = {"model": UNREAD, "pattern": pattern, **study.labels}
                rows[key].append(labels | {"error": str(error)})
    else:
        for case in frame_cases:
            for key, study in pending.items():
                if case.pattern in (study.patterns or protocol.patterns):
                    rows[key].append({**case.labels, **study.labels, **_try(study, case)})
    record = {"frame": entry.name, "inputs": inputs, "versions": versions(), "rows": rows}
    _write_json(_record_path(out, entry), record)
    return False


def _saved_rows(entries: Sequence[Entry], studies: Sequence[Study], out: Path) -> Iterable[Row]:
    for entry in entries:
        rows, (subset, _, frame) = (
            _read_record(out, entry).get("rows", {}),
            entry.name.partition("/"),
        )
        for key in _keys(entry, studies):
            if key not in rows:
                raise ValueError(
                    f"{entry.name}: its rows are not in {out}. Its files changed during the run, "
                    "or the processes do not share that folder and their settings; run again"
                )
            yield from ({"subset": subset, "frame": frame} | row for row in rows[key])


def _try(study: Study, case: Case) -> Row:
    try:
        case.check()
        return {"error": "", **study.measure(case)}
    except ValueError as error:
        return {"error": str(error) or type(error).__name__}


def _inputs(entry: Entry, protocol: Protocol) -> str:
    return fingerprint(versions(), protocol, entry.note, [*map(stamp, entry.files)])


def _keys(entry: Entry, studies: Sequence[Study]) -> dict[str, Study]:
    return {
        fingerprint(
            s.table, s.labels, s.settings, s.patterns, [*map(stamp, s.files(entry.name))]
        ): s
        for s in studies
    }


def _record_path(out: Path, entry: Entry) -> Path:
    return out / "rows" / f"{fingerprint(entry.name)}.json"


def _read_record(out: Path, entry: Entry) -> dict[str, Any]:
    try:
        return json.loads(_record_path(out, entry).read_bytes())
    except (FileNotFoundError, ValueError):  # a damaged record is measured again
        return {}


def _write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(value, indent=indent))
