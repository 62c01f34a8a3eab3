"""Tells whether a file of measurements is a map, a point list or a scan, and reads it as that."""

import copy
import dataclasses
import math
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from ardepth.captures.capture import check_aspect, fit_camera
from ardepth.captures.sources import USUAL_SCALES, Layout, Sources
from ardepth.io.arrays import ARRAY_SUFFIXES, split_key
from ardepth.io.calibration import read_intrinsics
from ardepth.io.cameras import fit_pinhole, measure_scan
from ardepth.io.exr import BACKGROUND
from ardepth.io.maps import MAP_SUFFIXES, read_map
from ardepth.io.pcd import Cloud, read_pcd
from ardepth.io.points import TABLE_SUFFIXES, Titles, read_table
from ardepth.io.scans import SCAN_SUFFIXES, hidden_points, read_scan
from ardepth.problem.camera import Camera, Shape
from ardepth.problem.checks import SATURATED, ZONES
from ardepth.problem.measurements import Measurements, inside
from ardepth.problem.view import View
from ardepth.runtime.files import FileError, Unusable

SUFFIXES = (*MAP_SUFFIXES, *SCAN_SUFFIXES, *TABLE_SUFFIXES)
MOST_OUTSIDE = 0.1  # the share of a point list that may miss the image
CORNER = 0.1  # a point list that stays within this share of each side is probably not in pixels


class Stored(NamedTuple):
    """Measurements in the form in which their file or message holds them."""

    values: np.ndarray
    layout: Layout
    camera: Camera | None = None  # the photo's camera, if an organised cloud implies it
    sensor: Camera | None = None  # the depth camera, if its map is not aligned with the photo


def read_stored(sources: Sources, shape: Shape, posed: bool, aligned: bool) -> Stored:
    """Reads the file `sources.depth`. `aligned` is as for `stored_cloud`."""
    path = split_key(sources.depth)[0]
    if path.suffix.lower() == ".pcd":
        return stored_cloud(read_pcd(path), aligned and sources.depth_layout != "scan")
    try:
        return Stored(*_read(path, sources, shape, posed))
    except Unusable as error:
        raise FileError(path, error) from None


def stored_cloud(cloud: Cloud, aligned: bool) -> Stored:
    """Treats a cloud as a scan, or as a depth map if its points are a pinhole camera's pixels.

    It becomes a map only if `aligned` says that this camera may be the photo's.
    """
    if aligned and min(cloud.points.shape[:2]) > 1 and (camera := fit_pinhole(cloud.points)):
        return Stored(cloud.points[..., 2], "map", camera)
    return Stored(cloud.points.reshape(-1, 3), "scan")


def make_view(
    name: str, stored: Stored, sources: Sources, shape: Shape, camera: Camera | None
) -> View:
    """Places the measurements in an image of size `shape`. The view has no prior yet."""
    path, (values, layout, _, sensor) = split_key(sources.depth)[0], stored
    notes: tuple[str, ...] = ()
    if sources.depth_intrinsics:
        sensor = read_intrinsics(sources.depth_intrinsics)
    try:
        if not values.size:
            found = Measurements(shape, np.zeros(0), np.zeros(0), np.zeros(0, np.float32))
        elif layout == "map" and sensor:
            found = _from_second_camera(values, sensor, sources, shape, camera)
        elif layout == "map":
            depth, confidence = _measured(values, sources)
            found = dataclasses.replace(Measurements.of_grid(depth, shape), confidence=confidence)
            check_aspect(sources, sources.depth, values.shape, shape)
            if values.size < math.prod(shape) / 4 and found.depth_map().shape != values.shape:
                notes = ("its cells are not square, so each is used as a point at its centre",)
        elif sources.confidence:
            raise FileError(
                sources.confidence, f"a confidence map cannot mask the points of {path}"
            )
        elif sensor:
            raise Unusable("is not a depth map, so --depth-intrinsics does not apply to it")
        elif layout == "points":
            found, notes = _from_points(values, sources, shape)
        else:
            found = _from_scan(values, sources, shape, camera)
    except Unusable as error:
        raise FileError(path, error) from None
    if sources.depth_scale:
        found = dataclasses.replace(found, depth=found.depth / np.float32(sources.depth_scale))
    return View(name, found, camera, integer=values.dtype.kind != "f", notes=notes)


def _read(path: Path, sources: Sources, shape: Shape, posed: bool) -> tuple[np.ndarray, Layout]:
    suffix, layout = path.suffix.lower(), sources.depth_layout
    titles: Titles = "none"
    if suffix not in SUFFIXES:
        raise Unusable(
            "measurements must be a bag, a COLMAP model, a transforms.json or one of "
            + " ".join(SUFFIXES)
        )
    if suffix in SCAN_SUFFIXES:
        return read_scan(path), "scan"
    if suffix in TABLE_SUFFIXES:
        values, titles = read_table(path, sources.decimal)
    else:
        values = read_map(sources.depth, "sparse(_depth)?|depth|points" + "|xyz|scan" * posed)
        if suffix not in ARRAY_SUFFIXES:
            return values, "map"
    if layout == "auto":
        layouts = _layouts(values, titles, shape, posed)
        if len(layouts) > 1:
            meanings = {"map": "a grid of depths", "points": "rows of u, v, depth"}
            choices = (f"{name} ({meanings.get(name, 'rows of x, y, z')})" for name in layouts)
            raise Unusable(f"is ambiguous: pass --depth-layout {' or '.join(choices)}")
        [layout] = layouts
    if layout != "map" and not 3 <= values.shape[1] <= 9:
        raise Unusable(f"holds an array of shape {values.shape}, not one row a point")
    return values, layout


