"""The base class of all sources of frames. It adds the prior to each view."""

import abc
import dataclasses
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ardepth.captures.pairing import by_number
from ardepth.captures.sources import USUAL_SCALES, Sources
from ardepth.io.pictures import turn
from ardepth.io.resample import resize_prior, same_aspect
from ardepth.priors import DEFAULT_MODEL, Model, load_model
from ardepth.problem.camera import Camera, Shape
from ardepth.problem.checks import ZONES
from ardepth.problem.prior import Prior, PriorKind
from ardepth.problem.view import View
from ardepth.runtime.files import FRAME_ERRORS, FileError
from ardepth.runtime.waiting import waiting

# How far a prior's aspect ratio may be off, as networks round each side to a multiple of 14 or 32.
PRIOR_TOLERANCE = 0.02
TOLERANCE = 0.01  # the same for measurements and cameras
# A principal point that is off centre by this share of the image belongs to another size.
OFF_CENTRE = 0.2
# Frames vote on whether the priors are depths or disparities, each with up to ±1.
DECISIVE = 3  # the vote ends when one side leads by this much
UNRELATED = 0.1  # a lead of less than this per frame decides nothing
SPREAD = 8  # this many frames, spread over the capture, vote first, and their views are kept
MOST_VOTERS = 64

Reader = Callable[[], View]  # may run on any thread, and raises if its frame is bad


