"""Which frames of a folder are finished, so that a rerun can skip them.

A record, one small file a frame, is written after the frame's outputs. It holds while the code, the
settings, the inputs and the outputs are as they were then.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from ardepth.io.plan import Job, Plan
from ardepth.io.results import write_json
from ardepth.io.sources import FILES
from ardepth.runtime.atomic import destination
from ardepth.runtime.provenance import fingerprint, versions

FOLDER = ".ardepth"


class Record:
    """One frame's record. Make it before the inputs are read, so that a later change is seen."""

    def __init__(self, plan: Plan, job: Job, options: dict[str, Any]) -> None:
        self._outputs = list(map(destination, job.targets.paths().values()))
        output = Path(job.targets.output)
        self.path = destination(output.parent) / FOLDER / f"{output.name}.json"
        settings = dataclasses.asdict(job.sources)
        for field in FILES:  # a file is known by its state, however its folder is spelled
            settings[field] = settings[field] and Path(settings[field]).name
        states = [_state(file) for file in (*job.sources.files(), *plan.shared)]
        parts = settings, states, job.targets.format, job.targets.output_scale, options
        self._inputs = fingerprint(parts, versions())

    def load(self) -> dict[str, Any] | None:
        """What was saved with the frame, if it is still finished."""
        try:
            fields = json.loads(self.path.read_bytes())
            current = fields["inputs"] == self._inputs and all(
                _state(path)[:2] in fields["outputs"] for path in self._outputs
            )
            return fields["facts"] if current else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, facts: dict[str, Any]) -> None:
        """Marks the frame as finished."""
        outputs = [_state(path)[:2] for path in self._outputs]
        write_json(self.path, {"inputs": self._inputs, "outputs": outputs, "facts": facts})


def _state(path: Path) -> list[int]:
    """Size and times. The change time also tells of a swap that kept the modification time."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
