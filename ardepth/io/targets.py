"""Where a frame's results go, and in which units."""

import dataclasses
from pathlib import Path
from typing import Literal

from ardepth.io.loading import Inputs
from ardepth.io.maps import check_writable
from ardepth.io.sources import Sources
from ardepth.io.units import USUAL_SCALES, check_scale
from ardepth.problem.checks import check_choice
from ardepth.runtime.files import FileError

Format = Literal["auto", "npy", "npz", "png", "tif", "pfm", "exr", "3dgs", "dn-splatter"]
# The files beside the depth map, with the extension that each gets in a folder.
EXTRAS = {"uncertainty": ".npy", "preview": ".png", "report": ".json", "cloud": ".ply"}
_TIFF = {".tif", ".tiff"}


@dataclasses.dataclass(frozen=True)
class Targets:
    """The output options of `ardepth complete`, under the same names. See docs/files.md."""

    output: Path | str
    uncertainty: Path | str | None = None
    preview: Path | str | None = None
    report: Path | str | None = None
    cloud: Path | str | None = None
    format: Format = "auto"
    output_scale: float | None = None

    def __post_init__(self) -> None:
        check_choice("format", self.format, Format)
        check_scale("--output-scale", self.output_scale)
        if self.output_scale and self.format in ("3dgs", "dn-splatter"):
            raise ValueError(f"--format {self.format} has its own units: drop --output-scale")

    def paths(self) -> dict[str, Path]:
        """The outputs that are asked for, by field."""
        return {name: Path(path) for name in ("output", *EXTRAS) if (path := getattr(self, name))}

    def check_formats(self) -> None:
        """Raises unless each file's extension suits its content."""
        paths = self.paths()
        suffix = paths["output"].suffix.lower()
        check_writable(self.output, integer=suffix == ".png" or bool(self.output_scale))
        if self.uncertainty:
            check_writable(self.uncertainty, integer=False)
        for name, allowed in (("preview", ".png .jpg"), ("report", ".json"), ("cloud", ".ply")):
            if name in paths and paths[name].suffix.lower() not in allowed.split():
                raise FileError(paths[name], f"the {name} must be {' or '.join(allowed.split())}")


def integer_scale(sources: Sources, inputs: Inputs, targets: Targets) -> float | None:
    """What depth is multiplied by to be written as integers; None if it is written as floats.

    Raises wherever that would take a guess at units or at the camera.
    """
    suffix = Path(targets.output).suffix.lower()
    if targets.cloud and inputs.camera is None:
        raise FileError(targets.cloud, "a point cloud needs --intrinsics")
    if inputs.integer and not sources.depth_scale:
        stays_integer = suffix == ".png" or {suffix, Path(sources.depth).suffix.lower()} <= _TIFF
        if stays_integer and not (targets.cloud or targets.output_scale):
            return 1
        raise FileError(
            sources.depth,
            "holds integers in unknown units, so floats, a cloud or other units need "
            f"--depth-scale, its units per metre: usually {USUAL_SCALES}",
        )
    if targets.output_scale or suffix != ".png" or targets.format == "3dgs":
        return targets.output_scale
    if inputs.integer:
        return sources.depth_scale
    raise FileError(
        targets.output,
        "a 16-bit PNG of float measurements needs --output-scale, its units per metre: usually "
        f"{USUAL_SCALES}. Pass --depth-scale only if the measurements are not in metres",
    )
