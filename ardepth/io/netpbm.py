"""PGM and PFM files. Pillow would rescale a PGM's values, and cannot read a colour PFM."""

import math
import re
from pathlib import Path

import numpy as np

from ardepth.runtime.files import check_size

_HEADER = rb"P([2356fF])" + 3 * rb"(?:\s|#.*\n)+([-+.\de]+)" + rb"(?: *\r?\n|\s)"


def read_netpbm(path: Path) -> np.ndarray:
    """Reads the (H, W, channels) samples as stored, whatever maximum the header states."""
    with path.open("rb") as file:
        header = re.match(_HEADER, file.read(4096))
    if not header:
        raise ValueError("no header")
    kind, width, height, last = header.groups()
    shape = int(height), int(width), 3 if kind in b"36F" else 1
    check_size(shape)
    count, start = math.prod(shape), header.end()
    if kind in b"fF":  # the bottom row comes first, and the sign gives the byte order
        dtype = "<f4" if float(last) < 0 else ">f4"
        return np.fromfile(path, dtype, count, offset=start).reshape(shape)[::-1]
    dtype = "u1" if int(last) < 256 else ">u2"
    if kind in b"23":  # as text
        return np.array(path.read_bytes()[start:].split(), int).astype(dtype).reshape(shape)
    if path.stat().st_size - start < count * np.dtype(dtype).itemsize:
        start = header.end(4) + 1  # the first sample looked like white space
    return np.fromfile(path, dtype, count, offset=start).reshape(shape)
