"""Runs a plan: finds the frames that are not finished, and has them completed and written."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ardepth.batch import complete_stream
from ardepth.captures.sources import Sources
from ardepth.jobs.gathered import write_gathered
from ardepth.jobs.outputs import Solved
from ardepth.jobs.plan import PIECES, Plan, make_plan
from ardepth.jobs.records import Facts, GatheredRecord, make_records
from ardepth.jobs.rehearsal import Rehearsal
from ardepth.jobs.sequence import complete_offline, complete_online, shelf_of
from ardepth.jobs.stages import Loaded, Outcome, Stages
from ardepth.jobs.targets import TRAINERS, Targets
from ardepth.jobs.world import find_world
from ardepth.problem.choices import Method, SequenceMode, check_sequence
from ardepth.problem.view import Noise
from ardepth.runtime import cluster
from ardepth.runtime.atomic import remove_leftovers
from ardepth.runtime.waiting import waiting


def complete_files(
    *,
    method: Method = "default",
    anchor_noise: Noise = None,
    sequence: SequenceMode = "auto",
    force: bool = False,
    watch: Callable[[Plan, Iterator[Outcome]], Iterable[Outcome]] | None = None,
    **options: Any,
) -> list[Outcome]:
    """Does all that `ardepth complete` does, and returns what became of each frame.

    Args:
        method, anchor_noise, sequence, force, **options: the command's options, such as `depth`,
            `prior`, `rgb` and `output`; see docs/files.md. `model` may also be a callable.
        watch: takes the plan and the outcomes as they come, and yields them, to show progress.

    Raises:
        ValueError: on bad options, and if a single frame fails. One of many frames that fails has
            an `error`, and the others go on.
    """
    check_sequence(sequence, method)
    targets = Targets.among(options)
    sources = Sources(**{name: options[name] for name in options if name not in vars(targets)})
    if sequence in ("online", "offline"):
        sources = dataclasses.replace(sources, every_photo=True)
    with waiting("Looking through the input"):
        plan = make_plan(sources, targets, "off" if method == "paper" else sequence)
    if plan.capture.many:
        cluster.join()
    outcomes = _run(plan, force, {"method": method, "anchor_noise": anchor_noise})
    return list(watch(plan, outcomes) if watch else outcomes)


def _run(plan: Plan, force: bool, options: dict[str, Any]) -> Iterator[Outcome]:
    """Completes this process's share of the frames that are not finished."""
    capture, names = plan.capture, plan.share()
    trainer, first = plan.targets.format in TRAINERS, cluster.is_first()
    # All frames' records are needed if one file covers them all, or if they depend on each other.
    indexed = trainer or plan.targets.format == "nerfstudio" or plan.gathered or plan.sequence
    recorded = [*capture.frames] if indexed else names if capture.many else []
    records = make_records(plan, recorded, options)
    stages = Stages(plan, records, options)
    force = force or callable(capture.sources.model)  # no one can tell if a callable has changed
    finished = {name: facts for name in records if not force and (facts := records[name].load())}
    needed = not finished.keys() >= set(recorded or names)
    with shelf_of(plan, records, force) as shelf:
        if needed and (names or shelf):
            capture.before_model = Rehearsal(capture.kind, options).start
            capture.prepare()
        if capture.kind in ("depth", "disparity"):  # new frames may have changed the vote
            kinds = capture.kind, None
            finished = {name: facts for name, facts in finished.items() if facts["kind"] in kinds}
        pending = [name for name in names if name not in finished]
        yield from (_as_before(name, finished[name]) for name in names if name in finished)
        paths = [path for name in pending for path in plan.paths[name].values()]
        remove_leftovers(paths + [records[name].path for name in pending if records])
        if trainer and first:  # an interrupted run leaves scales that suit the files that it leaves
            stages.outputs.write_scales(_without_errors(finished), running=True)
        if shelf:
            outcomes = complete_offline(stages, finished, shelf) if needed else iter(())
        elif plan.sequence:
            outcomes = complete_online(stages, finished) if pending else iter(())
        else:
            outcomes = stages.write(_each_alone(stages, pending))
        for outcome in outcomes:
            if outcome.error and not capture.many:
                raise ValueError(outcome.error)
            yield outcome
        if indexed:
            cluster.total(0)  # waits for the other processes' frames
    if indexed and first:
        done = {name: facts for name in recorded if (facts := records[name].load())}
        yield from _write_whole(stages, _without_errors(done))
    if first:
        yield from (Outcome(Path(capture.sources.depth).name, error) for error in capture.errors)


def _as_before(name: str, facts: Facts) -> Outcome:
    if "error" in facts:
        return Outcome(name, f"{facts['error']} (as in the last run; --force tries it again)")
    return Outcome(name, skipped=True)


def _without_errors(frames: dict[str, Facts]) -> dict[str, Facts]:
    return {name: facts for name, facts in frames.items() if "error" not in facts}


def _each_alone(stages: Stages, names: list[str]) -> Iterator[Solved | Outcome]:
    ahead: deque[Loaded | Outcome] = deque()  # the solver takes a frame before it gives the last

    def arguments() -> Iterator[dict[str, Any]]:
        for frame in stages.read(names):
            ahead.append(frame)
            if isinstance(frame, Loaded):
                yield frame.view.arguments(stages.options["anchor_noise"])

    for out in complete_stream(arguments(), **stages.options):
        while isinstance(frame := ahead.popleft(), Outcome):
            yield frame
        yield Solved(frame.view, frame.started, out, frame.view.sparse)
    yield from (frame for frame in ahead if isinstance(frame, Outcome))


def _write_whole(stages: Stages, done: dict[str, Facts]) -> Iterator[Outcome]:
    """Writes the files that cover all finished frames, and yields an error for any it cannot."""
    plan, world = stages.plan, find_world(stages.plan, done)
    for note in world.notes:
        plan.listener.warn(note)
    if plan.targets.format in TRAINERS:
        stages.outputs.stand_in(done)
    elif plan.targets.format == "nerfstudio":
        described = {name: done[name]["frame"] for name in world.posed if done[name]["frame"]}
        stages.outputs.write_transforms(described)
    remove_leftovers(plan.gathered.values())
    for field in plan.gathered:
        frames = world.fused if field == "cloud" else done
        pieces = {name: plan.paths[name].get(PIECES[field]) for name in frames}
        names = [name for name, piece in pieces.items() if piece and piece.exists()]
        if names and not (record := GatheredRecord(plan, field, names)).holds():
            write_gathered(plan, field, names)
            record.save()
    yield from (Outcome(str(path), f"not written, as {why}") for path, why in world.refused.items())
