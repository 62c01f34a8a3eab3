"""Reads and writes the cameras in nerfstudio's transforms.json.

Its cameras are OpenGL's, which look along −z with y up, and its first pixel's centre is (0.5, 0.5).
"""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ardepth.io.calibration import make_camera, rigid
from ardepth.io.lenses import make_lens
from ardepth.problem.camera import Camera
from ardepth.problem.lens import OpenCVLens
from ardepth.runtime.files import Unusable, read_text, reading

TRANSFORMS = "transforms.json"
DEPTH_SCALE = 1000  # nerfstudio expects depth files in thousandths of the poses' unit
UNIT = "depth_unit_scale_factor"  # the field that holds 1 / DEPTH_SCALE
_FLIP = np.diag([1.0, -1, -1, 1])
_PERSPECTIVE = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")
_TERMS = ("k1", "k2", "k3", "k4", "p1", "p2")  # in the order of its distortion_params
_ORDER = {"OPENCV": ("k1", "k2", "p1", "p2", "k3"), "OPENCV_FISHEYE": _TERMS[:4]}  # OpenCV's


class Frame(NamedTuple):
    photo: Path
    depth: Path | None
    camera: Camera


class Scene(NamedTuple):
    frames: list[Frame]
    cloud: Path | None  # in the cameras' world
    depth_scale: float | None  # of the depth files, if the file states it


def is_transforms(source: str | Path | None) -> bool:
    """Whether `source` is a JSON file that lists frames."""
    path = Path(source or "")
    return path.suffix.lower() == ".json" and path.is_file() and b'"frames"' in path.read_bytes()


def read_transforms(path: str | Path) -> Scene:
    """Reads each frame's files and camera. As in nerfstudio, top-level fields take priority."""
    with reading(path, "nerfstudio's transforms.json") as path:

        def file(name: str | None) -> Path | None:
            return path.parent / name.replace("\\", "/") if name else None

        shared, frames = json.loads(read_text(path)), []
        if not (isinstance(shared, dict) and shared.get("frames")):
            raise Unusable("lists no frames")
        for number, own in enumerate(shared["frames"], 1):
            try:
                if not (photo := file(own.get("file_path"))):
                    raise Unusable("has no file_path")
                frames.append(Frame(photo, file(own.get("depth_file_path")), _camera(own | shared)))
            except KeyError as error:
                raise Unusable(f"frame {number} has no {error.args[0]}") from None
            except Unusable as error:
                raise Unusable(f"frame {number}: {error}") from None
        unit = shared.get(UNIT)
        if unit is not None and not (isinstance(unit, int | float) and 0 < unit < np.inf):
            raise Unusable(f"its {UNIT} must be a positive number, not {unit!r}")
        return Scene(frames, file(shared.get("ply_file_path")), unit and 1 / unit)


def _camera(fields: dict[str, Any]) -> Camera:
    numbers = np.array([fields[name] for name in ("w", "h", "fl_x", "fl_y", "cx", "cy")], float)
    camera = make_camera(numbers - [0, 0, 0, 0, 0.5, 0.5])
    pose = rigid(np.array([fields["transform_matrix"]], float))[0] @ _FLIP
    model = fields.get("camera_model", "OPENCV")
    model = "OPENCV" if model in _PERSPECTIVE else model
    if model not in _ORDER:
        raise Unusable(f"its camera_model, {model}, is not OPENCV or OPENCV_FISHEYE")
    values = fields.get("distortion_params") or [fields.get(name, 0) for name in _TERMS]
    terms = dict(zip(_TERMS, map(float, values), strict=True))
    if extra := [name for name in terms if terms[name] and name not in _ORDER[model]]:
        raise Unusable(f"the camera_model {model} has no {extra[0]}")
    lens = make_lens([terms[name] for name in _ORDER[model]], model.removeprefix("OPENCV_"))
    return dataclasses.replace(camera, from_world=np.linalg.inv(pose), lens=lens)


def camera_fields(camera: Camera) -> dict[str, Any]:
    """The fields of a frame in transforms.json, for a camera with a pose."""
    assert camera.shape and camera.from_world is not None
    lens = camera.lens or OpenCVLens((0, 0, 0, 0))
    if camera.spherical or not isinstance(lens, OpenCVLens) or any(lens.coefficients[5:]):
        raise Unusable("transforms.json cannot describe this lens: undistort the photos first")
    model = "OPENCV_FISHEYE" if lens.fisheye else "OPENCV"
    (fx, _, cx), (_, fy, cy), _ = camera.matrix.tolist()
    fields = {"camera_model": model, "w": camera.shape[1], "h": camera.shape[0]}
    fields |= {"fl_x": fx, "fl_y": fy, "cx": cx + 0.5, "cy": cy + 0.5}
    fields |= dict(zip(_ORDER[model], lens.coefficients, strict=False))
    return fields | {"transform_matrix": (np.linalg.inv(camera.from_world) @ _FLIP).tolist()}
