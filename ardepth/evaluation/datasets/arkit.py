"""ARKitScenes' depth-upsampling subset: the validation fold, up to four frames a video."""

from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from ardepth.evaluation.datasets.entry import INDOOR_CAP, Entry, Options, frame_of, pinhole, resized
from ardepth.evaluation.frames import Frame, known_depth
from ardepth.io.calibration import read_intrinsics
from ardepth.io.maps import read_map
from ardepth.io.pictures import read_photo
from ardepth.problem.camera import default_intrinsics
from ardepth.runtime.files import FileError, read_text, reading

ADDRESS = "https://github.com/apple/ARKitScenes"
LAYOUT = (
    "upsampling/metadata.csv and upsampling/Validation/<video>/{wide,highres_depth}/*.png, "
    "with raw/Validation/<video>/lowres_wide_intrinsics/*.pincam"
)
FRAMES_PER_VIDEO = 4
SHAPE = (384, 512)
ANTICLOCKWISE_TURNS = {"Up": 0, "Right": 1, "Down": 2, "Left": 3}  # by the direction of the sky


def find(folder: Path, options: Options) -> list[Entry]:
    videos = sorted(path.parent for path in folder.glob("Validation/*/highres_depth"))
    if not videos or folder.name == "raw":
        return []
    with reading(folder / "metadata.csv", "a table with video_id and sky_direction") as path:
        table = pd.read_csv(StringIO(read_text(path)), sep=None, engine="python", dtype=str)
        skies = dict(zip(table["video_id"], table["sky_direction"], strict=True))
    entries = []
    for video in videos:
        depths = sorted(video.glob("highres_depth/[!.]*.png"), key=_timestamp)
        lenses = folder.parent / "raw/Validation" / video.name / "lowres_wide_intrinsics"
        cameras = sorted(lenses.glob("[!.]*.pincam"))
        times = np.array([_timestamp(camera) for camera in cameras])
        note = f"{SHAPE[0]}×{SHAPE[1]}, upright, capped at {INDOOR_CAP:g} m"
        note += "" if cameras else "; no .pincam files, so normals use an assumed camera"
        for i in np.linspace(0, len(depths) - 1, min(FRAMES_PER_VIDEO, len(depths))).round():
            depth = depths[int(i)]
            files: tuple[Path, ...] = depth, video / "wide" / depth.name
            if cameras:  # their timestamps can be a millisecond off
                files += (cameras[np.abs(times - _timestamp(depth)).argmin()],)
            read = partial(_read, skies.get(video.name), *files)
            entries.append(
                Entry(f"ARKit/{depth.stem}", read, (*files, path), note, scene=video.name)
            )
    return entries


def _timestamp(path: Path) -> float:
    with reading(path.parent, "a folder of <video>_<timestamp> files"):
        return float(path.stem.rpartition("_")[2])


def _read(sky: str | None, depth_file: Path, photo: Path, camera: Path | None = None) -> Frame:
    if sky not in ANTICLOCKWISE_TURNS:
        raise FileError(depth_file, f"its sky_direction in metadata.csv is {sky!r}")
    codes = read_map(depth_file)
    nearest = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for new, old in zip(SHAPE, codes.shape, strict=True)
    )
    depth = known_depth(codes[np.ix_(*nearest)] / 1000, INDOOR_CAP)
    rgb = resized(photo, read_photo(photo, "ignore"), SHAPE)
    intrinsics = (
        read_intrinsics(camera).resized(SHAPE).matrix if camera else default_intrinsics(SHAPE)
    )
    for _ in range(ANTICLOCKWISE_TURNS[sky]):
        (fx, _, cx), (_, fy, cy), _ = intrinsics
        intrinsics = pinhole(fy, fx, cy, depth.shape[1] - 1 - cx)
        depth, rgb = np.rot90(depth), np.rot90(rgb)
    return frame_of(np.ascontiguousarray(depth), intrinsics, np.ascontiguousarray(rgb))
