"""Reads a COLMAP model's registered images as a capture, with photos or priors from folders."""

import dataclasses
from pathlib import Path

import numpy as np

from ardepth.captures.capture import fit_camera
from ardepth.captures.folder import NO_PHOTO, FolderCapture
from ardepth.captures.sources import CAMERA_FILES, Sources
from ardepth.io.colmap import RegisteredImage, find_model, read_colmap
from ardepth.problem.camera import Camera, Shape
from ardepth.problem.measurements import Measurements
from ardepth.problem.view import View
from ardepth.runtime.files import FileError

ENOUGH = 20  # if --min-views leaves an image fewer points, it also gets points with fewer views


class ColmapCapture(FolderCapture):
    """The images of a COLMAP model. Their measurements are the reliable 3-D points they see."""

    def find_frames(self) -> None:
        refused = *CAMERA_FILES, "confidence", "depth_scale", "distortion"
        self.sources.refuse(refused, "a COLMAP model")
        if not (self.sources.prior or self.sources.rgb):
            raise ValueError(NO_PHOTO)
        if self.sources.exif == "ask":  # COLMAP's keypoints are in the stored pixels
            self.sources = dataclasses.replace(self.sources, exif="ignore")
        self.shared = find_model(Path(self.sources.depth))
        model = read_colmap(self.sources.depth)
        counts = f"{len(model.views)} images, {model.points} points"
        self.summary = f"COLMAP model: {counts}, reprojection error {model.error:.2f} px"
        self.images: dict[str, RegisteredImage] = {}  # by frame
        for image, (camera, points) in model.views.items():
            name = Path(image).with_suffix("").as_posix()
            if name in self.images:
                raise FileError(self.sources.depth, f"two images would both be written as {name}")
            self.images[name] = RegisteredImage(camera, _reliable(points, self.sources))
        self.pair([*self.images], ("prior", "rgb"), "not registered in the model", timed=False)

    def has_cameras(self) -> bool:
        return True

    def has_poses(self) -> bool:
        return True

    def measure(self, name: str, shape: Shape, found: Camera | None = None) -> View:
        camera, points = self.images[name]
        return View(name, points.resized(shape), fit_camera(self.frames[name], camera, shape))


def _reliable(points: Measurements, sources: Sources) -> Measurements:
    assert points.error is not None
    points = points.listed(points.error <= sources.max_error)
    assert points.track_length is not None
    longest = np.sort(points.track_length)[-ENOUGH:]
    return points.listed(points.track_length >= longest.min(initial=sources.min_views))
