"""What `ardepth complete` prints while it runs."""

import sys
import time
from collections.abc import Iterator
from contextlib import nullcontext

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ardepth.jobs.plan import Plan
from ardepth.jobs.run import Outcome
from ardepth.runtime import cluster
from ardepth.runtime.compiled import running_once
from ardepth.runtime.waiting import PATIENCE, waiting


def show_progress(plan: Plan, outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
    """Prints a run's progress, its problems and its summary."""
    capture, output = plan.capture, plan.targets.output
    if capture.summary:
        print(capture.summary)
    for note in capture.notes:
        print(f"warning: {note}", file=sys.stderr)
    failed = skipped = 0
    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    shown = console.is_terminal and capture.many
    told = time.monotonic()
    with (
        nullcontext() if capture.many else running_once(),
        nullcontext() if shown else waiting("Completing"),
        Progress(*columns, console=console, disable=not shown) as progress,
    ):
        total = len(cluster.share([*capture.frames]))
        task = progress.add_task("Completing", total=total)
        for count, outcome in enumerate(outcomes, 1):
            if outcome.error:
                print(f"error: {outcome.name}: {outcome.error}", file=sys.stderr)
            for note in (outcome.report or {}).get("warnings", ()):
                print(f"warning: {outcome.name}: {note}", file=sys.stderr)
            failed += outcome.error is not None
            skipped += outcome.skipped
            progress.advance(task)
            if not shown and count < total and time.monotonic() > told + PATIENCE:
                print(f"Completing: {count}/{total} frames", file=sys.stderr)
                told = time.monotonic()
            if count == total and plan.gathered:
                files = " and ".join(map(str, plan.gathered.values()))
                print(f"Gathering the frames into {files}", file=sys.stderr)
            yield outcome
    if capture.many:
        failed, skipped = cluster.total(failed), cluster.total(skipped)
        written = len(capture.frames) + len(capture.errors) - failed - skipped
        print(f"{output}: {written} written, {skipped} already finished, {failed} failed")
    elif outcome.report:
        summary = "λ = {lambda:.2f}, {measurements} measurements, {rejected} set aside"
        print(f"{output}: {summary.format(**outcome.report)}")
