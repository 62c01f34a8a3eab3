"""`ardepth complete`."""

import logging
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from PIL import Image

from ardepth.api import Method
from ardepth.cli.options import input_options, option
from ardepth.cli.runner import Outcome, run_plan
from ardepth.io.plan import Plan, make_plan
from ardepth.io.sources import Sources
from ardepth.io.targets import Format, Targets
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
    float | None, option(_METHOD, "The measurements' relative s.d., as in 0.02.")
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

    For many frames, give --depth a folder, a quoted pattern or a COLMAP model. The other inputs
    are then paired with it by name, and each output is a folder.
    """
    # These libraries warn of a bad file just before they raise on it.
    warnings.simplefilter("error", Image.DecompressionBombWarning)
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    targets = Targets(output, uncertainty, preview, report, cloud, format, output_scale)
    options: dict[str, Any] = {"method": method, "anchor_noise": anchor_noise}
    plan = make_plan(sources, targets)
    if plan.folder:
        _complete_folder(plan, force=force, **options)
        return
    [outcome] = run_plan(plan, **options)
    if outcome.report is None:
        raise ValueError(outcome.error)
    _show_problems(outcome)
    summary = "λ = {lambda:.2f}, {measurements} measurements, {rejected} set aside"
    print(f"{output}: {summary.format(**outcome.report)}")


def _complete_folder(plan: Plan, **options: Any) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    cluster.join()
    if model := plan.model:
        counts = f"{len(model.views)} images, {model.points} points"
        print(f"COLMAP model: {counts}, reprojection error {model.error:.2f} px")
    for note in plan.notes:
        print(f"warning: {note}", file=sys.stderr)
    failed = skipped = 0
    console = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        task = progress.add_task("Completing", total=len(cluster.share(plan.jobs)))
        for outcome in run_plan(plan, **options):
            _show_problems(outcome)
            failed += outcome.error is not None
            skipped += outcome.skipped
            progress.advance(task)
    failed, skipped = cluster.total(failed), cluster.total(skipped)
    written = len(plan.jobs) - failed - skipped
    print(f"{plan.folder}: {written} written, {skipped} already finished, {failed} failed")
    if failed:
        raise typer.Exit(1)


def _show_problems(outcome: Outcome) -> None:
    if outcome.error:
        print(f"error: {outcome.name}: {outcome.error}", file=sys.stderr)
    for note in (outcome.report or {}).get("warnings", ()):
        print(f"warning: {outcome.name}: {note}", file=sys.stderr)
