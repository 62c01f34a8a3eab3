"""`ardepth complete`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from ardepth.api import Method
from ardepth.captures.sources import Sources
from ardepth.cli.options import input_options, option
from ardepth.jobs.plan import Format, Plan
from ardepth.jobs.run import Outcome, complete_files
from ardepth.runtime import cluster

_OUT, _METHOD = "Output", "Method"
OutputOption = Annotated[
    Path, option(_OUT, "The depth map, or the folder of them.", "--output", "-o")
]
FormatOption = Annotated[Format, option(_OUT, "Of a folder's maps; auto is the measurements' own.")]
ScaleOption = Annotated[float | None, option(_OUT, "Write 16-bit integers, this many a metre.")]
SigmaOption = Annotated[Path | None, option(_OUT, "A map of the standard deviation of log depth.")]
PreviewOption = Annotated[Path | None, option(_OUT, "A picture of the input and result (.png).")]
ReportOption = Annotated[Path | None, option(_OUT, "λ, status, estimated error and time (.json).")]
CloudOption = Annotated[Path | None, option(_OUT, "A point cloud (.ply); it needs the intrinsics.")]
ForceOption = Annotated[bool, option(_OUT, "Redo a folder's finished frames.", "--force")]
MethodOption = Annotated[Method, option(_METHOD, "The default method, or the paper's.")]
NoiseOption = Annotated[
    str | None, option(_METHOD, "The measurements' relative s.d., as in 0.02, or auto.")
]


@input_options
def complete(
    sources: Sources,
    output: OutputOption,
    format: FormatOption = "auto",
    output_scale: ScaleOption = None,
    uncertainty: SigmaOption = None,
    preview: PreviewOption = None,
    report: ReportOption = None,
    cloud: CloudOption = None,
    force: ForceOption = False,
    method: MethodOption = "default",
    anchor_noise: NoiseOption = None,
) -> None:
    """Turn a prior or a photo, and sparse measurements, into dense metric depth.

    For many frames, give --depth a folder, a quoted pattern, a bag, a COLMAP model or a
    transforms.json. The other inputs then pair with it by name or time, and outputs are folders.
    """
    options: dict[str, Any] = dict(locals(), anchor_noise=_parse_noise(anchor_noise))
    outcomes = complete_files(**vars(options.pop("sources")), **options, watch=_show)
    if cluster.total(sum(outcome.error is not None for outcome in outcomes)):
        raise typer.Exit(1)


def _parse_noise(text: str | None) -> float | str | None:
    try:
        return text if text is None or text == "auto" else float(text)
    except ValueError:
        raise ValueError(f"--anchor-noise takes a number or auto, not {text!r}") from None


def _show(plan: Plan, outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
    """Prints a run's progress, its problems and its summary."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    capture, output = plan.capture, plan.targets.output
    if capture.summary:
        print(capture.summary)
    for note in capture.notes:
        print(f"warning: {note}", file=sys.stderr)
    failed = skipped = 0
    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    shown = console.is_terminal and capture.many
    with Progress(*columns, console=console, disable=not shown) as progress:
        task = progress.add_task("Completing", total=len(cluster.share([*capture.frames])))
        for outcome in outcomes:
            if outcome.error:
                print(f"error: {outcome.name}: {outcome.error}", file=sys.stderr)
            for note in (outcome.report or {}).get("warnings", ()):
                print(f"warning: {outcome.name}: {note}", file=sys.stderr)
            failed += outcome.error is not None
            skipped += outcome.skipped
            progress.advance(task)
            yield outcome
    if capture.many:
        failed, skipped = cluster.total(failed), cluster.total(skipped)
        written = len(capture.frames) + len(capture.errors) - failed - skipped
        print(f"{output}: {written} written, {skipped} already finished, {failed} failed")
    elif outcome.report:
        summary = "λ = {lambda:.2f}, {measurements} measurements, {rejected} set aside"
        print(f"{output}: {summary.format(**outcome.report)}")
