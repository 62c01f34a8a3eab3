"""iBims-1's core set, as MATLAB files or as PNGs."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from ardepth.evaluation.datasets.entry import INDOOR_CAP, Entry, Options, frame_of
from ardepth.evaluation.frames import Frame, known_depth
from ardepth.io.calibration import read_intrinsics
from ardepth.io.maps import read_map
from ardepth.runtime.files import reading

ADDRESS = "https://www.asg.ed.tum.de/lmf/ibims1/"
LAYOUT = (
    "ibims1_core_mat/<name>.mat, or {rgb,depth,mask_invalid,mask_transp}/<name>.png "
    "with calib/<name>.txt"
)
NOTE = f"capped at {INDOOR_CAP:g} m"
_MAPS = ("depth", "mask_invalid", "mask_transp")  # non-zero means usable, despite the names


def find(folder: Path, options: Options) -> list[Entry]:
    if folder.name == "ibims1_core_mat":
        paths = sorted(folder.glob("[!.]*.mat"))
        return [Entry(f"iBims/{p.stem}", partial(_read_mat, p), (p,), NOTE) for p in paths]
    entries = []
    for mask in sorted(folder.glob("mask_transp/[!.]*.png")):
        maps = (folder / part / mask.name for part in _MAPS)
        files = folder / "rgb" / mask.name, folder / "calib" / f"{mask.stem}.txt", *maps
        entries.append(Entry(f"iBims/{mask.stem}", partial(_read_raw, *files), files, NOTE))
    return entries


def once_each(entries: list[Entry]) -> list[Entry]:
    """Drops a frame's PNGs if it also has a MATLAB file, whose depth is not rounded."""
    exact = {entry.name for entry in entries if entry.files[0].suffix == ".mat"}
    return [e for e in entries if e.files[0].suffix == ".mat" or e.name not in exact]


def _read_mat(path: Path) -> Frame:
    with reading(path, "an iBims-1 MATLAB file"):
        data = loadmat(path)["data"][0, 0]
        return _view(data["rgb"], data["calib"].T, *(data[part] for part in _MAPS))


def _read_raw(photo: Path, calibration: Path, *maps: Path) -> Frame:
    codes, *masks = map(read_map, maps)
    return _view(photo, read_intrinsics(calibration).matrix, codes * (50 / 65535), *masks)


def _view(
    photo: Path | np.ndarray, one_based: np.ndarray, depth: np.ndarray, *masks: np.ndarray
) -> Frame:
    intrinsics = one_based.astype(float)
    intrinsics[:2, 2] -= 1
    return frame_of(known_depth(depth, INDOOR_CAP) * np.all(masks, axis=0), intrinsics, photo)
