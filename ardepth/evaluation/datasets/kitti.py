"""KITTI's depth-completion validation set: raw LiDAR scans, and truth from many scans."""

from functools import partial
from pathlib import Path

from ardepth.evaluation.datasets.entry import Entry, Options, frame_of, png_metres
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.patterns import SENSOR
from ardepth.io.calibration import read_intrinsics

ADDRESS = "https://www.cvlibs.net/datasets/kitti/eval_depth.php?benchmark=depth_completion"
LAYOUT = "val_selection_cropped/{image,velodyne_raw,groundtruth_depth,intrinsics}/"
NOTE = "raw scans as input; gaps in a prediction are filled as in KITTI's development kit"


def find(folder: Path, options: Options) -> list[Entry]:
    entries = []
    for truth in sorted(folder.glob("groundtruth_depth/[!.]*_sync_groundtruth_depth_*.png")):
        drive, _, number = truth.stem.partition("_sync_groundtruth_depth_")
        scan, photo = (
            folder / f"{k}/{drive}_sync_{k}_{number}.png" for k in ("velodyne_raw", "image")
        )
        files = truth, scan, photo, folder / "intrinsics" / f"{photo.stem}.txt"
        name, read = f"KITTI-DC/{drive}_{number}", partial(_read, *files)
        entries.append(Entry(name, read, files, NOTE, patterns=(SENSOR,), scene=drive))
    return entries


def _read(truth: Path, scan: Path, photo: Path, lens: Path) -> Frame:
    depth, sparse = png_metres(truth, 256), png_metres(scan, 256)
    return frame_of(depth, read_intrinsics(lens).matrix, photo, sparse=sparse, fills_gaps=True)
