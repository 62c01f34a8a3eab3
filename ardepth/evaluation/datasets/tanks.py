"""The paper's five Tanks and Temples scenes. Their depth is rendered from the laser scan."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from ardepth.evaluation.datasets.entry import (
    Entry,
    Options,
    View,
    pinhole,
    read_numbers,
    rescaled,
    stored,
)
from ardepth.io.cameras import project_points, transform_points
from ardepth.io.checks import FileError, reading
from ardepth.io.clouds import read_cloud

ADDRESS = "https://www.tanksandtemples.org/download/"
LAYOUT = (
    "<Scene>/{<Scene>.ply,<Scene>_COLMAP_SfM.log,<Scene>_trans.txt,images/*.jpg} and "
    "<Scene>/intrinsics.txt, which holds the fx fy cx cy of your own COLMAP calibration"
)
SCENES = ("Barn", "Caterpillar", "Ignatius", "Meetingroom", "Truck")
NOTE = "laser scan projected at half size, hidden points removed"


def find(folder: Path, options: Options) -> list[Entry]:
    """One scene. The photos may also lie in its folder, or in one more of its name."""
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
    records = read_numbers(log)
    if records.size != 19 * len(photos):
        raise FileError(log, f"has {records.size / 19:g} poses, for {len(photos)} .jpg photos")
    to_scan = read_numbers(alignment, 16).reshape(4, 4)
    fx, fy, cx, cy = read_numbers(lens, 4)
    intrinsics = pinhole(fx, fy, cx - 0.5, cy - 0.5)
    entries = []
    for photo, record in zip(photos, records.reshape(-1, 19), strict=True):
        if record[1] >= 0:  # -1 marks a photo that was not registered
            read = partial(_read, scan, to_scan @ record[3:].reshape(4, 4), intrinsics, photo)
            files = photo, scan, log, alignment, lens
            entries.append(stored(f"{scene}/{photo.stem}", read, files, NOTE))
    return entries


def remove_hidden(depth: np.ndarray, radius: int = 4, margin: float = 0.03) -> np.ndarray:
    """Drops the points that show through the gaps of a nearer surface.

    Such a point has one nearer by `margin` in each of the four quadrants around it. On a slanted
    surface, or beside an edge, at least one quadrant has none.
    """
    padded = np.pad(np.where(depth > 0, depth, np.inf), radius, constant_values=np.inf)
    nearest = ndimage.minimum_filter(padded, radius + 1, origin=-((radius + 1) // 2))
    height, width = depth.shape
    quadrants = [nearest[y : y + height, x : x + width] for y in (0, radius) for x in (0, radius)]
    return depth * (depth <= (1 + margin) * np.max(quadrants, axis=0))


_scan = lru_cache(maxsize=1)(read_cloud)


def _read(scan: Path, camera_to_scan: np.ndarray, intrinsics: np.ndarray, photo: Path) -> View:
    with reading(photo, "an image"), Image.open(photo) as image:
        full = image.height, image.width
    shape = full[0] // 2, full[1] // 2
    intrinsics = rescaled(intrinsics, full, shape)
    metres = np.cbrt(np.linalg.det(camera_to_scan[:3, :3]))  # the alignment holds COLMAP's scale
    to_camera, points = metres * np.linalg.inv(camera_to_scan), _scan(scan)
    depth = np.full(shape, np.nan, np.float32)
    for part in np.array_split(points, len(points) // 2**20 + 1):
        layer = project_points(transform_points(part, to_camera), intrinsics, shape)
        np.fmin(depth, layer, out=depth, where=layer > 0)
    return View(remove_hidden(np.nan_to_num(depth)), intrinsics, photo)
