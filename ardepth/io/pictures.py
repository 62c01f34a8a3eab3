"""Reads photos, and maps that are stored as PNG or JPEG pictures."""

import contextlib
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import ExifTags, ImageFile
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from ardepth.io.arrays import ARRAY_SUFFIXES, read_array, split_key
from ardepth.io.netpbm import read_netpbm
from ardepth.runtime.files import Unusable, check_size, reading

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm")
Photo = tuple[np.ndarray, int]  # RGB pixels, and their EXIF orientation
Exif = Literal["ask", "apply", "ignore"]
_FORMATS = PngImageFile, JpegImageFile, PpmImageFile, BmpImageFile, TiffImageFile, WebPImageFile


def read_photo(path: str | Path, exif: Exif = "ask") -> np.ndarray:
    """Reads an (H, W, 3) uint8 RGB photo. `exif` says what to do if it is tagged as rotated."""
    return read_oriented_photo(path, exif)[0]


def read_oriented_photo(path: str | Path, exif: Exif) -> Photo:
    """Like `read_photo`, but also returns the EXIF orientation that the pixels still have."""
    path, key = split_key(path)
    with reading(path, "a photo (PNG, JPEG, TIFF, BMP, WebP or PPM)"):
        if path.suffix.lower() in ARRAY_SUFFIXES:
            rgb = read_array(path, key, "rgb|image|colou?r")
            if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
                raise Unusable(f"a photo must be (H, W, 3) uint8, not {rgb.shape} {rgb.dtype}")
            return rgb, 1
        with open_picture(path) as image:
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            if image.mode[0] in "IF":  # grey of over 8 bits, which `convert` would clip
                grey = np.asarray(image, np.float32)
                rgb = np.dstack(3 * [(grey * (255 / (grey.max() or 1))).astype(np.uint8)])
            elif image.mode == "P":  # a palette may have transparency
                rgb = np.asarray(image.convert("RGBA").convert("RGB"))
            else:
                rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
            if image.format == "TIFF":  # Pillow turns a TIFF as it loads it
                rgb = turn(rgb, orientation, back=True)
        return orient(rgb, orientation, exif)


def orient(rgb: np.ndarray, orientation: int, exif: Exif, tag: str = "EXIF tag") -> Photo:
    """Turns the pixels upright if `exif` is "apply". With "ask", it refuses a rotated photo."""
    if exif == "ask" and orientation in range(2, 9):
        raise Unusable(
            f"its {tag} says that it is rotated: pass --exif ignore if the measurements match the "
            "stored pixels (as a phone's do), or --exif apply if they match the upright view"
        )
    return (turn(rgb, orientation), 1) if exif == "apply" else (rgb, orientation)


def turn(image: np.ndarray, orientation: int, back: bool = False) -> np.ndarray:
    """Turns pixels that have this EXIF orientation upright. With `back`, it undoes that turn."""
    if back:
        orientation = {6: 8, 8: 6}.get(orientation, orientation)
    image = image.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else image
    image = image[::-1] if orientation in (3, 4, 7, 8) else image
    return np.ascontiguousarray(image[:, ::-1] if orientation in (2, 3, 6, 7) else image)


def read_picture(path: Path) -> np.ndarray:
    """Reads a picture at its full bit depth. MoGe's logarithmic PNG is decoded to float depth."""
    with open_picture(path) as image:
        if image.format == "PPM":
            return read_netpbm(path)
        if image.format == "PNG" and image.mode in ("RGB", "RGBA"):  # Pillow would keep 8 bits
            import imagecodecs

            samples = imagecodecs.png_decode(path.read_bytes())
            return samples[..., [0, 0, 0, 1]] if samples.shape[2] == 2 else samples
        samples = np.asarray(image.convert("RGBA") if image.mode in ("P", "LA") else image)
        fields = image.info
    if "near" in fields and "far" in fields:
        near, far, unit = (float(fields.get(name, 1)) for name in ("near", "far", "unit"))
        depths = unit * np.geomspace(near, far, 65534)
        return np.concatenate([[np.nan], depths, [np.inf]], dtype=np.float32)[samples]
    return samples


def open_picture(path: Path) -> ImageFile.ImageFile:
    """Opens a picture without decoding it, if its size is within the limit."""
    for picture in _FORMATS:  # `Image.open` would warn of a large one, by a limit of its own
        with contextlib.suppress(SyntaxError):  # it has another format
            image = picture(path)
            try:
                check_size(image.size)
            except Unusable:
                image.close()
                raise
            return image
    raise ValueError("no header of a picture")