def _layouts(values: np.ndarray, titles: Titles, shape: Shape, posed: bool) -> list[Layout]:
    """The layouts that an array or a table could have. Several mean that it is ambiguous."""
    if titles == "points" or titles == "scan":
        return [titles]
    rows, columns = values.shape
    small = max(rows, columns) <= ZONES
    zones = titles == "none" and small and rows <= 2 * columns  # they are about square
    if values.shape == shape or not 3 <= columns <= 9 or (columns > 3 and rows <= columns):
        return ["map", "points"] if small and rows == 3 and columns > 6 else ["map"]
    u, v, depth = values[np.isfinite(values[:, :3]).all(1), :3].astype(float).T
    whole = not (u % 1).any() and not (v % 1).any()
    spread = u.size and np.ptp(u) > shape[1] / 4 and np.ptp(v) > shape[0] / 4
    if posed:
        pixels = spread and inside(u, v, shape).mean() >= 1 - MOST_OUTSIDE
        could = {"map": zones, "points": pixels and (whole or titles == "none"), "scan": True}
    elif columns == 3:  # whole numbers beside fractions are pixels beside depths
        could = {"map": zones and not (whole and (depth % 1).any()), "points": True}
        could["scan"] = titles == "xyz" and not (whole or spread)  # a scan with no --pose
    else:
        could = {"map": True, "points": small and not zones}
    return [layout for layout in get_args(Layout) if could.get(layout)]


def _measured(values: np.ndarray, sources: Sources) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns a depth map in float32 and its confidence, with 0 for unusable measurements."""
    if values.dtype.itemsize == 1:
        raise Unusable(
            "is 8-bit or JPEG, which cannot hold measured depth: export the sensor's raw depth "
            "as 16-bit PNG, TIFF or .npy"
        )
    with np.errstate(over="ignore"):
        depth = values.astype(np.float32, copy=False)
    keep = (depth > 0) & (depth < (SATURATED if values.dtype == np.uint16 else BACKGROUND))
    confidence = None
    if sources.confidence:
        confidence = read_map(sources.confidence, "conf(idence)?")
        if confidence.shape != depth.shape:
            raise Unusable(
                f"has the shape {depth.shape}, but {sources.confidence} {confidence.shape}"
            )
        least = sources.min_confidence
        keep &= confidence > 0 if least is None else confidence >= least
        confidence = np.where(keep & (confidence < np.inf), confidence, 0).astype(np.float32)
    return np.where(keep, depth, np.float32(0)), confidence


def _from_second_camera(
    values: np.ndarray, sensor: Camera, sources: Sources, shape: Shape, camera: Camera | None
) -> Measurements:
    """Turns a depth camera's map into 3-D points, and projects those into the photo."""
    if camera is None or camera.from_world is None:
        raise Unusable(
            "to project it into the photo, give the photo's --intrinsics, and the --extrinsics "
            "from the depth camera to the photo's"
        )
    if values.dtype.kind != "f" and not sources.depth_scale:
        raise Unusable(
            f"holds integers, so moving it to the photo needs --depth-scale: usually {USUAL_SCALES}"
        )
    depth, _ = _measured(values, sources)
    own = copy.copy(sources)  # for the checks on a camera and its image
    own.intrinsics, own.calibration, own.rgb = sources.depth_intrinsics, None, sources.depth
    sensor = fit_camera(own, sensor, depth.shape)
    if not depth.any():
        return Measurements.of_grid(depth, shape).listed()
    return _from_scan(sensor.back_project(depth, depth > 0), sources, shape, camera)


def _from_points(
    rows: np.ndarray, sources: Sources, shape: Shape
) -> tuple[Measurements, tuple[str, ...]]:
    u, v, depth = rows[:, :3].astype(float).T
    measured = (depth > 0) & (depth < (SATURATED if rows.dtype == np.uint16 else BACKGROUND))
    u, v, depth = u[measured], v[measured], depth[measured].astype(np.float32)
    outside = np.count_nonzero(~inside(u, v, shape))
    missed = f"{outside} of {u.size} points lie outside the {shape[1]}×{shape[0]} image"
    advice = (
        "u is the column and v the row, in pixels of the photo (else of the prior); a scan of x, y "
        "and z needs a pose; see also --depth-layout"
    )
    if outside > max(1, MOST_OUTSIDE * u.size):
        raise Unusable(f"{missed}: {advice}")
    cornered = u.size > 4 and u.max() < CORNER * shape[1] and v.max() < CORNER * shape[0]
    if cornered and sources.depth_layout == "auto":
        raise Unusable(f"its coordinates are all at most {max(u.max(), v.max()):.3g}: {advice}")
    return Measurements(shape, u, v, depth).listed(), (missed,) if outside else ()


def _from_scan(
    points: np.ndarray, sources: Sources, shape: Shape, camera: Camera | None
) -> Measurements:
    if camera is None or camera.from_world is None:
        raise Unusable(
            "a scan needs --calibration (KITTI), or --intrinsics with --pose or --extrinsics"
        )
    from_scan = camera.from_world.copy()
    from_scan[:3, 3] *= sources.depth_scale or 1  # a pose is in metres, whatever the scan is in
    found = measure_scan(points[:, :3], dataclasses.replace(camera, from_world=from_scan), shape)
    if not found.depth.size:
        raise Unusable(f"none of its {len(points)} points lands in the image: check the pose")
    nearest = found.depth_map()
    if not sources.calibration:  # KITTI's single sweep is kept whole
        nearest[hidden_points(nearest)] = 0
    return found.listed(found.depth == nearest[found.pixels()])
