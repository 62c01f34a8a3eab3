"""Completes a capture as a sequence, in such a way that an interrupted run can resume."""

import contextlib
import dataclasses
import itertools
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from ardepth.jobs.outputs import Solved
from ardepth.jobs.plan import RECORDS, Plan
from ardepth.jobs.records import Facts, Record
from ardepth.jobs.stages import Loaded, Outcome, Stages
from ardepth.problem.prior import Prior
from ardepth.problem.view import View
from ardepth.runtime import cluster
from ardepth.runtime.atomic import destination
from ardepth.runtime.provenance import fingerprint
from ardepth.sequence.frames import Frame
from ardepth.sequence.offline import Offline
from ardepth.sequence.online import LENDERS, Online
from ardepth.sequence.shelf import Shelf

# To resume, an online run repeats this many frames with measurements. The first half supply
# measurements to the second half, during which the running average settles.
REPLAYED = 2 * LENDERS


def complete_online(stages: Stages, finished: dict[str, Facts]) -> Iterator[Outcome]:
    """Completes the frames that are not `finished`, after a replay of those just before them."""
    names = [*stages.plan.capture.frames]
    numbers = {name: number for number, name in enumerate(names)}
    pending = [number for name, number in numbers.items() if name not in finished]
    replayed = _replay(stages.plan, {name: finished[name] for name in names[: pending[0]]})
    later = [n for n in names[pending[0] : pending[-1] + 1] if not _is_unread(finished, n)]
    # Given poses are the library's track 0. So are the estimated ones that a replay gives back.
    tracks = {0: finished[replayed[0]]["track"] if replayed else 0}
    if stages.plan.posed:
        tracks, poses = {0: 0}, {}
    else:
        poses = {name: np.linalg.inv(finished[name]["pose"]) for name in replayed}

    def solve() -> Iterator[Solved | Outcome]:
        online = Online()
        for count, loaded in enumerate(stages.read(replayed + later), 1):
            if isinstance(loaded, Outcome):
                yield loaded
                continue
            name = loaded.view.name
            out, sparse, from_world, track = online(_frame(stages, loaded.view, poses.get(name)))
            track = tracks.setdefault(track, numbers[name] + 1)
            if name not in finished:
                yield Solved(*loaded, out, sparse, from_world, track)
            elif count <= len(replayed):
                stages.plan.listener.advance("Replaying earlier frames", count, len(replayed))

    return stages.write(solve())


def _replay(plan: Plan, earlier: dict[str, Facts]) -> list[str]:
    """The last of the `earlier` frames, as far back as they still matter."""
    names, measured = list[str](), 0
    for name, facts in reversed(earlier.items()):
        if "error" in facts or facts["kind"] is None:
            continue
        other_world = names and not plan.posed and facts["track"] != earlier[names[0]]["track"]
        if other_world or measured == REPLAYED:
            break
        names.append(name)
        measured += facts["measured"]
    return names[::-1]


def complete_offline(stages: Stages, finished: dict[str, Facts], shelf: Path) -> Iterator[Outcome]:
    """Completes this process's frames alone, compares all, and writes the unfinished ones."""
    plan, run, passes = stages.plan, Offline(shelf), itertools.count(1)
    numbers = {name: number for number, name in enumerate(plan.capture.frames)}
    names = [name for name in plan.share() if not _is_unread(finished, name)]
    unseen = [name for name in names if not run.has_seen(numbers[name])]
    for count, loaded in enumerate(stages.read(unseen), len(names) - len(unseen) + 1):
        if isinstance(loaded, Outcome):
            yield loaded
        else:
            run.look(numbers[loaded.view.name], _frame(stages, loaded.view))
        plan.listener.advance("Completing each frame alone", count, len(names))

    def share(items: Sequence[int]) -> Iterator[int]:
        mine = cluster.share(items)
        activity = f"Comparing the frames, pass {next(passes)}" if items else ""
        for count, item in enumerate(mine, 1):
            yield item
            plan.listener.advance(activity, count, len(mine))

    run.compare(len(numbers), share, lambda: cluster.total(0))

    def finish(loaded: Loaded | Outcome) -> Solved | Outcome:
        if isinstance(loaded, Outcome):
            return loaded
        view, started = loaded
        return Solved(view, started, *run.finish(numbers[view.name], _frame(stages, view)))

    pending = [name for name in names if name not in finished and run.has_seen(numbers[name])]
    yield from stages.write(map(finish, stages.read(pending)))


@contextlib.contextmanager
def shelf_of(plan: Plan, records: dict[str, Record], force: bool) -> Iterator[Path | None]:
    """Yields the folder for an offline run's state, or None for any other run.

    The folder is named by a fingerprint of all inputs, and stays if the run is interrupted. It also
    holds the network's predictions, since every frame is read twice. All processes must have loaded
    their records before they enter, and must leave together.
    """
    if plan.sequence and force:  # an old failure would keep its frame out of a resumed run
        for name in plan.share():
            records[name].path.unlink(missing_ok=True)
    shelves = destination(plan.targets.output) / RECORDS
    if plan.sequence != "offline":
        _remove_unused_shelves(shelves)
        yield None
        return
    key = fingerprint([record.inputs for record in records.values()])
    if cluster.total(int(key, 16)) != cluster.total(1) * int(key, 16):
        raise ValueError("the processes of one sequence need the same inputs, options and version")
    folder = shelves / f"sequence-{key}"
    with contextlib.ExitStack() as stack:
        if cluster.is_first():
            _remove_unused_shelves(shelves, None if force else folder)
            stack.enter_context(FileLock(folder.with_suffix(".lock")))
        cluster.total(0)
        plan.capture.predict = _kept_on(Shelf(folder), [*plan.capture.frames])
        yield folder
    if cluster.is_first():
        _remove_unused_shelves(shelves)


def _remove_unused_shelves(shelves: Path, kept: Path | None = None) -> None:
    """Deletes the state of earlier runs, except any that a running process has locked."""
    for folder in {path.with_suffix("") for path in shelves.glob("sequence-*.lock")} - {kept}:
        lock = folder.with_suffix(".lock")
        with contextlib.suppress(TimeoutError), FileLock(lock, timeout=0):
            shutil.rmtree(folder, ignore_errors=True)  # a run with nothing to do makes none
            lock.unlink(missing_ok=True)


def _kept_on(shelf: Shelf, names: list[str]) -> Callable[[str, Callable[[], Prior]], Prior]:
    numbers = {name: number for number, name in enumerate(names)}

    def predict(name: str, run_network: Callable[[], Prior]) -> Prior:
        if shelf.has("prior", numbers[name]):
            fields = shelf.fields("prior", numbers[name])
            return Prior(fields["values"], fields["kind"].item())
        prior = run_network()
        shelf.save("prior", numbers[name], values=prior.values, kind=prior.kind)
        return prior

    return predict


def _frame(stages: Stages, view: View, from_world: np.ndarray | None = None) -> Frame:
    """Turns a view into a sequence's frame.

    If the capture has no poses, the camera's `from_world` is only its pose relative to the depth
    sensor, so it is replaced.
    """
    if view.camera and not stages.plan.posed:
        camera = dataclasses.replace(view.camera, from_world=from_world)
        view = dataclasses.replace(view, camera=camera)
    return Frame.of_view(view, stages.options["anchor_noise"])


def _is_unread(finished: dict[str, Facts], name: str) -> bool:
    return finished.get(name, {}).get("unread", False)
