"""The camera that the options describe."""

import dataclasses

import numpy as np

from ardepth.captures.capture import fit_camera
from ardepth.captures.sources import Sources
from ardepth.io import calibration
from ardepth.io.lenses import make_lens
from ardepth.problem.camera import Camera, Shape
from ardepth.runtime.files import Unusable


def read_camera(sources: Sources, shape: Shape, found: Camera | None = None) -> Camera | None:
    """At the size `shape`, posed in the measurements' frame. Options replace what was `found`."""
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
    """`camera` at `pose`, which leads from it (or from KITTI's camera 0) to the world."""
    from_world = None if pose is None else np.linalg.inv(pose)
    if sources.calibration and from_world is not None:
        beside = calibration.read_kitti_calibration(sources.calibration, sources.camera, False)
        assert beside.from_world is not None
        from_world = beside.from_world @ from_world
    return dataclasses.replace(camera, from_world=from_world)
