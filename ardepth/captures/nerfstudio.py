"""Reads a nerfstudio scene as a capture: the photos and cameras in its transforms.json."""

import dataclasses
import os
from pathlib import Path

import numpy as np

from ardepth.captures.folder import FolderCapture, is_scan
from ardepth.captures.pairing import is_many
from ardepth.io.nerfstudio import DEPTH_SCALE, TRANSFORMS, is_transforms, read_transforms
from ardepth.problem.camera import Camera, Shape
from ardepth.problem.view import View
from ardepth.runtime.files import FileError


def find_transforms(path: Path) -> Path | None:
    """The transforms.json that `path` names: itself, or that of a folder with no depth maps."""
    if path.suffix.lower() == ".json" and not is_many(path):
        return path
    maps = (file for suffix in ("png", "npy", "exr") for file in path.glob(f"*.{suffix}"))
    return path / TRANSFORMS if is_transforms(path / TRANSFORMS) and not any(maps) else None


class NerfstudioCapture(FolderCapture):
    """The frames of a transforms.json.

    If the file is given as --depth, its depth maps are the measurements, or else its cloud is. If
    it is given as --pose, it supplies only the photos and the cameras.
    """

    def find_frames(self) -> None:
        own = find_transforms(Path(self.sources.depth))
        path = own or Path(self.sources.pose or "")
        refused = ("rgb", "intrinsics", "calibration", *["pose"] * bool(own))
        self.sources.refuse(refused, f"{path}, which gives the photos and the cameras")
        if self.sources.exif == "ask":  # nerfstudio reads the stored pixels
            self.sources = dataclasses.replace(self.sources, exif="ignore")
        scene, sources = read_transforms(path), self.sources
        self.cloud, self.shared = scene.cloud, [path]
        root = os.path.commonpath([frame.photo.parent.resolve() for frame in scene.frames])
        frames = {
            (frame.photo.parent.resolve().relative_to(root) / frame.photo.stem).as_posix(): frame
            for frame in scene.frames
        }
        if len(frames) < len(scene.frames):
            raise FileError(path, "two of its photos would be written under one name")
        one_scan = not own and is_scan(sources.depth) and not is_many(sources.depth)
        fields = ["prior", "confidence", *["depth"] * (not own and not one_scan)]
        if sources.every_photo and "depth" in fields:
            self.unmeasured = self.without_files([*frames], "depth")
        self.pair([*frames], fields, f"not in {path}", timed=False)
        mapped = any(frame.depth for frame in scene.frames)
        if own and not (mapped or scene.cloud):
            raise FileError(
                path,
                "has no depth_file_path or ply_file_path: give the measurements as --depth, and "
                "this file as --pose",
            )
        self.shared += [scene.cloud] if own and scene.cloud and not mapped else []
        self._cameras = {}
        for name, (photo, depth, camera) in frames.items():
            files: dict = {"rgb": photo}
            if own and mapped and not depth and sources.every_photo:
                self.unmeasured.add(name)
                depth = next(frame.depth for frame in scene.frames if frame.depth)  # for its format
            if own and mapped and not depth:
                self.unpaired[name] = f"{path}: has no depth_file_path for {photo.name}"
            elif own:
                files["depth"] = depth or scene.cloud
                if depth:
                    usual = DEPTH_SCALE if depth.suffix.lower() == ".png" else None
                    files["depth_scale"] = sources.depth_scale or scene.depth_scale or usual
            self.frames[name] = dataclasses.replace(self.frames[name], **files)
            assert camera.from_world is not None
            self.poses[name] = np.linalg.inv(camera.from_world)
            self._cameras[name] = dataclasses.replace(camera, from_world=None)
            self.listed += [file.parent for file in (photo, depth) if file]

    def find_poses(self) -> None:
        """`find_frames` has already taken the poses from the file."""

    def has_cameras(self) -> bool:
        return True

    def measure(self, name: str, shape: Shape, found: Camera | None = None) -> View:
        return super().measure(name, shape, self._cameras[name])
