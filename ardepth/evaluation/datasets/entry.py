"""What a data set's loader gives: frames that are found now and read later, one at a time."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from ardepth.evaluation.frames import Frame, known_depth
from ardepth.io.cameras import Camera, Shape
from ardepth.io.checks import Unusable, reading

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
        rgb = read_photo(photo, depth.shape) if isinstance(photo, Path) else photo
        return Frame(name, known_depth(depth), intrinsics, {}, rgb)

    return Entry(name, load, files, note)


def read_photo(path: Path, shape: Shape) -> np.ndarray:
    """RGB at `shape`. The EXIF orientation is ignored, since depth is registered to the pixels."""
    with reading(path, "an image"), Image.open(path) as image:
        check_same_view(image.size[::-1], shape)
        image.draft("RGB", shape[::-1])
        return np.asarray(image.convert("RGB").resize(shape[::-1], Image.Resampling.BILINEAR))


def read_codes(path: Path) -> np.ndarray:
    """An image's stored numbers, unconverted."""
    with reading(path, "an image"), Image.open(path) as image:
        return np.asarray(image)


def check_same_view(shape: Shape, target: Shape) -> None:
    """Raises unless a map of `shape` can be stretched over the depth map's, `target`."""
    if len(shape) != 2 or abs(shape[0] * target[1] / (shape[1] * target[0]) - 1) > 0.03:
        raise Unusable(f"its shape, {tuple(shape)}, does not fit the depth map's, {tuple(target)}")


def pinhole(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """The matrix K."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def rescaled(intrinsics: np.ndarray, shape: Shape, target: Shape) -> np.ndarray:
    """K for the same view at another size."""
    return Camera(intrinsics, shape).resized(target).matrix


def read_numbers(path: Path, count: int | None = None) -> np.ndarray:
    """The numbers of a text file, apart by commas or white space."""
    with reading(path, "a list of numbers"):
        numbers = np.array(path.read_text("utf-8-sig").replace(",", " ").split(), float)
        if count is not None and numbers.size != count:
            raise Unusable(f"holds {numbers.size} numbers, not {count}")
        return numbers
