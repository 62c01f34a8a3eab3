"""ETH3D's high-resolution training scenes."""

from functools import partial
from pathlib import Path

import numpy as np

from ardepth.evaluation.datasets.entry import Entry, Options, colmap_cameras, frame_of
from ardepth.evaluation.frames import Frame, known_depth
from ardepth.problem.camera import Camera
from ardepth.runtime.files import Unusable, reading

ADDRESS = "https://www.eth3d.net/datasets"
LAYOUT = "<scene>/{images/dslr_images,ground_truth_depth/dslr_images,dslr_calibration_jpg}/"
BLOCK = 8
NOTE = f"means of {BLOCK}×{BLOCK} blocks; normals ignore the lens distortion"


def find(folder: Path, options: Options) -> list[Entry]:
    """One scene. Depth is registered to the distorted photos, so the undistorted ones go unused."""
    entries = []
    for depth in sorted(folder.glob("ground_truth_depth/dslr_images/[!.]*.JPG")):
        model, photo = folder / "dslr_calibration_jpg", folder / "images/dslr_images" / depth.name
        files = depth, photo, model / "cameras.txt", model / "images.txt"
        name = f"ETH3D/{folder.name}_{depth.stem}"
        entries.append(
            Entry(name, partial(_read, depth, photo, model), files, NOTE, scene=folder.name)
        )
    return entries


def _read(depth_file: Path, photo: Path, model: Path) -> Frame:
    with reading(depth_file, "raw float32 depth"):  # despite its name
        camera = colmap_cameras(model).get(depth_file.name)
        if camera is None or camera.shape is None:
            raise Unusable(f"has no camera in {model}")
        depth = np.fromfile(depth_file, "<f4").reshape(camera.shape)
    # Each laser point fills one pixel, so at full size no pixel has the neighbours for a normal.
    rows, columns = (side // BLOCK for side in depth.shape)
    depth = known_depth(depth[: rows * BLOCK, : columns * BLOCK])
    total, count = (
        a.reshape(rows, BLOCK, -1).sum(1, np.float32).reshape(rows, columns, BLOCK).sum(2)
        for a in (depth, depth > 0)
    )
    intrinsics = Camera(camera.matrix, depth.shape).resized((rows, columns)).matrix
    return frame_of(total / np.maximum(count, 1), intrinsics, photo)
