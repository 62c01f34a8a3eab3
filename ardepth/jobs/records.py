"""Records which frames are finished, so that a rerun can skip them.

A record is a small file that is written after a frame's outputs. It stays valid while the settings,
the inputs, the outputs and the code are unchanged. In a sequence, a frame's inputs include those of
every frame that it may have drawn on.
"""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ardepth.captures.sources import FILES
from ardepth.jobs.outputs import write_json
from ardepth.jobs.plan import PIECES, RECORDS, Plan, beside_records
from ardepth.runtime.atomic import destination
from ardepth.runtime.provenance import code_fingerprint, fingerprint

CODE = (
    "api sequence default paper response problem numerics captures io clouds "
    "jobs/gathered jobs/outputs jobs/sequence jobs/stages"
)
Facts = dict[str, Any]  # of a finished frame, or the "error" of a sequence's frame that failed


def make_records(plan: Plan, names: Sequence[str], options: dict[str, Any]) -> dict[str, Record]:
    """Makes each frame's record. Offline it depends on all frames; online, on earlier ones."""
    records = {name: Record(plan, name, options) for name in names}
    if plan.sequence:
        drawn_on = fingerprint(plan.sequence)
        for name, record in records.items():
            record.inputs = drawn_on = fingerprint(drawn_on, name, record.inputs)
        for record in records.values() if plan.sequence == "offline" else ():
            record.inputs = drawn_on
    return records


class Record:
    """One frame's record. Make it before the inputs are read, so that a later change is seen."""

    def __init__(self, plan: Plan, name: str, options: dict[str, Any]) -> None:
        sources, output = plan.capture.frames[name], plan.paths[name]["output"]
        self._outputs = list(map(destination, plan.paths[name].values()))
        self.path = beside_records(output, "json")
        settings = (
            vars(sources) | {"model": "callable"} if callable(sources.model) else vars(sources)
        )
        # Only a file's name, size and times count, so its folder may be spelled in any way.
        names = {field: Path(settings[field] or "").name for field in (*FILES, "model")}
        # A trajectory may grow with the frames, so only this frame's pose in it counts.
        files = (dataclasses.replace(sources, pose=None) if plan.capture.poses else sources).files()
        states = [_state(file) for file in (*files, *plan.capture.shared)]
        code = code_fingerprint(*CODE.split(), *[] if sources.prior else ["priors"])
        units = plan.targets.format, plan.targets.output_scale
        # Other frames can change these, where files pair by their order.
        pose = plan.capture.poses.get(name)
        moment = plan.capture.times.get(name), None if pose is None else pose.tolist()
        self.inputs = fingerprint(settings | names, states, moment, units, options, code)

    def load(self) -> Facts | None:
        """The facts that were saved with the frame, or None if it must be redone."""
        try:
            fields = json.loads(self.path.read_bytes())
            intact = "error" in fields["facts"] or all(
                [path.name, *_state(path)[:2]] in fields["outputs"] for path in self._outputs
            )
            return fields["facts"] if intact and fields["inputs"] == self.inputs else None
        except OSError, ValueError, KeyError, TypeError:
            return None

    def save(self, facts: Facts) -> None:
        """Marks the frame as finished."""
        outputs = [[path.name, *_state(path)[:2]] for path in self._outputs]
        write_json(self.path, {"inputs": self.inputs, "outputs": outputs, "facts": facts})


class GatheredRecord:
    """The record of a fused cloud or a video, which is valid while its pieces are unchanged."""

    def __init__(self, plan: Plan, field: str, names: Sequence[str]) -> None:
        self._output = destination(plan.gathered[field])
        self.path = destination(plan.targets.output) / RECORDS / f"{field}.gathered"
        pieces = [(name, _state(plan.paths[name][PIECES[field]])) for name in names]
        self._inputs = fingerprint(pieces, code_fingerprint("viz/animation"))

    def holds(self) -> bool:
        try:
            return json.loads(self.path.read_bytes()) == self._fields()
        except OSError, ValueError:
            return False

    def save(self) -> None:
        write_json(self.path, self._fields())

    def _fields(self) -> dict[str, Any]:
        return {"inputs": self._inputs, "output": [self._output.name, *_state(self._output)[:2]]}


def _state(path: Path) -> list[int]:
    """A file's size and times. The ctime reveals a replacement that kept the mtime."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
