"""OpenEXR files."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np

from ardepth.runtime.extras import require
from ardepth.runtime.files import Unusable, check_size

_TILED, _DEEP_OR_MULTIPART = 0x02, 0x18  # flags in the file's sixth byte


def read_exr(path: Path) -> np.ndarray:
    """(channels, H, W): the channel named Z or depth, else the only one, else R, G and B."""
    exr = require("OpenEXR", "exr")
    data = path.read_bytes()
    for part in exr.File(BytesIO(data), header_only=True).parts:
        first, last = np.array(part.header["dataWindow"], np.int64)
        check_size((*(last - first + 1), len(part.header["channels"])))
    _check_length(data)
    channels = exr.File(str(path), separate_channels=True).channels()
    names = [name for name in channels if re.search(r"(^|\.)(Z|depth)$", name, re.IGNORECASE)]
    if len(names) != 1:
        names = [name for name in channels if name != "A"] or list(channels)
    if len(names) != 1 and set(names) != set("RGB"):
        raise Unusable(f"has the channels {', '.join(channels)}: export depth alone, or name it Z")
    return np.stack([channels[name].pixels for name in names])


def write_exr(file: BytesIO, values: np.ndarray) -> None:
    """One uncompressed channel, named Y so that OpenCV and viewers read it as grey."""
    exr = require("OpenEXR", "exr")
    header = {"compression": exr.NO_COMPRESSION, "type": exr.scanlineimage}
    exr.File(header, {"Y": values}).write(file)


def _check_length(data: bytes) -> None:
    """Raises if the last chunk of pixels is cut, which the library would print lines about."""
    if data[5] & _DEEP_OR_MULTIPART:
        return

    def number(at: int, dtype: str) -> int:
        return int(np.frombuffer(data, dtype, 1, at)[0])

    at = 8
    while data[at]:  # an attribute: its name, its type, its length and its value
        at = data.index(0, data.index(0, at) + 1) + 1
        at += 4 + number(at, "<u4")
    last, at, table_end = 0, at + 1, len(data)
    while at < table_end:  # the table of the chunks' offsets ends where the first chunk starts
        offset = number(at, "<u8")
        last, at, table_end = max(last, offset), at + 8, min(table_end, offset)
    length = last + (16 if data[5] & _TILED else 4)
    if length + 4 > len(data) or length + 4 + number(length, "<u4") > len(data):
        raise EOFError("its pixels end early")
