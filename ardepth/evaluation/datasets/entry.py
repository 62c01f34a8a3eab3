"""What a data set's loader gives: frames that are found now and read later, one at a time."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from ardepth.evaluation.frames import Frame, known_depth
from ardepth.io.cameras import Shape
from ardepth.io.pictures import read_photo
from ardepth.io.resample import same_aspect
from ardepth.runtime.files import FileError

INDOOR_CAP = 10.0  # metres; the paper's limit on ARKitScenes' and iBims-1's truth
DiodeFocal = Literal["published", "fitted"]


@dataclasses.dataclass(frozen=True)
class Options:
    """The choices that a data set leaves open."""

    diode_focal: DiodeFocal = "published"  # disputed; it affects only normals
    diode_clean: bool = True  # drops the stray returns at depth edges that the official mask keeps


class View(NamedTuple):
    """What is stored for a frame."""

    depth: np.ndarray  # metres; zero, negative and non-finite values mean none
    intrinsics: np.ndarray
    photo: Path | np.ndarray


class Entry(NamedTuple):
    """A frame that has not been read yet."""

    name: str  # "<subset>/<frame>"
    load: Callable[[], Frame]
    files: tuple[Path, ...] = ()  # all that `load` reads: a change in one renews the frame's rows
    note: str = ""  # how the frame is prepared; likewise
    has_priors: bool = False

    @property
    def subset(self) -> str:
        return self.name.partition("/")[0]


def stored(name: str, read: Callable[[], View], files: tuple[Path, ...], note: str = "") -> Entry:
    """The entry of a data set's frame. Its photo is brought to the size of its depth."""

    def load() -> Frame:
        depth, intrinsics, photo = read()
        rgb = photo_at(photo, depth.shape) if isinstance(photo, Path) else photo
        return Frame(name, known_depth(depth), intrinsics, {}, rgb)

    return Entry(name, load, files, note)


def photo_at(path: Path, shape: Shape) -> np.ndarray:
    """RGB at `shape`. The EXIF orientation is ignored, since depth is registered to the pixels."""
    rgb = read_photo(path, "ignore")
    check_same_view(path, rgb.shape[:2], shape)
    size = shape[1], shape[0]
    return np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR, reducing_gap=2))


def check_same_view(path: Path, shape: Shape, target: Shape) -> None:
    """Raises unless the file's map, of `shape`, can be stretched over the depth map's `target`."""
    if not same_aspect(shape, target, 0.03):
        raise FileError(path, f"its shape, {shape}, does not fit the depth map's, {target}")


def pinhole(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """The matrix K."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)
