"""Runs a plan: reads, solves and writes its frames, with the three overlapping."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from ardepth.api import uncertainty
from ardepth.batch import complete_stream
from ardepth.captures.capture import Reader
from ardepth.captures.sources import Sources
from ardepth.jobs.gathered import write_gathered
from ardepth.jobs.outputs import Outputs
from ardepth.jobs.plan import PIECES, Plan, make_plan
from ardepth.jobs.records import GatheredRecord, Record
from ardepth.jobs.rehearsal import Rehearsal
from ardepth.jobs.targets import TRAINERS, Targets
from ardepth.problem.choices import Method
from ardepth.problem.view import Noise, View
from ardepth.response.results import Completion
from ardepth.runtime import cluster
from ardepth.runtime.atomic import remove_leftovers
from ardepth.runtime.files import FRAME_ERRORS, FileError
from ardepth.runtime.waiting import waiting

WORKERS = min(4, os.cpu_count() or 1)  # threads that read, as many that write, and frames for each


class Outcome(NamedTuple):
    """What became of one frame."""

    name: str
    error: str | None = None
    skipped: bool = False  # an earlier run finished it
    report: dict[str, Any] | None = None  # the fields of its JSON report


def complete_files(
    *,
    method: Method = "default",
    anchor_noise: Noise = None,
    force: bool = False,
    watch: Callable[[Plan, Iterator[Outcome]], Iterable[Outcome]] | None = None,
    **options: Any,
) -> list[Outcome]:
    """Does all that `ardepth complete` does, and returns what became of each frame.

    Args:
        method, anchor_noise, force, **options: the command's options, such as `depth`, `prior`,
            `rgb` and `output`; see docs/files.md. `model` may also be a callable.
        watch: takes the plan and the outcomes as they come, and yields them, to show progress.

    Raises:
        ValueError: on bad options, and if a single frame fails. One of many frames that fails has
            an `error`, and the others go on.
    """
    targets = Targets.among(options)
    sources = Sources(**{name: options[name] for name in options if name not in vars(targets)})
    with waiting("Looking through the input"):
        plan = make_plan(sources, targets)
    if plan.capture.many:
        cluster.join()
    outcomes = _run(plan, force, {"method": method, "anchor_noise": anchor_noise})
    return list(watch(plan, outcomes) if watch else outcomes)


def _run(plan: Plan, force: bool, options: dict[str, Any]) -> Iterator[Outcome]:
    """Completes this process's share of the frames that are not finished."""
    capture, outputs = plan.capture, Outputs(plan)
    names = cluster.share([*capture.frames]) if capture.many else [*capture.frames]
    trainer, first = plan.targets.format in TRAINERS, cluster.is_first()
    nerfstudio = plan.targets.format == "nerfstudio"
    indexed = trainer or nerfstudio or plan.gathered  # one file speaks of all frames
    recorded = capture.frames if indexed else names if capture.many else ()
    records = {name: Record(plan, name, options) for name in recorded}
    force = force or callable(capture.sources.model)  # no one can tell if a callable has changed
    finished = {name: facts for name in records if not force and (facts := records[name].load())}
    if not finished.keys() >= set(recorded or names):
        capture.before_model = Rehearsal(capture.kind, options).start
        capture.prepare()
    if capture.kind in ("depth", "disparity"):  # new frames may have changed the vote
        finished = {name: f for name, f in finished.items() if f["kind"] in (capture.kind, None)}
    pending = [name for name in names if name not in finished]
    yield from (Outcome(name, skipped=True) for name in names if name in finished)
    paths = [path for name in pending for path in plan.paths[name].values()]
    remove_leftovers(paths + [records[name].path for name in pending if records])
    if trainer and first:  # an interrupted run leaves scales that suit the files that it leaves
        stale = (name for name in recorded if plan.paths[name]["output"].exists())
        outputs.write_scales(off=[name for name in stale if name not in finished])
    for outcome in _complete(plan, outputs, records, pending, options):
        if outcome.error and not capture.many:
            raise ValueError(outcome.error)
        yield outcome
    if indexed:
        cluster.total(0)  # waits for the other processes' frames
    if indexed and first:
        done = {name: facts for name in recorded if (facts := records[name].load())}
        if trainer:
            outputs.stand_in([name for name in recorded if name not in done])
        elif nerfstudio:
            outputs.write_transforms({n: f["frame"] for n, f in done.items() if f["frame"]})
        _gather(plan, [*done])
    if first:
        yield from (Outcome(Path(capture.sources.depth).name, error) for error in capture.errors)


