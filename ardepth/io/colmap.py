"""COLMAP's sparse models: each registered image's camera and the points that it observes."""

import copy
import dataclasses
import itertools
import mmap
import re
import struct
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from ardepth.io.lenses import make_lens
from ardepth.problem.camera import Camera, transform_points
from ardepth.problem.lens import Lens, OpenCVLens, Pair
from ardepth.problem.measurements import Measurements
from ardepth.runtime.extras import require
from ardepth.runtime.files import Unusable, check_size, reading

_PARTS = ("cameras", "images", "points3D", "rigs", "frames")


class RegisteredImage(NamedTuple):
    """An image's camera, and every point that it observes, at the camera's size."""

    camera: Camera
    measurements: Measurements


class SparseModel(NamedTuple):
    """A reconstruction, in its own arbitrary units."""

    views: dict[str, RegisteredImage]  # by image name
    points: int
    error: float  # reprojection error in pixels, averaged over the observations


def find_model(folder: Path) -> list[Path]:
    """The files of the model in `folder` or its sub-folder 0, sparse or sparse/0, if any."""
    for below, suffix in itertools.product((".", "0", "sparse", "sparse/0"), (".bin", ".txt")):
        files = [folder / below / f"{part}{suffix}" for part in _PARTS]
        if sum(file.is_file() for file in files[:3]) >= 2:
            return files[:3] + [file for file in files[3:] if file.is_file()]
    return []


def read_colmap(folder: str | Path) -> SparseModel:
    """Reads a binary or text model."""
    pycolmap = require("pycolmap", "colmap")
    with reading(folder, "a COLMAP model") as folder:
        files = find_model(folder)
        if not files:
            raise Unusable("holds no COLMAP model (cameras, images and points3D, as .bin or .txt)")
        for file in files:
            with reading(file, "part of a COLMAP model"):
                if file.suffix == ".bin":
                    _check_length(file, pycolmap)
        model = pycolmap.Reconstruction()
        (model.read_binary if files[0].suffix == ".bin" else model.read_text)(str(files[0].parent))
        points = {n: (*p.xyz, p.error, p.track.length()) for n, p in model.points3D.items()}
        images = [image for image in model.images.values() if image.has_pose]
        if not (images and points):
            raise Unusable("the model has no registered image or no point")
        for name in (PurePosixPath(image.name) for image in images):
            if name.is_absolute() or ".." in name.parts:  # outputs are named after it
                raise Unusable(f"the image name {name} leads out of its folder")
        views = _with_sigma({image.name: _view(image, points) for image in images}, points)
        errors, lengths = np.array([*points.values()])[:, 3:].T
        error = float(np.average(errors, weights=lengths))
        return SparseModel(dict(sorted(views.items())), len(points), error)


def _view(image: Any, points: dict[int, tuple[float, ...]]) -> RegisteredImage:
    lens = copy.copy(image.camera)  # the copy outlives the reconstruction
    check_size(shape := (lens.height, lens.width))
    from_world = np.vstack([image.cam_from_world().matrix(), [0, 0, 0, 1]])
    seen = image.get_observation_points2D()
    track = np.array([point.point3D_id for point in seen], np.int64)
    known = np.reshape([points[number] for number in track.tolist()], (-1, 5))
    position = transform_points(known[:, :3], from_world)
    if spherical := lens.is_spherical():
        (h, w), depth = shape, np.linalg.norm(position, axis=1)
        matrix = np.array([[w / (2 * np.pi), 0, w / 2], [0, h / np.pi, h / 2], [0, 0, 1]])
    else:
        matrix, depth = lens.calibration_matrix(), position[:, 2]
    # COLMAP puts the first pixel's centre at (0.5, 0.5).
    matrix = matrix - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    u, v = np.reshape([point.xy for point in seen], (-1, 2)).T - 0.5
    tracks: dict = {"track": track, "error": known[:, 3], "track_length": known[:, 4].astype(int)}
    measurements = Measurements(shape, u, v, depth.astype(np.float32), **tracks)
    camera = Camera(matrix, shape, from_world, None if spherical else _lens(lens), spherical)
    return RegisteredImage(camera, measurements)


