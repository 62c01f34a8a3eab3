"""Reads and writes a run's frames on threads, a few frames ahead of the solver and behind it."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from ardepth.api import uncertainty
from ardepth.captures.capture import Reader
from ardepth.jobs.outputs import Outputs, Solved
from ardepth.jobs.plan import Plan
from ardepth.jobs.records import Record
from ardepth.jobs.targets import TRAINERS
from ardepth.problem.status import Status
from ardepth.problem.view import View
from ardepth.runtime.atomic import WriteError
from ardepth.runtime.files import FRAME_ERRORS, FileError

# The number of reading threads, of writing threads, and of frames queued for each.
WORKERS = min(4, os.cpu_count() or 1)


class Outcome(NamedTuple):
    """What became of one frame."""

    name: str
    error: str | None = None
    skipped: bool = False  # an earlier run finished it
    report: dict[str, Any] | None = None  # the fields of its JSON report


class Loaded(NamedTuple):
    view: View
    started: float  # when its reading began


class Stages:
    """The reading and writing stages of a run.

    A frame that fails does not stop the others. An `Outcome` with its error is passed on instead.
    """

    def __init__(self, plan: Plan, records: dict[str, Record], options: dict[str, Any]) -> None:
        self.plan, self.records, self.options = plan, records, options
        self.outputs = Outputs(plan)

    def read(self, names: Sequence[str]) -> Iterator[Loaded | Outcome]:
        readers = zip(names, self.plan.capture.stream(names), strict=True)
        with ThreadPoolExecutor(WORKERS) as pool:
            yield from _ahead(pool.submit(self._read, name, reader) for name, reader in readers)

    def write(self, frames: Iterable[Solved | Outcome]) -> Iterator[Outcome]:
        def estimate(frame: Solved | Outcome) -> Any:
            if isinstance(frame, Solved) and self.plan.targets.estimated and frame.out.ok:
                return uncertainty(frame.out, frame.sparse)

        with ThreadPoolExecutor(WORKERS) as pool:
            yield from _ahead(pool.submit(self._write, frame, estimate(frame)) for frame in frames)

    def _read(self, name: str, reader: Reader) -> Loaded | Outcome:
        try:
            started, view = time.perf_counter(), reader()
            if not (view.sparse.any() or self._needs_no_measurement(view)):
                sources = self.plan.capture.frames[name]
                if name in self.plan.capture.unmeasured:
                    raise ValueError("the photo has no measurements, and its prior is not metric")
                masked = f" that {sources.confidence} lets through" if sources.confidence else ""
                raise FileError(sources.depth, f"holds no positive, finite measurement{masked}")
            self.outputs.integer_scale(view)  # refuses before the solve what it would refuse after
            return Loaded(view, started)
        except WriteError:  # a prediction could not be kept, which is not this frame's fault
            raise
        except FRAME_ERRORS as error:
            return self._failed(name, error, unread=True)

    def _needs_no_measurement(self, view: View) -> bool:
        metric = view.prior and view.prior.kind == "metric" and self.options["method"] == "default"
        return bool(metric or self.plan.sequence or self.plan.targets.format in TRAINERS)

    def _write(self, frame: Solved | Outcome, estimate: Any) -> Outcome:
        if isinstance(frame, Outcome):
            return frame
        try:
            report = self.outputs.write(frame, estimate)
            if self.records:
                self.records[frame.view.name].save(self._facts(frame))
            return Outcome(frame.view.name, report=report)
        except FRAME_ERRORS as error:
            return self._failed(frame.view.name, error, unread=False)

    def _facts(self, frame: Solved) -> dict[str, Any]:
        """What a later run, or an output that covers all frames, must know of a finished frame."""
        out, nerfstudio = frame.out, self.plan.targets.format == "nerfstudio"
        kind = "disparity" if out.response.inverted else "depth"
        return {
            "kind": kind if out.ok else None,
            "frame": self.outputs.describe(frame.view, frame.from_world) if nerfstudio else None,
            "measured": bool(frame.view.sparse.any()),
            "alone": Status.ALONE in Status(int(out.status)),
            **frame.place(),
        }

    def _failed(self, name: str, error: Exception, unread: bool) -> Outcome:
        """A failed frame's outcome. A sequence records it, since a retry rereads all frames."""
        cause = str(error) or "out of memory"
        if self.plan.sequence and (unread or isinstance(error, ValueError)):
            self.records[name].save({"error": cause, "unread": unread, "kind": None})
        return Outcome(name, cause)


def _ahead[T](futures: Iterable[Future[T]]) -> Iterator[T]:
    """Yields the results in order. At most `WORKERS` more are started, which bounds the memory."""
    window: deque[Future[T]] = deque()
    for future in futures:
        window.append(future)
        if len(window) > WORKERS:
            yield window.popleft().result()
    while window:
        yield window.popleft().result()
