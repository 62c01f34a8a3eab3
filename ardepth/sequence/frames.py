"""Checks a sequence's input, and turns each frame into a `Frame`."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ardepth.default.view import SKETCH, cells_over
from ardepth.io.calibration import rigid
from ardepth.problem.camera import Camera, Shape
from ardepth.problem.checks import as_maps, as_measurements, as_real
from ardepth.problem.view import Noise, View
from ardepth.runtime.files import Unusable


class Frame(NamedTuple):
    """One frame's input: `complete`'s arguments, a camera and a grey photo."""

    arguments: dict[str, Any]  # of `complete`
    camera: Camera  # at the sketch's size, as the photo is
    grey: np.ndarray | None

    @classmethod
    def of_mapping(cls, given: Mapping[str, Any]) -> Frame:
        arguments = dict(given)
        if "pose" not in given and given.get("rgb") is None:
            raise ValueError("each frame of a sequence needs its pose, or else its photo as rgb")
        intrinsics, pose, rgb = (arguments.pop(key, None) for key in ("intrinsics", "pose", "rgb"))
        if arguments.get("prior") is None:
            raise ValueError("each frame of a sequence needs a prior")
        shape = np.shape(arguments["prior"])
        if arguments.get("sparse") is None:
            arguments["sparse"] = np.zeros(shape, np.float32)
        return cls._of(arguments, Camera(_as_intrinsics(intrinsics), shape, _inverse(pose)), rgb)

    @classmethod
    def of_view(cls, view: View, anchor_noise: Noise = None) -> Frame:
        """Makes a frame from a view, whose `from_world` must be in the shared world, or None."""
        if view.camera is None:
            raise ValueError("a sequence needs the camera's --intrinsics")
        camera = dataclasses.replace(view.camera, shape=view.measurements.shape)
        return cls._of(view.arguments(anchor_noise), camera, view.rgb)

    @classmethod
    def _of(cls, arguments: dict[str, Any], camera: Camera, rgb: Any) -> Frame:
        if arguments.pop("method", "default") != "default":
            raise ValueError("a sequence needs the default method, not the paper's")
        assert camera.shape
        maps = as_maps(arguments.get("valid"), prior=arguments["prior"])
        arguments["prior"], arguments["valid"] = map(np.asarray, maps)
        arguments["sparse"] = np.asarray(as_measurements(arguments["sparse"], camera.shape))
        sketch = tuple(SKETCH * n for n in cells_over(camera.shape))
        grey = None if rgb is None else _as_grey(rgb, camera.shape, sketch)
        return cls(arguments, camera.resized(sketch), grey)


def _as_intrinsics(intrinsics: Any) -> np.ndarray:
    if intrinsics is None:
        raise ValueError("each frame of a sequence needs its intrinsics, a 3×3 matrix")
    matrix = np.asarray(as_real("intrinsics", np.asarray(intrinsics), np.float64))
    usable = matrix.shape == (3, 3) and np.isfinite(matrix).all() and min(matrix.diagonal()) > 0
    if not usable or not np.allclose(matrix[2], [0, 0, 1]):
        raise ValueError(
            f"intrinsics must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], not {matrix.tolist()}"
        )
    return matrix


def _inverse(pose: Any) -> np.ndarray | None:
    """Inverts a camera-to-world pose. It gives None for NaN or infinity, a tracker's lost frame."""
    if pose is None:
        return None
    matrix = np.asarray(as_real("pose", np.asarray(pose), np.float64))
    if matrix.shape not in ((4, 4), (3, 4)):
        raise ValueError(f"pose must be a 4×4 matrix from camera to world, not {matrix.shape}")
    if not np.isfinite(matrix).all():
        return None
    try:
        return np.linalg.inv(rigid(matrix[None])[0])
    except Unusable:
        raise ValueError(
            "pose must be a rotation and a translation, [[R, t], [0, 0, 0, 1]]: this one is "
            "scaled, mirrored or transposed"
        ) from None


def _as_grey(rgb: Any, shape: Shape, sketch: Shape) -> np.ndarray:
    photo = np.asarray(rgb)
    if photo.dtype != np.uint8 or photo.shape not in (shape, (*shape, 3)):
        raise ValueError(f"rgb must be {(*shape, 3)} uint8, not {photo.shape} {photo.dtype}")
    grey = Image.fromarray(photo).convert("L")
    return np.asarray(grey.resize((sketch[1], sketch[0]), Image.Resampling.BILINEAR))