def _with_sigma(
    views: dict[str, RegisteredImage], points: dict[int, tuple[float, ...]]
) -> dict[str, RegisteredImage]:
    """Gives each measurement its relative noise, σ/depth = error/(f·√Σθ²).

    θ is the angle between each ray to the point and the mean of those rays. A point that few images
    see fits them too well, so its reprojection error is taken as at least the model's median.
    """
    numbers, known = np.array(sorted(points)), np.array([points[n] for n in sorted(points)])
    rays, counts, places = np.zeros((len(known), 3)), np.zeros(len(known)), {}
    for name, (camera, seen) in views.items():
        assert camera.from_world is not None and seen.track is not None
        places[name] = at = np.searchsorted(numbers, seen.track)
        ray = known[at, :3] - np.linalg.inv(camera.from_world)[:3, 3]
        np.add.at(rays, at, ray / np.linalg.norm(ray, axis=1, keepdims=True).clip(1e-12))
        np.add.at(counts, at, 1)
    spread = np.sqrt(np.maximum(counts - np.sum(rays**2, 1) / counts.clip(1), 1e-12))
    errors = known[:, 3]
    pixels = errors.clip(np.median(errors)) / spread
    return {
        name: RegisteredImage(
            camera,
            dataclasses.replace(
                seen, sigma=(pixels[places[name]] / camera.matrix[0, 0]).clip(0, 1)
            ),
        )
        for name, (camera, seen) in views.items()
    }


def _lens(camera: Any) -> Lens | None:
    model, terms = camera.model.name, camera.params[camera.extra_params_idxs()].tolist()
    if re.fullmatch("(SIMPLE_)?(PINHOLE|RADIAL)|(FULL_)?OPENCV", model):
        return make_lens(terms + [0] * (4 - len(terms)), "opencv")
    if re.fullmatch("((SIMPLE_)?RADIAL|OPENCV)_FISHEYE", model):
        return make_lens(terms + [0] * (4 - len(terms)), "fisheye")
    return _OwnLens(camera)


def lens_fields(lens: Lens | None) -> dict[str, Any]:
    """Turns a lens into plain values that can be stored. `lens_of` turns them back."""
    if isinstance(lens, _OwnLens):
        return {"model": lens.camera.model.name, "params": lens.camera.params.tolist()}
    return dataclasses.asdict(lens) if isinstance(lens, OpenCVLens) else {}


def lens_of(fields: dict[str, Any]) -> Lens | None:
    if "model" in fields:
        return _OwnLens(require("pycolmap", "colmap").Camera(**fields))
    return OpenCVLens(tuple(fields["coefficients"]), fields["fisheye"]) if fields else None


class _OwnLens(NamedTuple):
    """A COLMAP lens model that OpenCV does not have."""

    camera: Any

    def distort(self, x: np.ndarray, y: np.ndarray) -> Pair:
        (fx, _, cx), (_, fy, cy), _ = self.camera.calibration_matrix()
        u, v = self.camera.img_from_cam(np.c_[x, y, np.ones(len(x))]).T
        return (u - cx) / fx, (v - cy) / fy

    def undistort(self, x: np.ndarray, y: np.ndarray) -> Pair:
        (fx, _, cx), (_, fy, cy), _ = self.camera.calibration_matrix()
        x, y = self.camera.cam_from_img(np.c_[fx * x + cx, fy * y + cy]).T
        return x, y


def _check_length(path: Path, pycolmap: Any) -> None:
    """Raises if a binary file is cut short. On such a file, pycolmap hangs or invents values."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def last(layout: str) -> int:
            return struct.unpack(layout, data.read(struct.calcsize(layout)))[-1]

        def camera() -> int:
            model = pycolmap.CameraModelId(last("<4xi16x"))
            return 8 * len(pycolmap.Camera.create_from_model_id(0, model, 1, 1, 1).params)

        def image() -> int:
            data.seek(data.find(b"\0", data.tell() + 64))  # the end of its name
            return 24 * last("<xQ")

        def rig() -> int:
            sensors = last("<4xI")
            data.seek(8 if sensors else 0, 1)
            for _ in range(sensors - 1):
                data.seek(56 * last("<8x?"), 1)
            return 0

        # Each reads the start of a record, and says how many bytes of it are left.
        records: dict[str, Callable[[], int]] = {
            "cameras": camera,
            "images": image,
            "points3D": lambda: 8 * last("<43xQ"),
            "rigs": rig,
            "frames": lambda: 16 * last("<64xI"),
        }
        for _ in range(last("<Q")):
            data.seek(records[path.stem](), 1)
