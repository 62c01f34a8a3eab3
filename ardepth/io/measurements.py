"""Measurements of any kind, as a float32 map in which 0 means none."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ardepth.io.arrays import ARRAY_SUFFIXES, split_key
from ardepth.io.cameras import Camera, Shape, inside, project_points, rasterise, transform_points
from ardepth.io.colmap import View
from ardepth.io.maps import MAP_SUFFIXES, read_map
from ardepth.io.points import TABLE_SUFFIXES, read_points
from ardepth.io.scans import SCAN_SUFFIXES, hidden_points, read_scan
from ardepth.io.sources import Sources
from ardepth.io.units import SATURATED
from ardepth.runtime.files import FileError

SUFFIXES = (*MAP_SUFFIXES, *SCAN_SUFFIXES, *TABLE_SUFFIXES)
MOST_OUTSIDE = 0.1  # the share of a point list that may miss the image


class Measurements(NamedTuple):
    """In the file's own units."""

    depth: np.ndarray  # at a map's own size; points are placed in the image's
    integer: bool = False  # the file held integers, so its units are not metres
    notes: tuple[str, ...] = ()


def read_measurements(sources: Sources, shape: Shape, camera: Camera | None) -> Measurements:
    """Reads `sources.depth`: a map, a point list or a scan, for an image of size `shape`."""
    path = split_key(sources.depth)[0]
    suffix = path.suffix.lower()
    if path.exists() and suffix not in SUFFIXES:
        raise FileError(path, f"measurements must be a COLMAP model or one of {' '.join(SUFFIXES)}")
    if suffix in SCAN_SUFFIXES:
        found = _from_scan(sources, shape, camera)
    elif suffix in TABLE_SUFFIXES:
        found = _from_points(read_points(path, sources.decimal), shape, path)
    else:
        values = read_map(sources.depth, "sparse(_depth)?|depth|points")
        posed = camera is not None and camera.from_world is not None
        if suffix in ARRAY_SUFFIXES and posed and values.shape[1] < min(10, len(values)):
            found = _from_scan(sources, shape, camera)
        elif suffix in ARRAY_SUFFIXES and values.shape[1] == 3 and values.shape != shape:
            found = _from_points(values, shape, path)._replace(integer=values.dtype.kind != "f")
        else:
            return _from_map(values, sources, path)
    if sources.confidence:
        raise FileError(sources.confidence, f"a confidence map cannot mask the points of {path}")
    return found


def place_view(view: View, shape: Shape) -> Measurements:
    """The points that a COLMAP image observes, in that image at size `shape`."""
    u, v, depth = view.points.T
    y, x = np.array(shape) / (view.camera.shape or shape)
    return Measurements(rasterise((u + 0.5) * x - 0.5, (v + 0.5) * y - 0.5, depth, shape))


def _from_map(values: np.ndarray, sources: Sources, path: Path) -> Measurements:
    if values.dtype.itemsize == 1:
        raise FileError(
            path,
            "is 8-bit or JPEG, which cannot hold measured depth: export the sensor's raw depth "
            "as 16-bit PNG, TIFF or .npy",
        )
    with np.errstate(over="ignore"):
        depth = values.astype(np.float32, copy=False)
    keep = (depth > 0) & (depth < (SATURATED if values.dtype == np.uint16 else np.inf))
    if sources.confidence:
        confidence = read_map(sources.confidence, "conf(idence)?")
        if confidence.shape != depth.shape:
            raise FileError(
                sources.confidence, f"has the shape {confidence.shape}, but {path} {depth.shape}"
            )
        least = sources.min_confidence
        keep &= confidence > 0 if least is None else confidence >= least
    return Measurements(np.where(keep, depth, np.float32(0)), values.dtype.kind != "f")


def _from_points(points: np.ndarray, shape: Shape, path: Path) -> Measurements:
    u, v, depth = points[points[:, 2] > 0].astype(float).T
    outside = np.count_nonzero(~inside(u, v, shape))
    missed = f"{outside} of {u.size} points lie outside the {shape[1]}×{shape[0]} image"
    advice = "u is the column and v the row, in pixels of the photo (else of the prior)"
    if outside > max(1, MOST_OUTSIDE * u.size):
        raise FileError(path, f"{missed}: {advice}")
    if u.size > 4 and max(u.max(), v.max()) <= 1:
        raise FileError(path, f"its coordinates are all at most 1: {advice}")
    return Measurements(rasterise(u, v, depth, shape), notes=(missed,) if outside else ())


def _from_scan(sources: Sources, shape: Shape, camera: Camera | None) -> Measurements:
    points = read_scan(sources.depth)
    if camera is None or camera.from_world is None:
        raise FileError(
            sources.depth,
            "a scan needs --calibration (KITTI), or --intrinsics with --pose or --extrinsics",
        )
    from_scan = camera.from_world.copy()
    from_scan[:3, 3] *= sources.depth_scale or 1  # a pose is in metres, whatever the scan is in
    depth = project_points(transform_points(points, from_scan), camera.matrix, shape)
    if not depth.any():
        raise FileError(
            sources.depth, f"none of its {len(points)} points lands in the image: check the pose"
        )
    if sources.calibration:  # one sweep from beside the camera sees what the camera sees
        return Measurements(depth)
    hidden = hidden_points(depth)
    depth[hidden] = 0
    return Measurements(depth, points.dtype.kind != "f")
