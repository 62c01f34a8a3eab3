"""What a data set's loader gives: frames that are found now and read later, one at a time."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image

from ardepth.evaluation.frames import Frame, Prior, known_depth
from ardepth.io.pictures import read_photo
from ardepth.io.resample import resize_prior, same_aspect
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
    files: tuple[Path, ...] = ()  # all that `read` reads: a change in one renews the frame's rows
    note: str = ""  # how the frame is prepared
    has_priors: bool = False
    sources: tuple[Source, ...] = ()

    @property
    def subset(self) -> str:
        return self.name.partition("/")[0]

    def load(self) -> Frame:
        """The frame, with its own priors and those of `sources`."""
        frame = dataclasses.replace(self.read(), name=self.name, lost_priors={})
        for source in self.sources:
            if source.model in frame.priors:
                raise ValueError(f"{self.name} has two priors named {source.model}")
            try:
                frame.priors[source.model] = source.predict(frame)
            except FileError as error:  # it fails that prior's cases, and no other's
                frame.lost_priors[source.model] = str(error)
        return frame


def frame_of(depth: np.ndarray, camera: np.ndarray, photo: Path | np.ndarray, **more: Any) -> Frame:
    """A frame for `Entry.load` to name. Depth is registered to the pixels, so EXIF is ignored."""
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


def pinhole(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """The matrix K."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)
