"""The options that name the output files."""

import dataclasses
from pathlib import Path
from typing import Any, Literal

from ardepth.captures.sources import check_scale
from ardepth.problem.choices import check_choice

Format = Literal[
    "auto", "npy", "npz", "png", "tif", "pfm", "exr", "3dgs", "dn-splatter", "nerfstudio"
]
TRAINERS = {"3dgs": ".png", "dn-splatter": "_aligned.npy"}  # and how their files' names end
# The files beside the depth map, with the extension that each gets in a folder.
EXTRAS = {"uncertainty": ".npy", "preview": ".png", "report": ".json", "cloud": ".ply"}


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
        if self.output_scale and self.format in (*TRAINERS, "nerfstudio"):
            raise ValueError(f"--format {self.format} has its own units: drop --output-scale")

    @classmethod
    def among(cls, options: dict[str, Any]) -> Targets:
        """Picks the output options out of all `options`."""
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: options[name] for name in names if name in options})

    @property
    def estimated(self) -> bool:
        """Whether an output needs each frame's uncertainty."""
        return bool(self.uncertainty or self.report or self.cloud)

    def paths(self) -> dict[str, Path]:
        """The outputs that are asked for, by field."""
        return {name: Path(path) for name in ("output", *EXTRAS) if (path := getattr(self, name))}
