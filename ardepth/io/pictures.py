"""Photos, and the samples of PNG and JPEG files."""

from pathlib import Path
from typing import Literal

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from ardepth.io.arrays import ARRAY_SUFFIXES, read_array, split_key
from ardepth.runtime.files import TOO_LARGE, Unusable, check_size, reading

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".ppm", ".pgm")
Exif = Literal["ask", "apply", "ignore"]


def read_photo(path: str | Path, exif: Exif = "ask") -> np.ndarray:
    """An (H, W, 3) uint8 RGB photo. `exif` says what to do if it is tagged as turned."""
    path, key = split_key(path)
    with reading(path, "a photo (PNG, JPEG, TIFF, BMP, WebP or PPM)"):
        if path.suffix.lower() in ARRAY_SUFFIXES:
            rgb = read_array(path, key, "rgb|image|colou?r")
            if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
                raise Unusable(f"a photo must be (H, W, 3) uint8, not {rgb.shape} {rgb.dtype}")
            return rgb
        with open_picture(path) as image:
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            if orientation in range(2, 9):
                if exif == "ask":
                    raise Unusable(
                        "its EXIF tag says that it is rotated: pass --exif ignore if the "
                        "measurements match the stored pixels (as a phone's do), or --exif apply "
                        "if they match the upright view"
                    )
                if exif == "apply":
                    ImageOps.exif_transpose(image, in_place=True)
                elif image.format == "TIFF":  # which Pillow turns as it loads: turn it back
                    image.load()
                    inverse = {6: 8, 8: 6}.get(orientation, orientation)
                    image.getexif()[ExifTags.Base.Orientation] = inverse
                    ImageOps.exif_transpose(image, in_place=True)
            if image.mode[0] in "IF":  # grey of over 8 bits, which `convert` would clip
                grey = np.asarray(image, np.float32)
                return np.dstack(3 * [(grey * (255 / (grey.max() or 1))).astype(np.uint8)])
            if image.mode == "P":  # which may have transparency
                return np.asarray(image.convert("RGBA").convert("RGB"))
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def read_picture(path: Path) -> np.ndarray:
    """A picture's samples at their full bit depth, or float depth from MoGe's logarithmic PNG."""
    with open_picture(path) as image:
        layout = image.tile[0].args if image.format == "PNG" else None
        if layout == "LA;16B":
            raise Unusable("is 16-bit grey with alpha: export it without the alpha channel")
        samples = np.asarray(image.convert("RGBA") if image.mode in ("P", "LA") else image)
        fields = image.info
    if layout in ("RGB;16B", "RGBA;16B"):
        # Pillow keeps only each sample's high byte. Told the other byte order, it keeps the low.
        with open_picture(path) as image:
            image.tile = [tile._replace(args=f"{image.mode};16L") for tile in image.tile]
            samples = samples.astype(np.uint16) << 8 | np.asarray(image)
    if "near" in fields and "far" in fields:
        near, far, unit = (float(fields.get(name, 1)) for name in ("near", "far", "unit"))
        depths = unit * np.geomspace(near, far, 65534)
        return np.concatenate([[np.nan], depths, [np.inf]], dtype=np.float32)[samples]
    return samples


def open_picture(path: Path) -> ImageFile.ImageFile:
    """Opens a picture without decoding it, if its size is within the limit."""
    try:
        image = Image.open(path, formats=("PNG", "JPEG", "PPM", "BMP", "TIFF", "WEBP"))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Unusable(f"its size is {TOO_LARGE}") from None
    try:
        check_size(image.size)
    except Unusable:
        image.close()
        raise
    return image
