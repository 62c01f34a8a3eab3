"""The one loop over frames and cases."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import jax
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ardepth.evaluation.datasets import MARKER, Entry
from ardepth.evaluation.fingerprints import code_fingerprint
from ardepth.evaluation.patterns import PAPER_PATTERNS, check_pattern
from ardepth.evaluation.records import record_path, saved_rows, update
from ardepth.evaluation.rows import file_versions, write_rows
from ardepth.evaluation.scoring import Study
from ardepth.runtime import cluster
from ardepth.runtime.atomic import atomic_write, remove_leftovers
from ardepth.runtime.provenance import versions

T = TypeVar("T")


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
    studies = [s._replace(settings=code_fingerprint(s.measure)) for s in studies]
    claim(out)
    mine = cluster.share(entries)
    remove_leftovers(record_path(out, entry) for entry in mine)
    patterns, seed = protocol.patterns, protocol.seed
    reused = cluster.total(
        sum(update(out, e, studies, patterns, seed) for e in track(mine, "Scoring"))
    )
    if jax.process_index():
        return False

    for table in dict.fromkeys(study.table for study in studies):
        chosen = [study for study in studies if study.table == table]
        rows = [row for entry in entries for row in saved_rows(out, entry, chosen, patterns)]
        write_rows(out / f"{table}.csv", rows)
    notes: dict[str, dict[str, None]] = {}
    for entry in entries:
        notes.setdefault(entry.subset, {})[entry.note] = None
    summary = {
        **file_versions(),
        "frames": len(entries),
        "frames_reused": reused,
        "subsets": {subset: " / ".join(filter(None, group)) for subset, group in notes.items()},
        **dataclasses.asdict(protocol),
        "studies": [{"table": s.table, **s.labels, "settings": s.settings} for s in studies],
        "versions": versions(),
    }
    with atomic_write(out / "run.json") as temporary:
        temporary.write_text(json.dumps(summary, indent=1))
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
