"""Maps as TIFF files."""

import logging
from io import BytesIO
from pathlib import Path

import numpy as np

from ardepth.io.pictures import read_picture
from ardepth.runtime.files import check_size

# tifffile logs a damaged file just before it raises on it.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(path: Path) -> np.ndarray:
    """Reads the first image. A palette image gives its colours, not its indices."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        check_size(series.shape)
        palette = series.keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE
        return read_picture(path) if palette else series.asarray()


def write_tiff(file: BytesIO, values: np.ndarray) -> None:
    """Writes one uncompressed grey image."""
    import tifffile

    tifffile.imwrite(file, values, photometric="minisblack")
