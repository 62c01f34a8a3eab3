"""The options that name the input files, and say how to read them."""

import dataclasses
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from ardepth.io.arrays import split_key
from ardepth.io.calibration import KITTI_RAW, is_typed
from ardepth.io.lenses import LensModel
from ardepth.io.pictures import Exif
from ardepth.io.points import Decimal
from ardepth.io.ros.bag import BAG_SUFFIXES
from ardepth.priors import Model
from ardepth.problem.choices import check_choice
from ardepth.problem.prior import PriorKind

CAMERA_FILES = ("intrinsics", "calibration", "pose", "extrinsics", "depth_intrinsics")
FILES = ("depth", "prior", "rgb", "confidence", *CAMERA_FILES)
Clock = Literal["stamp", "recorded"]
Layout = Literal["auto", "map", "points", "scan"]
USUAL_SCALES = (
    "1000 (millimetres: RealSense D400, iPhone, Kinect, ROS), 256 (KITTI, VOID), 5000 (TUM), "
    "4000 (L515), 10000 (D405)"
)


@dataclasses.dataclass(kw_only=True)
class Sources:
    """The input options of `ardepth complete`, under the same names. See docs/files.md."""

    depth: Path | str
    prior: Path | str | None = None
    rgb: Path | str | None = None
    model: Model | Path | str | None = None
    prior_kind: PriorKind = "auto"
    keep_zeros: bool = False
    depth_scale: float | None = None
    depth_layout: Layout = "auto"
    confidence: Path | str | None = None
    min_confidence: float | None = None
    intrinsics: Path | str | None = None
    calibration: Path | str | None = None
    camera: int = 2
    pose: Path | str | None = None
    extrinsics: Path | str | None = None
    distortion: str | None = None
    lens: LensModel = "auto"
    depth_intrinsics: Path | str | None = None
    rgb_topic: str | None = None
    depth_topic: str | None = None
    clock: Clock = "stamp"
    max_gap: float | None = None
    every_photo: bool = False
    exif: Exif = "ask"
    stretch: bool = False
    decimal: Decimal = "auto"
    max_error: float = 2.5
    min_views: int = 3  # docs/files.md says why this is not DN-Splatter's 5

    def __post_init__(self) -> None:
        check_choice("prior_kind", self.prior_kind, PriorKind)
        check_choice("exif", self.exif, Exif)
        check_choice("decimal", self.decimal, Decimal)
        check_choice("depth_layout", self.depth_layout, Layout)
        check_scale("--depth-scale", self.depth_scale)
        check_choice("lens", self.lens, LensModel)
        check_choice("clock", self.clock, Clock)
        for field in ("intrinsics", "depth_intrinsics", "distortion"):
            if not isinstance(value := getattr(self, field), str | Path | None):  # as if typed
                numbers = np.ravel(value).astype(float)
                setattr(self, field, ",".join(np.format_float_positional(n) for n in numbers))
        if self.max_gap is not None and not self.max_gap >= 0:
            raise ValueError(f"--max-gap must be a number of seconds, not {self.max_gap}")
        if self.prior and self.model:
            raise ValueError("give either --prior or --model")
        if self.calibration and (self.intrinsics or self.extrinsics or self.distortion):
            raise ValueError("--calibration already gives the intrinsics and the extrinsics")
        if self.distortion and self.lens == "rectified":
            raise ValueError("a photo that is rectified has no --distortion")
        if self.min_confidence is not None and not self.confidence:
            raise ValueError("--min-confidence needs --confidence")
        depth = Path(self.depth)
        shared = depth in [Path(name) for name in (self.prior, self.rgb) if name]
        if shared and depth.is_file() and depth.suffix.lower() not in (".npz", *BAG_SUFFIXES):
            raise ValueError(
                f"{depth}: is both the measurements and the prior or photo; if one folder holds "
                "all, tell them apart with quoted patterns such as '*_depth.png'"
            )

    def check_files(self) -> None:
        """Raises if a camera option is given without the --intrinsics that it needs."""
        if (self.pose or self.extrinsics) and not (self.intrinsics or self.calibration):
            raise ValueError("a pose needs --intrinsics as well")
        if self.distortion and not self.intrinsics:
            raise ValueError("--distortion needs --intrinsics as well")

    def refuse(self, fields: Iterable[str], source: str) -> None:
        """Raises if one of these options is given."""
        for field in fields:
            if getattr(self, field):
                raise ValueError(f"--{field.replace('_', '-')} does not apply to {source}")

    def files(self) -> list[Path]:
        """Every file that these options name."""
        given = [name for field in FILES if (name := getattr(self, field)) and not is_typed(name)]
        files = [split_key(name)[0] for name in given]
        if isinstance(self.model, str | Path):
            files.append(Path(self.model))
        if self.calibration:
            path = Path(self.calibration)
            if path.is_dir() or path.name in KITTI_RAW:
                files += [(path if path.is_dir() else path.parent) / name for name in KITTI_RAW]
        return [file for file in files if not file.is_dir()]


def check_scale(option: str, scale: float | None) -> None:
    """Raises unless `scale` is None or a positive number."""
    if scale is not None and not 0 < scale < math.inf:
        raise ValueError(f"{option} must be a positive number of units per metre, not {scale}")
