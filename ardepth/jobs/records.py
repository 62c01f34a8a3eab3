"""Which frames of a folder are finished, so that a rerun can skip them.

A record, one small file a frame, is written after the frame's outputs. It holds while the settings,
the inputs, the outputs and the code that leads from one to the other are as they were then.
"""

import json
from pathlib import Path
from typing import Any

from ardepth.captures.sources import FILES
from ardepth.jobs.outputs import write_json
from ardepth.jobs.plan import Plan
from ardepth.runtime.atomic import destination
from ardepth.runtime.provenance import code_fingerprint, fingerprint

FOLDER = ".ardepth"
CODE = "api default paper response problem numerics captures io jobs/outputs"


class Record:
    """One frame's record. Make it before the inputs are read, so that a later change is seen."""

    def __init__(self, plan: Plan, name: str, options: dict[str, Any]) -> None:
        sources, output = plan.capture.frames[name], plan.paths[name]["output"]
        self._outputs = list(map(destination, plan.paths[name].values()))
        self.path = destination(output.parent) / FOLDER / f"{output.name}.json"
        settings = (
            vars(sources) | {"model": "callable"} if callable(sources.model) else vars(sources)
        )
        # A file is known by its state, however its folder is spelled.
        names = {field: Path(settings[field] or "").name for field in (*FILES, "model")}
        states = [_state(file) for file in (*sources.files(), *plan.capture.shared)]
        code = code_fingerprint(*CODE.split(), *[] if sources.prior else ["priors"])
        units = plan.targets.format, plan.targets.output_scale
        # Other frames can change these, where files pair by their order.
        pose = plan.capture.poses.get(name)
        moment = plan.capture.times.get(name), None if pose is None else pose.tolist()
        self._inputs = fingerprint(settings | names, states, moment, units, options, code)

    def load(self) -> dict[str, Any] | None:
        """What was saved with the frame, if it is still finished."""
        try:
            fields = json.loads(self.path.read_bytes())
            current = fields["inputs"] == self._inputs and all(
                [path.name, *_state(path)[:2]] in fields["outputs"] for path in self._outputs
            )
            return fields["facts"] if current else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, facts: dict[str, Any]) -> None:
        """Marks the frame as finished."""
        outputs = [[path.name, *_state(path)[:2]] for path in self._outputs]
        write_json(self.path, {"inputs": self._inputs, "outputs": outputs, "facts": facts})


def _state(path: Path) -> list[int]:
    """Size and times. The change time also tells of a swap that kept the modification time."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
