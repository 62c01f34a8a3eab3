"""Runs a plan: reads, solves and writes its frames, with the three overlapping."""

import dataclasses
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

import ardepth
from ardepth.io import results, splatting
from ardepth.io.clouds import write_cloud
from ardepth.io.loading import Inputs, load_inputs
from ardepth.io.maps import write_map
from ardepth.io.plan import Job, Plan
from ardepth.io.records import Record
from ardepth.io.targets import integer_scale
from ardepth.priors import DEFAULT_MODEL, Model, Prior, load_model
from ardepth.runtime import cluster
from ardepth.runtime.atomic import remove_leftovers
from ardepth.runtime.files import FileError

T = TypeVar("T")
WORKERS = min(4, os.cpu_count() or 1)  # threads that read, as many that write, and frames for each
FRAME_ERRORS = (ValueError, OSError, MemoryError)
_DRAWING = threading.Lock()  # matplotlib is not thread-safe


class Outcome(NamedTuple):
    """What became of one frame."""

    name: str
    error: str | None = None
    skipped: bool = False  # an earlier run finished it
    report: dict[str, Any] | None = None  # the fields of its JSON report


@dataclasses.dataclass
class _Frame:
    job: Job
    inputs: Inputs
    scale: float | None  # from depth to the output's integers
    record: Record | None
    started: float


def run_plan(
    plan: Plan, *, model: Model | None = None, force: bool = False, **options: Any
) -> Iterator[Outcome]:
    """Completes this process's share of the frames, and yields each outcome when it is known.

    `options` go to `ardepth.complete`. A frame that is already finished is skipped, unless `force`
    is set or `model` is given: there is no telling whether a callable has changed.
    """
    settings = options | {"callable": model is not None}
    pending = []
    for job in cluster.share(plan.jobs):
        if job.problem:
            yield Outcome(job.name, job.problem)
        elif (
            plan.folder and not (force or model) and Record(plan, job, settings).load() is not None
        ):
            yield Outcome(job.name, skipped=True)
        else:
            pending.append(job)
    remove_leftovers(
        path
        for job in pending
        for path in (*job.targets.paths().values(), Record(plan, job, settings).path)
    )
    if pending:
        yield from _Run(plan, model, options, settings).complete(pending)
    if plan.jobs[0].targets.format == "3dgs":
        cluster.total(0)  # waits for the other processes' frames
        if jax.process_index() == 0:
            _write_depth_parameters(plan, settings)


