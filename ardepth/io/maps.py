"""Reads and writes maps, which hold one number per pixel.

To add a format, add an entry to `READERS` and one to `WRITERS`.
"""

import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ardepth.io.arrays import ARRAY_SUFFIXES, read_array, split_key
from ardepth.io.exr import read_exr, write_exr
from ardepth.io.netpbm import read_netpbm
from ardepth.io.pictures import read_picture
from ardepth.io.tiff import read_tiff, write_tiff
from ardepth.problem.checks import SATURATED
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.extras import require
from ardepth.runtime.files import FileError, Unusable, reading

FLOAT_ONLY = (".pfm", ".exr")


def read_map(path: str | Path, usual: str = "") -> np.ndarray:
    """Reads an (H, W) map in its stored type. For "file.npz:name" and `usual`, see `read_array`.

    Singleton axes are dropped, and so are the copies of a channel that is repeated as RGB.
    """
    path, key = split_key(path)
    suffix = path.suffix.lower()
    with reading(path, f"a {suffix} file"):
        if suffix not in MAP_SUFFIXES:
            raise Unusable(f"a map must be one of {', '.join(MAP_SUFFIXES)}")
        values = read_array(path, key, usual) if suffix in ARRAY_SUFFIXES else READERS[suffix](path)
        return _one_channel(values)


def write_map(path: str | Path, values: ArrayLike) -> None:
    """Writes an (H, W) map atomically: uint16 as it is, and anything else as float32."""
    suffix, values = Path(path).suffix.lower(), np.asarray(values)
    if values.ndim != 2:
        raise FileError(path, f"a map has two axes, not the shape {values.shape}")
    integer = values.dtype == np.uint16
    check_writable(path, integer)
    buffer = BytesIO()  # on a file of their own, some libraries hide a failed write or its cause
    WRITERS[suffix](buffer, np.ascontiguousarray(values, None if integer else np.float32))
    with atomic_write(path) as temporary:
        temporary.write_bytes(buffer.getbuffer())


def check_writable(path: str | Path, integer: bool) -> None:
    """Raises unless `path`'s format can hold a map of 16-bit integers, or of floats."""
    suffix = Path(path).suffix.lower()
    allowed = [name for name in WRITERS if name not in (FLOAT_ONLY if integer else (".png",))]
    if suffix not in allowed:
        held = "16-bit integers" if integer else "floats"
        raise FileError(path, f"a map of {held} must be one of {', '.join(allowed)}")
    if suffix == ".exr":
        require("OpenEXR", "exr")


def quantise(depth: np.ndarray, scale: float) -> tuple[np.ndarray, int]:
    """Returns `depth`·`scale` as uint16, and the number of depths that did not fit and became 0."""
    codes = np.rint(depth * np.float32(scale))
    fits = (codes > 0) & (codes < SATURATED)
    lost = np.count_nonzero(depth > 0) - np.count_nonzero(fits)
    return np.where(fits, codes, 0).astype(np.uint16), int(lost)


def _one_channel(values: np.ndarray) -> np.ndarray:
    shape = values.shape
    while values.ndim > 2 and 1 in values.shape:
        values = values.squeeze(0 if values.shape[0] == 1 else -1 - values.shape[::-1].index(1))
    if values.ndim == 3 and (values.shape[2] in (3, 4) or values.shape[0] == 3):
        values, *others = np.moveaxis(values, 2, 0) if values.shape[2] in (3, 4) else values
        if not all(_same(values, other) for other in others[:2]):
            raise Unusable(
                "its channels differ, so it is a colour-mapped picture or a photo: export the raw "
                "values as .npy, float TIFF or 16-bit grey PNG (a photo goes in --rgb)"
            )
        if others[2:] and not others[2].all():  # transparent pixels hold nothing
            values = np.where(others[2], values, values.dtype.type(0))
    if values.ndim != 2 or not values.size:
        raise Unusable(f"holds an array of shape {shape}, not one map")
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(((a == b) | ((a != a) & (b != b))).all())


def _write_png(file: BytesIO, values: np.ndarray) -> None:
    # On depth, run-length coding is several times as fast as the default and about as small.
    Image.fromarray(values).save(file, "PNG", compress_type=zlib.Z_RLE)


READERS: dict[str, Callable[[Path], np.ndarray]] = {
    ".png": read_picture,
    ".tif": read_tiff,
    ".tiff": read_tiff,
    ".pfm": read_netpbm,
    ".exr": read_exr,
    ".pgm": read_netpbm,
    ".jpg": read_picture,
    ".jpeg": read_picture,
}
WRITERS: dict[str, Callable[[BytesIO, np.ndarray], None]] = {
    ".npy": np.save,
    ".npz": lambda file, values: np.savez(file, depth=values),
    ".png": _write_png,
    ".tif": write_tiff,
    ".tiff": write_tiff,
    ".pfm": lambda file, values: Image.fromarray(values).save(file, "PPM"),
    ".exr": write_exr,
}
MAP_SUFFIXES = (*ARRAY_SUFFIXES, *READERS)
