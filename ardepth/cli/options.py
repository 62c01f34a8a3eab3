"""The input options that `ardepth complete` and `ardepth explore` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ardepth.captures.sources import USUAL_SCALES, Clock, Layout, Sources
from ardepth.io.lenses import LensModel
from ardepth.io.pictures import Exif
from ardepth.io.points import Decimal
from ardepth.priors import DEFAULT_MODEL, MODELS
from ardepth.problem.prior import PriorKind


def option(panel: str, text: str, *names: str) -> Any:
    """A typer option whose help `text` is shown in `panel`."""
    return typer.Option(*names, help=text, rich_help_panel=panel)


_MEASUREMENTS, _PRIOR, _CAMERA, _RECORDING = "Measurements", "Prior", "Camera", "Recording"

# One annotation for each field of `Sources`, which holds the defaults.
INPUT_OPTIONS: dict[str, Any] = {
    "depth": Annotated[
        Path,
        option(
            _MEASUREMENTS,
            "A depth map (.png, .npy, .npz, .tif, .pfm, .exr; 0 means none), a list of u, v, depth "
            "(.csv, .npy), a scan (.bin, .ply, .pcd, .las, .laz, .csv), a ROS bag (.bag, .mcap, or "
            "its folder), a COLMAP model or a transforms.json. FILE.npz:NAME picks an array.",
        ),
    ],
    "depth_scale": Annotated[
        float | None,
        option(_MEASUREMENTS, f"The measurements' units per metre, such as {USUAL_SCALES}."),
    ],
    "depth_layout": Annotated[
        Layout, option(_MEASUREMENTS, "What an array or a table holds, if that is ambiguous.")
    ],
    "max_error": Annotated[
        float, option(_MEASUREMENTS, "A COLMAP point's largest reprojection error, in pixels.")
    ],
    "min_views": Annotated[
        int, option(_MEASUREMENTS, "The fewest images that must observe a COLMAP point.")
    ],
    "confidence": Annotated[
        Path | None, option(_MEASUREMENTS, "A map of the sensor's confidence in each pixel.")
    ],
    "min_confidence": Annotated[
        float | None,
        option(_MEASUREMENTS, "The least confidence to keep; by default, any above 0."),
    ],
    "decimal": Annotated[
        Decimal, option(_MEASUREMENTS, "A CSV file's decimal mark, if it is ambiguous.")
    ],
    "prior": Annotated[
        Path | None, option(_PRIOR, "A monocular model's raw depth or disparity map.")
    ],
    "rgb": Annotated[
        Path | None,
        option(
            _PRIOR,
            "The photo or video. It sets the output's size; without --prior, a model runs on it.",
        ),
    ],
    "model": Annotated[
        str | None,
        option(_PRIOR, f"An ONNX file, or one of {', '.join(MODELS)}; else {DEFAULT_MODEL}."),
    ],
    "prior_kind": Annotated[
        PriorKind,
        option(
            _PRIOR,
            "What the prior holds. auto tells depth from disparity by the measurements, and metric "
            "means metres.",
        ),
    ],
    "keep_zeros": Annotated[
        bool,
        option(_PRIOR, "Zeros in the prior are predictions (Marigold), not sky.", "--keep-zeros"),
    ],
    "exif": Annotated[Exif, option(_PRIOR, "Whether to turn a photo that is tagged as rotated.")],
    "stretch": Annotated[
        bool,
        option(_PRIOR, "The files show one view although their aspect ratios differ.", "--stretch"),
    ],
    "intrinsics": Annotated[
        Path | None,
        option(
            _CAMERA,
            "The photo's intrinsics: fx,fy,cx,cy or width,height,fx,fy,cx,cy, or a text, JSON or "
            "YAML file.",
        ),
    ],
    "distortion": Annotated[
        str | None, option(_CAMERA, "OpenCV's k1,k2,p1,p2,k3 and so on, or a fisheye's k1 to k4.")
    ],
    "lens": Annotated[
        LensModel, option(_CAMERA, "The distortion's model, or that the photo is rectified.")
    ],
    "pose": Annotated[
        Path | None,
        option(
            _CAMERA,
            "The motion from the camera to the scan or world: a 4×4 matrix, a trajectory (TUM's, "
            "KITTI's, or one matrix per line) or a transforms.json.",
        ),
    ],
    "extrinsics": Annotated[
        Path | None,
        option(_CAMERA, "A 4×4 matrix from the scan, depth camera or world to the camera."),
    ],
    "depth_intrinsics": Annotated[
        Path | None,
        option(_CAMERA, "The intrinsics of a separate depth camera. It needs --extrinsics."),
    ],
    "calibration": Annotated[
        Path | None,
        option(_CAMERA, "KITTI's calibration: an object or odometry file, or the raw folder."),
    ],
    "camera": Annotated[int, option(_CAMERA, "KITTI's camera number.")],
    "rgb_topic": Annotated[
        str | None, option(_RECORDING, "The topic of a bag's photos, if it has several.")
    ],
    "depth_topic": Annotated[
        str | None,
        option(_RECORDING, "The topic of a bag's depth images or clouds, if it has several."),
    ],
    "clock": Annotated[
        Clock, option(_RECORDING, "Pair a bag's messages by their stamps, or by their arrival.")
    ],
    "every_photo": Annotated[
        bool, option(_RECORDING, "Keep the photos that have no measurements too.", "--every-photo")
    ],
    "max_gap": Annotated[
        float | None,
        option(
            _RECORDING,
            "The most seconds between a photo and its measurements. The default is half a frame "
            "period, from 0.02 to 0.05.",
        ),
    ],
}


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's first parameter, a `Sources`, with one option for each of its fields."""
    fields = inspect.signature(Sources).parameters
    _, *own = inspect.signature(command).parameters.values()
    parameters = [fields[name].replace(annotation=kind) for name, kind in INPUT_OPTIONS.items()]
    parameters += [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]

    @functools.wraps(command)
    def wrapper(**options: Any) -> None:
        given = {name: options.pop(name) for name in INPUT_OPTIONS if name in options}
        command(Sources(**given), **options)

    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
