"""`ardepth complete`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ardepth.captures.sources import Sources
from ardepth.cli.options import input_options, option
from ardepth.jobs.targets import Format, Targets
from ardepth.problem.choices import Method, SequenceMode, check_sequence

_OUT, _METHOD = "Output", "Method"
OutputOption = Annotated[
    Path, option(_OUT, "The depth map, or the folder of them.", "--output", "-o")
]
FormatOption = Annotated[
    Format, option(_OUT, "The format of the maps in an output folder. auto is that of --depth.")
]
ScaleOption = Annotated[
    float | None, option(_OUT, "Write 16-bit integers with this many units per metre.")
]
SigmaOption = Annotated[
    Path | None, option(_OUT, "Also write each pixel's relative standard deviation.")
]
PreviewOption = Annotated[
    Path | None,
    option(_OUT, "Also write a picture (.png), or one video of many frames (.mp4, .gif)."),
]
ReportOption = Annotated[
    Path | None, option(_OUT, "Also write the status and the estimated error (.json).")
]
CloudOption = Annotated[
    Path | None,
    option(
        _OUT,
        "Also write a point cloud (.ply), which needs intrinsics. Many frames are fused into one "
        "file, or get one each in a folder.",
    ),
]
ForceOption = Annotated[bool, option(_OUT, "Redo a folder's finished frames.", "--force")]
MethodOption = Annotated[Method, option(_METHOD, "The default method, or the paper's.")]
SequenceOption = Annotated[
    SequenceMode,
    option(
        _METHOD,
        "Let frames draw on the earlier ones (online) or on all (offline), for steadier and better "
        "depth. auto is offline for a COLMAP model, and else off.",
    ),
]
NoiseOption = Annotated[
    str | None,
    option(
        _METHOD,
        "Smooth noisy measurements. Give their relative standard deviation, such as 0.02, or auto. "
        "By default they are kept exactly.",
    ),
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
    sequence: SequenceOption = "auto",
) -> None:
    """Turn a prior or a photo, and sparse measurements, into dense metric depth.

    For many frames, give --depth a folder, a quoted pattern, a bag, a COLMAP model or a
    transforms.json. The other inputs then pair with it by name or time, and outputs are folders,
    except for one fused cloud and one video.
    """
    options: dict[str, Any] = dict(locals(), anchor_noise=_parse_noise(anchor_noise))
    Targets.among(options)  # a mistake in them is reported before the slow imports
    check_sequence(sequence, method)

    from ardepth.cli.progress import show_progress
    from ardepth.jobs.run import complete_files
    from ardepth.runtime import cluster
    from ardepth.runtime.cache import enable_compilation_cache

    enable_compilation_cache()
    outcomes = complete_files(**vars(options.pop("sources")), **options, watch=show_progress)
    if cluster.total(sum(outcome.error is not None for outcome in outcomes)):
        raise typer.Exit(1)


def _parse_noise(text: str | None) -> float | str | None:
    try:
        return text if text is None or text == "auto" else float(text)
    except ValueError:
        raise ValueError(f"--anchor-noise takes a number or auto, not {text!r}") from None
