"""What data sets' loaders share. A loader lists frames, which are read later, one at a time."""

import dataclasses
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image

from ardepth.evaluation.frames import Frame, known_depth
from ardepth.evaluation.patterns import PAPER_PATTERNS, SENSOR
from ardepth.io.colmap import read_colmap
from ardepth.io.maps import read_map
from ardepth.io.pictures import read_photo
from ardepth.io.resample import resize_prior, same_aspect
from ardepth.problem.camera import Camera
from ardepth.problem.prior import Prior, PriorKind
from ardepth.runtime.files import FileError

INDOOR_CAP = 10.0  # metres; the paper's limit on ARKitScenes' and iBims-1's truth
DiodeFocal = Literal["published", "fitted"]


@dataclasses.dataclass(frozen=True)
class Options:
    """The choices that a data set leaves open."""

    diode_focal: DiodeFocal = "published"  # disputed; it affects only normals
    diode_clean: bool = True  # drops the stray returns at depth edges that the official mask keeps


class Source(NamedTuple):
    """Where one model's priors come from, if not from the frame's own files."""

    model: str
    predict: Callable[[Frame], Prior]
    files: Callable[[str], tuple[Path, ...]] = lambda frame_name: ()
    identity: str = ""  # changes with the model and with the code that runs it


class Entry(NamedTuple):
    """A frame that has not been read yet."""

    name: str  # "<subset>/<frame>"
    read: Callable[[], Frame]
    files: tuple[Path, ...] = ()  # all that `read` reads; if one changes, the frame is rescored
    note: str = ""  # how the frame is prepared
    has_priors: bool = False
    sources: tuple[Source, ...] = ()
    patterns: tuple[str, ...] = PAPER_PATTERNS  # unless others are asked for
    scene: str = ""  # the place or the video that it shows; empty if no other frame shows that

    @classmethod
    def of(cls, frame: Frame) -> Entry:
        name = frame.name if "/" in frame.name else f"frames/{frame.name}"
        read = partial(dataclasses.replace, frame, depth=known_depth(frame.depth))
        patterns = PAPER_PATTERNS if frame.sparse is None else (SENSOR,)
        return cls(name, read, has_priors=bool(frame.priors), patterns=patterns)

    @property
    def subset(self) -> str:
        return self.name.partition("/")[0]

    def load(self) -> Frame:
        """The frame, with its own priors and those of `sources`."""
        frame = self.read()
        frame = dataclasses.replace(frame, name=self.name, priors={**frame.priors}, lost_priors={})
        for source in self.sources:
            if source.model in frame.priors:
                raise ValueError(f"{self.name} has two priors named {source.model}")
            try:
                frame.priors[source.model] = source.predict(frame)
            except FileError as error:  # only this prior's cases fail
                frame.lost_priors[source.model] = str(error)
        return frame


def frame_of(depth: np.ndarray, camera: np.ndarray, photo: Path | np.ndarray, **more: Any) -> Frame:
    """Makes a frame without a name. EXIF rotation is ignored, as depth fits the stored pixels."""
    if isinstance(photo, Path):
        photo = resized(photo, read_photo(photo, "ignore"), depth.shape)
    return Frame("", known_depth(depth), camera, {}, photo, **more)


def resized(path: Path, image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The photo or the prior from `path`, stretched over a depth map of `shape`."""
    if not same_aspect(image.shape[:2], shape, 0.03):
        raise FileError(
            path, f"its shape, {image.shape[:2]}, does not fit the depth map's, {shape}"
        )
    if image.ndim == 2:
        return resize_prior(image, shape)
    size = shape[1], shape[0]
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR, None, 2))


def read_prior(path: Path, kind: PriorKind, shape: tuple[int, ...]) -> Prior:
    prior = Prior(read_map(path).astype(np.float32), kind)
    values = np.where(prior.predicted(), prior.values, np.float32("nan"))
    return Prior(resized(path, values, shape), kind)


def png_metres(path: Path, per_metre: float) -> np.ndarray:
    codes = read_map(path)
    if codes.dtype.kind not in "iu" or codes.dtype.itemsize < 2:
        raise FileError(path, f"holds {codes.dtype}, not 16-bit depth")
    return codes.astype(np.float32) / np.float32(per_metre)


@lru_cache(maxsize=1)
def colmap_cameras(model: Path) -> dict[str, Camera]:
    """A COLMAP model's cameras, by the photo's file name."""
    return {Path(name).name: view.camera for name, view in read_colmap(model).views.items()}


def pinhole(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """The matrix K."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)
