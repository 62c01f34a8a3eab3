"""From a frame's files to the arrays that `ardepth.complete` takes."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
import numpy as np

from ardepth.io.calibration import read_intrinsics, read_kitti_calibration, read_pose
from ardepth.io.cameras import Camera, Shape
from ardepth.io.colmap import View
from ardepth.io.maps import read_map
from ardepth.io.measurements import place_view, read_measurements
from ardepth.io.pictures import read_photo
from ardepth.io.resample import reduce_measurements, resize_prior, same_aspect
from ardepth.io.sources import Sources
from ardepth.priors import DEFAULT_MODEL, Model, Prior, load_model
from ardepth.problem.cells import at_centres
from ardepth.problem.checks import check_same_view
from ardepth.problem.prior import PriorKind
from ardepth.runtime.files import FileError

PRIOR_TOLERANCE = 0.02  # in aspect ratio: networks round each side to a multiple of 14 or 32
TOLERANCE = 0.01
ZONES = 16  # a grid with no more cells a side is a sensor's zones, which need not be square
OFF_CENTRE = 0.2  # of the image's size; a principal point farther out is for another size


@dataclasses.dataclass(frozen=True)
class Inputs:
    """One frame, at the size of its photo, or else of its prior."""

    prior: np.ndarray  # (H, W) float32, with holes as `ardepth.complete` takes them
    sparse: np.ndarray  # float32, (H, W) or coarser; 0 where there is no measurement
    kind: PriorKind
    rgb: np.ndarray | None  # (H, W, 3) uint8
    camera: Camera | None
    integer: bool  # the measurements' file held integers
    depth_scale: float | None  # what that file's values were divided by
    notes: tuple[str, ...]  # warnings for the user

    @property
    def intrinsics(self) -> np.ndarray | None:
        """K at the prior's size, if it is known."""
        return self.camera.matrix if self.camera else None

    def arguments(self) -> dict[str, Any]:
        """For `ardepth.complete(**inputs.arguments())`."""
        return {"prior": self.prior, "sparse": self.sparse, "prior_kind": self.kind}


def load_inputs(sources: Sources, model: Model | None = None, view: View | None = None) -> Inputs:
    """Reads one frame and checks that its files show one view.

    Without `sources.prior`, `model` predicts the prior from the photo; by default it is the one
    that `sources.model` names. A COLMAP `view` takes the place of the measurements and the camera.
    """
    exif = "ignore" if view and sources.exif == "ask" else sources.exif  # as COLMAP does
    rgb = read_photo(sources.rgb, exif) if sources.rgb else None
    stored = read_map(sources.prior, ".*(prior|disp|pred).*") if sources.prior else None
    shape = (rgb if rgb is not None else np.asarray(stored)).shape[:2]

    def check_view(name: object, size: Shape, tolerance: float = TOLERANCE) -> None:
        if sources.stretch or same_aspect(size, shape, tolerance):
            return
        advice = "crop them to one view, or pass --stretch if they do show the same one"
        if same_aspect(size[::-1], shape, tolerance):
            advice = "one is rotated by 90°; turn it to match the other"
        raise FileError(
            name,
            f"is {size[1]}×{size[0]} but {sources.rgb or sources.prior} is {shape[1]}×{shape[0]}, "
            f"so their aspect ratios differ: {advice}",
        )

    camera = view.camera if view else _read_camera(sources)
    if camera:
        name = sources.calibration or sources.intrinsics or sources.depth
        if camera.shape:
            check_view(name, camera.shape)
        else:
            _check_centre(camera, shape, name)
        camera = camera.resized(shape)

    found = place_view(view, shape) if view else read_measurements(sources, shape, camera)
    if max(found.depth.shape) > ZONES:
        check_view(sources.depth, found.depth.shape)
    sparse = reduce_measurements(found.depth, shape)
    if not sparse.any():
        masked = f" that {sources.confidence} lets through" if sources.confidence else ""
        raise FileError(sources.depth, f"holds no positive, finite measurement{masked}")
    notes = found.notes
    try:
        check_same_view(shape, sparse.shape)
    except ValueError:  # not a grid that `complete` matches as cells
        if sparse.size < math.prod(shape) / 4:
            notes += ("its cells are not square, so each is used as a point at its centre",)
        sparse = np.asarray(at_centres(jnp.asarray(sparse), shape))
    if sources.depth_scale:
        sparse = sparse / np.float32(sources.depth_scale)

    if stored is not None:
        check_view(sources.prior, stored.shape, PRIOR_TOLERANCE)
        prior = Prior(stored, "auto")
    else:
        prior = (model or load_model(sources.model or DEFAULT_MODEL))(np.asarray(rgb))
    kind = prior.kind if sources.prior_kind == "auto" else sources.prior_kind
    values = _at_size(prior.values, shape, keep_zeros=sources.keep_zeros or kind == "log")
    return Inputs(values, sparse, kind, rgb, camera, found.integer, sources.depth_scale, notes)


def _at_size(prior: np.ndarray, shape: Shape, keep_zeros: bool) -> np.ndarray:
    with np.errstate(over="ignore"):
        prior = np.asarray(prior, np.float32)
    if prior.shape == shape:
        return prior
    return resize_prior(prior if keep_zeros else np.where(prior == 0, np.nan, prior), shape)


def _read_camera(sources: Sources) -> Camera | None:
    if sources.calibration:
        return read_kitti_calibration(sources.calibration, sources.camera)
    if not sources.intrinsics:
        return None
    from_world = read_pose(sources.extrinsics) if sources.extrinsics else None
    if sources.pose:
        from_world = np.linalg.inv(read_pose(sources.pose))
    return dataclasses.replace(read_intrinsics(sources.intrinsics), from_world=from_world)


def _check_centre(camera: Camera, shape: Shape, name: object) -> None:
    cx, cy = camera.matrix[:2, 2]
    if max(abs((cx + 0.5) / shape[1] - 0.5), abs((cy + 0.5) / shape[0] - 0.5)) > OFF_CENTRE:
        raise FileError(
            name,
            f"the principal point ({cx:g}, {cy:g}) is far from the centre of the {shape[1]}×"
            f"{shape[0]} image, so it seems to be for another size: use a photo of that size, or "
            "state it with --intrinsics width,height,fx,fy,cx,cy",
        )
