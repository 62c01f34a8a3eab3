"""What `ardepth complete` prints while it runs."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID

from ardepth.captures.folder import list_some
from ardepth.jobs.plan import Plan
from ardepth.jobs.stages import Outcome
from ardepth.runtime import cluster
from ardepth.runtime.compiled import running_once
from ardepth.runtime.waiting import PATIENCE, waiting

REPEATS = 3  # frames that get one warning each; the others with that warning are listed at the end


def show_progress(plan: Plan, outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
    """Prints a run's progress, its problems and its summary."""
    capture, output = plan.capture, plan.targets.output
    if capture.summary:
        print(capture.summary)
    if plan.sequence:
        poses = "their poses" if plan.posed else "the motion estimated from their photos"
        print(f"Sequence: {len(capture.frames)} frames, completed {plan.sequence} with {poses}")
    for note in capture.notes:
        _warn(note)
    written = skipped = failed = 0
    warned: dict[str, list[str]] = defaultdict(list)
    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    shown = console.is_terminal and capture.many
    with (
        nullcontext() if capture.many else running_once(),
        nullcontext() if shown else waiting("Completing"),
        Progress(*columns, console=console, disable=not shown) as bars,
    ):
        passes, total = _Passes(bars), len(plan.share())
        plan.listener.advance, plan.listener.warn = passes.advance, _warn
        activity = "Finishing" if plan.sequence == "offline" else "Completing"
        if plan.sequence != "offline":
            passes.advance(activity, 0, total)
        for count, outcome in enumerate(outcomes, 1):
            if outcome.error:
                print(f"error: {outcome.name}: {outcome.error}", file=sys.stderr)
            for note in (outcome.report or {}).get("warnings", ()):
                warned[note].append(outcome.name)
                if len(warned[note]) <= REPEATS:
                    _warn(f"{outcome.name}: {note}")
            written += outcome.report is not None
            skipped += outcome.skipped
            failed += outcome.error is not None
            passes.advance(activity, min(count, total), total)
            if count == total and plan.gathered and written + skipped:
                files = " and ".join(map(str, plan.gathered.values()))
                print(f"Gathering the frames into {files}", file=sys.stderr)
            yield outcome
    for note, names in warned.items():
        if names[REPEATS:]:
            _warn(f"{list_some(names[REPEATS:])}: {note}")
    if capture.many:
        written, skipped, failed = map(cluster.total, (written, skipped, failed))
        print(f"{output}: {written} written, {skipped} already finished, {failed} failed")
    elif outcome.report:
        summary = "λ = {lambda:.2f}, {measurements} measurements, {rejected} set aside"
        print(f"{output}: {summary.format(**outcome.report)}")


class _Passes:
    """A bar for each pass over the frames. Without a terminal, it prints a line now and then."""

    def __init__(self, bars: Progress) -> None:
        self._bars, self._told = bars, time.monotonic()
        self._tasks: dict[str, TaskID] = {}

    def advance(self, activity: str, count: int, total: int) -> None:
        if activity not in self._tasks:
            self._tasks[activity] = self._bars.add_task(activity, total=total)
        self._bars.update(self._tasks[activity], completed=count)
        if self._bars.disable and count < total and time.monotonic() > self._told + PATIENCE:
            print(f"{activity}: {count}/{total} frames", file=sys.stderr)
            self._told = time.monotonic()


def _warn(note: str) -> None:
    print(f"warning: {note}", file=sys.stderr)