class Capture(abc.ABC):
    """A source of frames. It lists their names when it is opened, and reads them on demand."""

    many = True  # False for a single frame, whose outputs are files and whose failure raises
    summary = ""  # one line that describes the capture to the user

    def __init__(self, sources: Sources) -> None:
        self.sources, self.kind = sources, sources.prior_kind
        # Each frame's own sources, in the same order on every machine. Frames may share a file.
        self.frames: dict[str, Sources] = {}
        self.shared: list[Path] = []  # further files that every frame depends on
        self.listed: list[Path] = []  # all input folders and files, even unused ones
        self.notes: list[str] = []
        self.errors: list[str] = []  # damage to the recording that belongs to no one frame
        self.unmeasured: set[str] = set()  # the frames that only --every-photo keeps
        self.times: dict[str, float] = {}  # in seconds, by frame, where there is a clock
        # Each frame's camera-to-world pose, if there is a trajectory. None if it misses the frame.
        self.poses: dict[str, np.ndarray | None] = {}
        # A hook that gets each view just before the network computes its prior.
        self.before_model: Callable[[View], object] = lambda view: None
        # A hook around the network, so that a job can cache the prediction by the frame's name.
        self.predict: Callable[[str, Callable[[], Prior]], Prior] = lambda name, run: run()
        self._model: Model | None = None
        self._predicting = threading.Lock()  # a network uses every core, and much memory
        self._voters: dict[str, View] = {}

    @abc.abstractmethod
    def readers(self, names: Sequence[str]) -> Iterator[Reader]:
        """A reader for each of `names`, which are in the frames' order.

        A subclass steps through its recording here. The slow work, which is decoding and
        `add_prior`, belongs in the readers, as those run in parallel.
        """

    @abc.abstractmethod
    def has_cameras(self) -> bool:
        """Whether the views will have intrinsics."""

    @abc.abstractmethod
    def has_photos(self) -> bool:
        """Whether the views will have `rgb`."""

    @abc.abstractmethod
    def has_poses(self) -> bool:
        """Whether the cameras have poses in one world, and not just relative to a moving sensor."""

    def sort_by_time(self) -> None:
        """Puts `frames` in the order of the clock, or else of the numbers in their names."""
        names = sorted(self.frames, key=by_number)
        if self.times.keys() >= self.frames.keys():
            names.sort(key=self.times.__getitem__)
        self.frames = {name: self.frames[name] for name in names}

    def prepare(self) -> None:
        """Loads the model if needed, and decides whether the priors are depths or disparities."""
        if not self.sources.prior:
            model = self.sources.model or DEFAULT_MODEL
            with waiting("Loading the network"):
                self._model = model if callable(model) else load_model(model)
        if self.kind == "auto" and len(self.frames) > 1:
            with waiting("Finding whether the priors are depths or disparities"):
                self.kind = self._vote()

    def stream(self, names: Sequence[str]) -> Iterator[Reader]:
        """Like `readers`, but it reuses the views that `prepare` has read."""
        read = {name: self._voters[name] for name in names if name in self._voters}
        self._voters, unread = {}, self.readers([name for name in names if name not in read])
        for name in names:
            yield partial(self._with_kind, read.pop(name)) if name in read else next(unread)

    def add_prior(self, view: View, stored: np.ndarray | None, orientation: int = 1) -> View:
        """Adds the `stored` prior to `view`, or else runs the model on the upright photo."""
        sources, shape = self.frames[view.name], view.measurements.shape
        if stored is not None:
            check_aspect(sources, sources.prior, stored.shape, shape, PRIOR_TOLERANCE)
            prior = Prior(stored, "auto")
        else:
            prior = self.predict(view.name, partial(self._run_network, view, orientation))
        if "metric" in (self.kind, prior.kind):
            _check_units(sources, view, stored)
        with np.errstate(over="ignore"):
            values = np.asarray(prior.values, np.float32)
        if values.shape != shape:
            zeros = sources.keep_zeros or "log" in (prior.kind, self.kind)
            values = resize_prior(values, shape, blend_zeros=zeros)
        prior = Prior(values, prior.kind)
        return self._with_kind(
            dataclasses.replace(view, prior=prior, keep_zeros=sources.keep_zeros)
        )

    def _run_network(self, view: View, orientation: int) -> Prior:
        assert self._model and view.rgb is not None
        with self._predicting, waiting("Running the network"):
            self.before_model(dataclasses.replace(view, keep_zeros=self.sources.keep_zeros))
            values, kind = self._model(turn(view.rgb, orientation))
        return Prior(turn(np.asarray(values), orientation, back=True), kind)

    def _with_kind(self, view: View) -> View:
        if self.kind == "auto" or view.prior is None:
            return view
        return dataclasses.replace(view, prior=Prior(view.prior.values, self.kind))

    def _vote(self) -> PriorKind:
        """Decides the kind of all priors from several frames, as one may not show it clearly."""
        names = [*self.frames]
        step = -(-len(names) // SPREAD)
        rounds = (names[first::step] for first in range(min(step, MOST_VOTERS // SPREAD)))
        lead = weights = 0.0
        for read in (reader for voters in rounds for reader in self.readers(voters)):
            try:
                view = read()
            except FRAME_ERRORS:  # it is reported in its turn
                continue
            if len(self._voters) < SPREAD:
                self._voters[view.name] = view
            if view.prior and view.prior.kind != "auto":  # the model says what it gives
                return "auto"
            agreement, weight = _agreement(view)
            lead, weights = lead + weight * agreement, weights + weight
            if abs(lead) >= DECISIVE:
                break
        return "auto" if abs(lead) <= UNRELATED * weights else "depth" if lead > 0 else "disparity"


def _check_units(sources: Sources, view: View, stored: np.ndarray | None) -> None:
    """Raises unless a metric prior and the measurements can be taken to share their unit."""
    integer = stored is not None and stored.dtype.kind != "f"
    if integer and (sources.depth_scale or not view.integer):
        raise FileError(sources.prior, "a metric prior must be floats, in metres")
    if not integer and view.integer and not sources.depth_scale:
        raise FileError(
            sources.depth,
            f"holds integers, so a metric prior needs their --depth-scale: usually {USUAL_SCALES}",
        )


def fail(error: Exception) -> View:
    """The reader for a frame that is damaged in its recording."""
    raise error


def _agreement(view: View) -> tuple[float, float]:
    """A frame's vote and its weight.

    The vote is the rank correlation of the prior and the measurements (Goodman and Kruskal's γ).
    The weight is below 1 if there are few measurements.
    """
    assert view.prior
    points = view.measurements.listed()
    pairs = np.stack([view.prior.values[points.pixels()], points.depth])
    pairs = pairs[:, np.isfinite(pairs[0]) & (pairs[0] != 0)]
    pairs = pairs[:, :: 1 + pairs.shape[1] // 256]
    differences = pairs[:, None] - pairs[:, :, None]
    votes = np.sign(differences).prod(0)
    cast = int(np.count_nonzero(votes))
    return float(votes.sum()) / max(cast, 1), min(cast / 100, 1.0)


def check_aspect(
    sources: Sources, name: object, size: Shape, shape: Shape, tolerance: float = TOLERANCE
) -> None:
    """Raises unless a map or a camera of this `size` can show the image of size `shape`."""
    zones = name == sources.depth and max(size) <= ZONES
    if sources.stretch or zones or same_aspect(size, shape, tolerance):
        return
    advice = "crop them to one view, or pass --stretch if they do show the same one"
    if same_aspect(size[::-1], shape, tolerance):
        advice = "one is rotated by 90°; turn it to match the other"
    elif name in (sources.calibration, sources.intrinsics):
        advice = (
            "if the image is a crop, give the whole one or the crop's own --intrinsics; otherwise "
            "correct the size in the calibration"
        )
    image = sources.rgb or sources.prior or "the photo"
    raise FileError(
        name,
        f"is {size[1]}×{size[0]} but {image} is {shape[1]}×{shape[0]}, "
        f"so their aspect ratios differ: {advice}",
    )


def fit_camera(sources: Sources, camera: Camera, shape: Shape) -> Camera:
    """`camera` scaled to the size `shape`. Raises if it seems to belong to another image."""
    name = sources.calibration or sources.intrinsics or sources.depth
    cx, cy = camera.matrix[:2, 2]
    if camera.shape:
        check_aspect(sources, name, camera.shape, shape)
    elif max(abs((cx + 0.5) / shape[1] - 0.5), abs((cy + 0.5) / shape[0] - 0.5)) > OFF_CENTRE:
        raise FileError(
            name,
            f"the principal point ({cx:g}, {cy:g}) is far from the centre of the {shape[1]}×"
            f"{shape[0]} image, so it seems to be for another size: use a photo of that size, or "
            "state it with --intrinsics width,height,fx,fy,cx,cy",
        )
    return camera.resized(shape)
