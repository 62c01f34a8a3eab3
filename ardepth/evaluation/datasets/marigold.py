"""The folders that Marigold-DC's scripts make of any data set, with measurements and truth."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from ardepth.evaluation.datasets.entry import Entry, Options, frame_of
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.patterns import SENSOR
from ardepth.io.calibration import read_intrinsics
from ardepth.io.maps import read_map
from ardepth.problem.camera import default_intrinsics
from ardepth.runtime.files import FileError

ADDRESS = "https://github.com/prs-eth/Marigold-DC"
LAYOUT = "<set>/{gt/<frame>.npy,sparse/<frame>.npy,rgb/<frame>.png}, and intrinsics/<frame>.txt"


def find(folder: Path, options: Options) -> list[Entry]:
    entries = []
    for truth in sorted(folder.glob("gt/[!.]*.npy")) if (folder / "sparse").is_dir() else ():
        photos = [folder / "rgb" / f"{truth.stem}.{end}" for end in ("png", "jpg", "jpeg")]
        lens = folder / "intrinsics" / f"{truth.stem}.txt"
        files = (
            truth,
            folder / "sparse" / truth.name,
            next(filter(Path.exists, photos), photos[0]),
            lens,
        )
        note = "as stored" + ("" if lens.exists() else "; normals use an assumed camera")
        scannet = re.match(r"scene\d{4}", truth.stem)
        name, scene = f"{folder.name}/{truth.stem}", scannet[0] if scannet else ""
        entries.append(
            Entry(name, partial(_read, *files), files, note, patterns=(SENSOR,), scene=scene)
        )
    return entries


def _read(truth: Path, measured: Path, photo: Path, lens: Path) -> Frame:
    depth, sparse = map(_metres, (truth, measured))
    camera = read_intrinsics(lens).matrix if lens.exists() else default_intrinsics(depth.shape)
    return frame_of(depth, camera, photo, sparse=sparse)


def _metres(path: Path) -> np.ndarray:
    if (depth := read_map(path)).dtype.kind != "f":
        raise FileError(path, f"holds {depth.dtype}, not floating-point metres")
    return depth
