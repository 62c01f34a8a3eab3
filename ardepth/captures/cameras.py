"""Builds the photo's camera from the camera options."""

import dataclasses

import numpy as np

from ardepth.captures.capture import fit_camera
from ardepth.captures.pairing import is_many
from ardepth.captures.sources import Sources
from ardepth.io import calibration
from ardepth.io.lenses import make_lens
from ardepth.problem.camera import Camera, Shape
from ardepth.runtime.files import Unusable


def check_camera_files(sources: Sources) -> None:
    """Reads the camera files that all frames share, so that a bad one is reported only once."""
    if sources.intrinsics and not is_many(sources.intrinsics):
        calibration.read_intrinsics(sources.intrinsics, sources.lens)
    if sources.depth_intrinsics and not is_many(sources.depth_intrinsics):
        calibration.read_intrinsics(sources.depth_intrinsics)
    if sources.extrinsics and not is_many(sources.extrinsics):
        calibration.read_pose(sources.extrinsics)


def read_camera(sources: Sources, shape: Shape, found: Camera | None = None) -> Camera | None:
    """The photo's camera for an image of size `shape`, with its pose relative to the depth sensor.

    `found` is the camera that the recording gives, and the options override it.
    """
    if sources.calibration:
        camera = calibration.read_kitti_calibration(sources.calibration, sources.camera)
        return fit_camera(sources, calibration.crop_kitti(camera, shape), shape)
    if sources.intrinsics:
        found = calibration.read_intrinsics(sources.intrinsics, sources.lens)
    if found is None:
        return None
    if sources.distortion:
        try:
            model = "" if sources.lens == "auto" else sources.lens
            lens = make_lens(calibration.parse_numbers(sources.distortion), model)
        except Unusable as error:
            raise ValueError(f"--distortion {sources.distortion}: {error}") from None
        found = dataclasses.replace(found, lens=lens)
    if sources.extrinsics:
        found = dataclasses.replace(found, from_world=calibration.read_pose(sources.extrinsics))
    return fit_camera(sources, found, shape)


def place(sources: Sources, camera: Camera, pose: np.ndarray | None) -> Camera:
    """Gives `camera` a pose in the world. With --calibration, `pose` is KITTI's camera 0's."""
    from_world = None if pose is None else np.linalg.inv(pose)
    if sources.calibration and from_world is not None:
        beside = calibration.read_kitti_calibration(sources.calibration, sources.camera, False)
        assert beside.from_world is not None
        from_world = beside.from_world @ from_world
    return dataclasses.replace(camera, from_world=from_world)
