"""DIODE's indoor validation views."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from ardepth.evaluation.datasets.entry import Entry, Options, frame_of, pinhole
from ardepth.evaluation.frames import Frame, known_depth
from ardepth.io.maps import read_map
from ardepth.problem.camera import Camera

ADDRESS = "https://diode-dataset.org"
LAYOUT = "val/indoors/scene_*/scan_*/<view>{.png,_depth.npy,_depth_mask.npy}"
FOCAL_LENGTHS = {"published": (886.81, 927.06), "fitted": (1322.0, 1322.0)}


def find(folder: Path, options: Options) -> list[Entry]:
    """Walks the folders, since the development kit's index lists only some of the views."""
    if folder.name != "indoors" or folder.parent.name == "train":
        return []
    note = f"{options.diode_focal} focal length; " + (
        "returns at depth edges removed" if options.diode_clean else "official mask"
    )
    entries = []
    for depth in sorted(folder.glob("scene_*/scan_*/[!.]*_depth.npy")):
        view = depth.name.removesuffix("_depth.npy")
        files = depth, depth.with_name(f"{view}_depth_mask.npy"), depth.with_name(f"{view}.png")
        entries.append(
            Entry(
                f"DIODE-in/{view}",
                partial(_read, options, *files),
                files,
                note,
                scene=depth.parts[-3],
            )
        )
    return entries


def _read(options: Options, depth_file: Path, mask_file: Path, photo: Path) -> Frame:
    depth = known_depth(read_map(depth_file)) * (read_map(mask_file) > 0)
    if options.diode_clean:  # OMNI-DC's rule, which also drops the pixels beside a hole
        depth *= depth >= 0.1
        above, below = ndimage.maximum_filter(depth, 3), ndimage.minimum_filter(depth, 3)
        depth *= np.maximum(above - depth, depth - below) <= 0.05 * depth
    camera = Camera(pinhole(*FOCAL_LENGTHS[options.diode_focal], 512, 384), (768, 1024))
    return frame_of(depth, camera.resized(depth.shape).matrix, photo)