def _gather(plan: Plan, done: list[str]) -> None:
    """Writes the files that hold all the finished frames, unless they already do."""
    remove_leftovers(plan.gathered.values())
    for field in plan.gathered:
        pieces = {name: plan.paths[name].get(PIECES[field]) for name in done}
        names = [name for name, piece in pieces.items() if piece and piece.exists()]
        if names and not (record := GatheredRecord(plan, field, names)).holds():
            write_gathered(plan, field, names)
            record.save()


def _complete(
    plan: Plan, outputs: Outputs, records: dict[str, Record], names: list[str], options: dict
) -> Iterator[Outcome]:
    solving: deque[tuple[View, float]] = deque()
    unread: deque[Outcome] = deque()

    def read(name: str, reader: Reader) -> tuple[View, float]:
        started, view, sources = time.perf_counter(), reader(), plan.capture.frames[name]
        metric = view.prior and view.prior.kind == "metric" and options["method"] == "default"
        if not (view.sparse.any() or metric or plan.targets.format in TRAINERS):
            if name in plan.capture.unmeasured:
                raise ValueError("the photo has no measurements, and its prior is not metric")
            masked = f" that {sources.confidence} lets through" if sources.confidence else ""
            raise FileError(sources.depth, f"holds no positive, finite measurement{masked}")
        outputs.integer_scale(view)  # refuses before the solve what it would refuse after it
        return view, started

    def write(name: str, view: View, out: Completion, estimate: Any, started: float) -> Outcome:
        report = outputs.write(view, out, estimate, started)
        if records:
            kind = "disparity" if out.response.inverted else "depth"
            frame = outputs.describe(view) if plan.targets.format == "nerfstudio" else None
            records[name].save({"kind": kind if out.ok else None, "frame": frame})
        return Outcome(name, report=report)

    def arguments(pool: ThreadPoolExecutor) -> Iterator[dict[str, Any]]:
        readers = zip(names, plan.capture.stream(names), strict=True)
        for frame in _ahead(pool.submit(_guard, read, name, reader) for name, reader in readers):
            if isinstance(frame, Outcome):
                unread.append(frame)
            else:
                solving.append(frame)
                yield frame[0].arguments(options["anchor_noise"])

    def writes(readers: ThreadPoolExecutor, writers: ThreadPoolExecutor) -> Iterator[Future]:
        for out in complete_stream(arguments(readers), **options):
            view, started = solving.popleft()
            wanted = plan.targets.estimated and out.ok
            estimate = uncertainty(out, view.sparse) if wanted else None
            yield writers.submit(_guard, write, view.name, view, out, estimate, started)

    with ThreadPoolExecutor(WORKERS) as readers, ThreadPoolExecutor(WORKERS) as writers:
        for outcome in _ahead(writes(readers, writers)):
            while unread:
                yield unread.popleft()
            yield outcome
    yield from unread


def _guard[T](stage: Callable[..., T], name: str, *arguments: Any) -> T | Outcome:
    """Keeps one frame's bad input from stopping the others."""
    try:
        return stage(name, *arguments)
    except FRAME_ERRORS as error:
        return Outcome(name, str(error) or "out of memory")


def _ahead[T](futures: Iterable[Future[T]]) -> Iterator[T]:
    """The results in order, with only `WORKERS` more started: memory stays flat."""
    window: deque[Future[T]] = deque()
    for future in futures:
        window.append(future)
        if len(window) > WORKERS:
            yield window.popleft().result()
    while window:
        yield window.popleft().result()
