"""Where views come from, and how to read them."""

import dataclasses
import math
from pathlib import Path
from typing import Literal

import numpy as np

from ardepth.io.arrays import split_key
from ardepth.io.calibration import KITTI_RAW, is_typed
from ardepth.io.pictures import Exif
from ardepth.io.points import Decimal
from ardepth.priors import Model
from ardepth.problem.checks import check_choice
from ardepth.problem.prior import PriorKind

FILES = ("depth", "prior", "rgb", "confidence", "intrinsics", "calibration", "pose", "extrinsics")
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
    exif: Exif = "ask"
    stretch: bool = False
    decimal: Decimal = "auto"
    max_error: float = 2.5
    min_views: int = 3  # DN-Splatter asks for 5, which raised the error on a real street by 70 %

    def __post_init__(self) -> None:
        check_choice("prior_kind", self.prior_kind, PriorKind)
        check_choice("exif", self.exif, Exif)
        check_choice("decimal", self.decimal, Decimal)
        check_choice("depth_layout", self.depth_layout, Layout)
        check_scale("--depth-scale", self.depth_scale)
        if not isinstance(self.intrinsics, str | Path | None):  # numbers, as if they were typed
            numbers = np.ravel(self.intrinsics).astype(float)
            self.intrinsics = ",".join(np.format_float_positional(n) for n in numbers)
        if not (self.prior or self.rgb):
            raise ValueError("give a prior with --prior, or a photo with --rgb to predict one")
        if self.prior and self.model:
            raise ValueError("give either --prior or --model")
        if self.pose and self.extrinsics:
            raise ValueError("give either --pose or its inverse, --extrinsics")
        if self.calibration and (self.intrinsics or self.pose or self.extrinsics):
            raise ValueError("--calibration already gives the intrinsics and the pose")
        if (self.pose or self.extrinsics) and not self.intrinsics:
            raise ValueError("a pose needs --intrinsics as well")
        if self.min_confidence is not None and not self.confidence:
            raise ValueError("--min-confidence needs --confidence")
        depth = Path(self.depth)
        shared = depth in [Path(name) for name in (self.prior, self.rgb) if name]
        if shared and depth.is_file() and depth.suffix.lower() != ".npz":
            raise ValueError(
                f"{depth}: is both the measurements and the prior or photo; if one folder holds "
                "all, tell them apart with quoted patterns such as '*_depth.png'"
            )

    def files(self) -> list[Path]:
        """Every file that these name."""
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
