"""The paper's five Tanks and Temples scenes. Their depth is rendered from the laser scan."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ardepth.evaluation.datasets.entry import Entry, Options, frame_of
from ardepth.evaluation.frames import Frame
from ardepth.io.calibration import read_intrinsics
from ardepth.io.cameras import project_points
from ardepth.io.clouds import read_cloud
from ardepth.io.pictures import open_picture
from ardepth.io.scans import HIDDEN_RATIO, hidden_points
from ardepth.problem.camera import Camera, transform_points
from ardepth.runtime.files import FileError, Unusable, read_text, reading

ADDRESS = "https://www.tanksandtemples.org/download/"
LAYOUT = (
    "<Scene>/{<Scene>.ply,<Scene>_COLMAP_SfM.log,<Scene>_trans.txt,images/*.jpg} and "
    "<Scene>/intrinsics.txt, which holds the fx fy cx cy of your own COLMAP calibration"
)
SCENES = ("Barn", "Caterpillar", "Ignatius", "Meetingroom", "Truck")
BEHIND = 1.05  # a point is hidden if it is this much farther than those on all its sides
NOTE = "laser scan projected at half size, hidden points removed"


def find(folder: Path, options: Options) -> list[Entry]:
    """One scene. The photos may also lie in its folder, or in a sub-folder of the same name."""
    scene = folder.name
    scan, log, alignment = (
        folder / f"{scene}{end}" for end in (".ply", "_COLMAP_SfM.log", "_trans.txt")
    )
    if scene not in SCENES or not scan.exists():
        return []
    lens = folder / "intrinsics.txt"
    if not lens.exists():
        raise FileError(
            lens,
            "is missing. The data set gives no intrinsics, and with a guess the scan misses the "
            "photos: write there the fx fy cx cy of a COLMAP calibration of the full-size photos",
        )
    photos = [p for sub in ("images", scene, ".") for p in sorted(folder.glob(f"{sub}/[!.]*.jpg"))]
    with reading(log, "a camera log of five lines a photo"):
        records = np.array(read_text(log).split(), float).reshape(-1, 3 + 16)
        if len(records) != len(photos):
            raise Unusable(f"has {len(records)} poses, for {len(photos)} .jpg photos")
    with reading(alignment, "a 4×4 matrix"):
        to_scan = np.array(read_text(alignment).split(), float).reshape(4, 4)
    intrinsics = read_intrinsics(lens).matrix
    intrinsics[:2, 2] -= 0.5  # COLMAP counts from the first pixel's corner
    entries = []
    for photo, record in zip(photos, records, strict=True):
        if record[1] >= 0:  # -1 marks a photo that was not registered
            read = partial(_read, scan, to_scan @ record[3:].reshape(4, 4), intrinsics, photo)
            files = photo, scan, log, alignment, lens
            entries.append(Entry(f"{scene}/{photo.stem}", read, files, NOTE, scene=scene))
    return entries


_scan = lru_cache(maxsize=1)(read_cloud)


def _read(scan: Path, camera_to_scan: np.ndarray, intrinsics: np.ndarray, photo: Path) -> Frame:
    with reading(photo, "an image"), open_picture(photo) as image:
        full = image.height, image.width
    shape = full[0] // 2, full[1] // 2
    intrinsics = Camera(intrinsics, full).resized(shape).matrix
    metres = np.cbrt(np.linalg.det(camera_to_scan[:3, :3]))  # the alignment holds COLMAP's scale
    to_camera, points = metres * np.linalg.inv(camera_to_scan), _scan(scan)
    depth = np.full(shape, np.nan, np.float32)
    for part in np.array_split(points, len(points) // 2**20 + 1):
        layer = project_points(transform_points(part, to_camera), intrinsics, shape)
        np.fmin(depth, layer, out=depth, where=layer > 0)
    depth = np.nan_to_num(depth)
    # The power tightens the filter's ratio, so that the back of a statue counts as hidden too.
    hidden = hidden_points(depth ** np.float32(np.log(HIDDEN_RATIO) / np.log(BEHIND)))
    return frame_of(depth * ~hidden, intrinsics, photo)
