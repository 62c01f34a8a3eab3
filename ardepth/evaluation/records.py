"""Each frame's rows, saved as they come, so that a run resumes from them.

A frame's file has a slot for each study, source of priors and pattern. A slot's key is a
fingerprint of the code that filled it, its settings and its input files. The slot is filled again
when that key changes, or a file that the study opened.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax

from ardepth.evaluation.cases import Case
from ardepth.evaluation.datasets import Entry
from ardepth.evaluation.fingerprints import code_fingerprint, stamp
from ardepth.evaluation.opened import changed_at, noting_opened
from ardepth.evaluation.rows import Row
from ardepth.evaluation.scoring import Study
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.provenance import fingerprint

UNREAD = "(frame not read)"  # stands for the models of a frame that could not be loaded
_OWN = ""  # the source of the priors that a frame's own files hold
# By the study's fingerprint. A network opens its weights once, and all later rows depend on them.
_OPENED: dict[str, dict[str, int | None]] = defaultdict(dict)


def record_path(out: Path, entry: Entry) -> Path:
    return out / "rows" / f"{fingerprint(entry.name)}.json"


def update(out: Path, entry: Entry, studies: Sequence[Study], seed: int) -> bool:
    """Measures the rows that the frame's record lacks. Returns True if it lacked none."""
    record, pending = _read(out, entry), []
    inputs = code_fingerprint(entry.read, seed, jax.default_backend())
    sources = {s.model: (s.identity, [*map(stamp, s.files(entry.name))]) for s in entry.sources}
    stamps = [*map(stamp, entry.files)]
    for slot, study, source, pattern in _slots(entry, studies):
        files = [*map(stamp, study.files(entry.name))]
        key = fingerprint(inputs, stamps, sources.get(source), study.settings, files)
        old = record.get(slot, {})
        opened = old.get("opened", {})
        if old.get("key") != key or any(changed_at(name) != opened[name] for name in opened):
            record[slot] = {"key": key, "rows": []}
            pending.append((record[slot], study, source, pattern))
    if not pending:
        return True

    needed = {source for _, _, source, _ in pending}
    try:
        frame = entry._replace(sources=tuple(s for s in entry.sources if s.model in needed)).load()
        own = [model for model in frame.priors if model not in sources]
        if not (own or sources):
            raise ValueError(f"{frame.name} has no prior")
    except ValueError as error:
        for saved, study, source, pattern in pending:
            labels = {"model": source or UNREAD, "pattern": pattern, **study.labels}
            saved.update(key="", rows=[labels | {"error": str(error)}])  # so it is tried again
    else:
        for source, pattern in dict.fromkeys(job[2:] for job in pending):
            for model in [source] if source else own:
                case = Case(frame, model, pattern, seed)
                for saved, study, *_ in (job for job in pending if job[2:] == (source, pattern)):
                    row, lasting = _try(study, case)
                    saved["opened"] = _OPENED[study.settings].copy()
                    saved["rows"].append({**case.labels, **study.labels, **row})
                    saved["key"] = saved["key"] if lasting else ""
    with atomic_write(record_path(out, entry)) as temporary:
        temporary.write_text(json.dumps({"frame": entry.name, "slots": record}))
    return False


def saved_rows(out: Path, entry: Entry, studies: Sequence[Study]) -> Iterator[Row]:
    record, (subset, _, frame) = _read(out, entry), entry.name.partition("/")
    for slot, *_ in _slots(entry, studies):
        if slot not in record:
            raise ValueError(
                f"{entry.name}: its rows are not in {out}. The processes of a run must share that "
                "folder and their settings"
            )
        place = {"subset": subset, "frame": frame, "scene": entry.scene or frame}
        yield from (place | row for row in record[slot]["rows"])


def _slots(entry: Entry, studies: Sequence[Study]) -> Iterator[tuple[str, Study, str, str]]:
    for study in studies:
        for source in [_OWN] * entry.has_priors + [source.model for source in entry.sources]:
            for pattern in study.patterns or entry.patterns:
                yield (
                    fingerprint(study.table, study.labels, source, pattern),
                    study,
                    source,
                    pattern,
                )


def _try(study: Study, case: Case) -> tuple[Row, bool]:
    """The row, and whether to reuse it. A crash, such as running out of memory, is tried again."""
    row: Row = {"error": ""}
    # A folder of predictions has files for each frame, and the slot's key covers those.
    opened = {} if study.files(case.frame.name) else _OPENED[study.settings]
    try:
        case.check()
        row["inputs"] = case.checksum
        with noting_opened(opened):
            return row | study.measure(case), True
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        refused = isinstance(error, ValueError)
        cause = " ".join(str(error).replace("\0", "").split())
        named = ": ".join(filter(None, (type(error).__name__, cause)))
        return row | {"error": (cause if refused and cause else named)[:1000]}, refused


def _read(out: Path, entry: Entry) -> dict[str, Any]:
    try:
        return json.loads(record_path(out, entry).read_bytes())["slots"]
    except FileNotFoundError, ValueError, KeyError:  # a damaged record is measured again
        return {}
