"""Sequences with a sensor's depth as truth, and a saved disparity for each frame."""

from functools import partial
from pathlib import Path

from ardepth.evaluation.datasets.entry import (
    Entry,
    Options,
    colmap_cameras,
    frame_of,
    png_metres,
    read_prior,
)
from ardepth.evaluation.frames import Frame
from ardepth.io.calibration import read_intrinsics
from ardepth.runtime.files import FileError

ADDRESS = "your own data"
LAYOUT = "<sequence>/{rgb/<frame>.jpg,truth/<frame>.png,prior/<frame>.npy}, and K.txt or sparse/0/"
NOTE = "each frame alone"


def find(folder: Path, options: Options) -> list[Entry]:
    entries = []
    lens = folder / "K.txt" if (folder / "K.txt").exists() else folder / "sparse/0"
    for truth in sorted(folder.glob("truth/[!.]*.png")) if (folder / "rgb").is_dir() else ():
        photos = [folder / "rgb" / f"{truth.stem}.{end}" for end in ("jpg", "jpeg", "png")]
        files: tuple[Path, ...] = truth, next(filter(Path.exists, photos), photos[0]), lens
        if has_priors := (folder / "prior").is_dir():
            files += (folder / "prior" / f"{truth.stem}.npy",)
        name, read = f"{folder.name}/{truth.stem}", partial(_read, *files)
        entries.append(
            Entry(name, read, files, NOTE, has_priors, patterns=("random100",), scene=folder.name)
        )
    return entries


def _read(truth: Path, photo: Path, lens: Path, prior: Path | None = None) -> Frame:
    depth = png_metres(truth, 1000)
    if depth.shape[1] > 3 * depth.shape[0]:  # KITTI's strips are in 1/256 m
        depth *= 1000 / 256
    camera = read_intrinsics(lens) if lens.is_file() else colmap_cameras(lens).get(photo.name)
    if camera is None:
        raise FileError(photo, f"has no camera in {lens}")
    frame = frame_of(depth, camera.resized(depth.shape).matrix, photo)
    if prior:
        frame.priors["saved"] = read_prior(prior, "disparity", depth.shape)
    return frame