class _Run:
    """The three stages of the frames that need work."""

    def __init__(
        self, plan: Plan, model: Model | None, options: dict[str, Any], settings: dict[str, Any]
    ) -> None:
        sources, targets = plan.jobs[0].sources, plan.jobs[0].targets
        self.plan, self.settings = plan, settings
        self.options = options | {"keep_zeros": sources.keep_zeros}
        self.model = None if sources.prior else model or load_model(sources.model or DEFAULT_MODEL)
        self.predicting = threading.Lock()
        self.estimating = bool(targets.uncertainty or targets.report)
        self.inverse_scale = None
        if plan.model and targets.format == "3dgs":
            self.inverse_scale = splatting.common_scale(plan.model)

    def complete(self, jobs: list[Job]) -> Iterator[Outcome]:
        solving: deque[_Frame] = deque()
        unread: deque[Outcome] = deque()

        def arguments(readers: ThreadPoolExecutor) -> Iterator[dict[str, Any]]:
            for frame in _ahead(readers.submit(_guard, self.read, job) for job in jobs):
                if isinstance(frame, Outcome):
                    unread.append(frame)
                else:
                    solving.append(frame)
                    yield frame.inputs.arguments()

        def writes(readers: ThreadPoolExecutor, writers: ThreadPoolExecutor) -> Iterator[Future]:
            for out in ardepth.complete_stream(arguments(readers), **self.options):
                frame = solving.popleft()
                estimate = None
                if self.estimating and out.ok:
                    estimate = ardepth.uncertainty(out, frame.inputs.sparse)
                yield writers.submit(_guard, self.write, frame.job, frame, out, estimate)

        with ThreadPoolExecutor(WORKERS) as readers, ThreadPoolExecutor(WORKERS) as writers:
            for outcome in _ahead(writes(readers, writers)):
                while unread:
                    yield unread.popleft()
                yield outcome
        yield from unread

    def read(self, job: Job) -> _Frame:
        started = time.perf_counter()
        record = Record(self.plan, job, self.settings) if self.plan.folder else None
        inputs = load_inputs(job.sources, self.predict, job.view)
        return _Frame(job, inputs, integer_scale(job.sources, inputs, job.targets), record, started)

    def predict(self, rgb: np.ndarray) -> Prior:
        assert self.model
        with self.predicting:  # a network uses every core, and much memory
            return self.model(rgb)

    def write(self, job: Job, frame: _Frame, out: ardepth.Completion, estimate: Any) -> Outcome:
        inputs, paths = frame.inputs, job.targets.paths()
        if not out.ok:
            partner = job.sources.prior or job.sources.rgb
            cause = out.message.replace("prior_kind", "--prior-kind")
            raise FileError(f"{job.sources.depth} with {partner}", cause)
        depth = stored = np.asarray(out.depth)
        notes = [*inputs.notes, *([out.message] if out.status else [])]
        facts = {}
        if self.inverse_scale:
            stored, scale = splatting.encode_inverse_depth(depth, self.inverse_scale)
            facts = {"scale": scale, "offset": 0.0}
        elif frame.scale:
            stored, lost = results.as_integers(depth, frame.scale, paths["output"])
            notes += lost
        report = {"frame": job.name} | results.describe(out, inputs.sparse)
        report["estimated_absrel"] = float(estimate.absrel) if estimate else None
        report |= {"warnings": notes, "seconds": round(time.perf_counter() - frame.started, 4)}

        def cloud(path: Path) -> None:
            assert inputs.camera
            write_cloud(path, depth, inputs.camera, inputs.rgb)

        def preview(path: Path) -> None:
            with _DRAWING:
                from ardepth.viz.preview import draw_preview, save_preview

                view = inputs.prior if inputs.rgb is None else inputs.rgb
                maps = view, inputs.sparse, depth, np.asarray(out.rejected)
                save_preview(path, draw_preview(*maps, f"{job.name}: λ = {report['lambda']:.2f}"))

        writers: dict[str, Callable[[Path], object]] = {
            "output": lambda path: write_map(path, stored),
            "uncertainty": lambda path: write_map(path, estimate.sigma),
            "report": lambda path: results.write_json(path, report),
            "cloud": cloud,
            "preview": preview,
        }
        results.write_together(paths, writers)
        if frame.record:
            frame.record.save(facts)
        return Outcome(job.name, report=report)


def _guard(stage: Callable[..., T], job: Job, *arguments: Any) -> T | Outcome:
    """Keeps one frame's bad input from stopping the others."""
    try:
        return stage(job, *arguments)
    except FRAME_ERRORS as error:
        return Outcome(job.name, str(error) or "out of memory")


def _ahead(futures: Iterable["Future[T]"]) -> Iterator[T]:
    """The results in order, with only `WORKERS` more started: memory stays flat."""
    window: deque[Future[T]] = deque()
    for future in futures:
        window.append(future)
        if len(window) > WORKERS:
            yield window.popleft().result()
    while window:
        yield window.popleft().result()


def _write_depth_parameters(plan: Plan, settings: dict[str, Any]) -> None:
    assert plan.folder
    failed = {"scale": 0.0, "offset": 0.0}
    parameters = {job.name: Record(plan, job, settings).load() or failed for job in plan.jobs}
    results.write_json(plan.folder / splatting.PARAMETERS, parameters)
