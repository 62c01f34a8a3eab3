"""OpenEXR files."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np

from ardepth.runtime.extras import require
from ardepth.runtime.files import Unusable, check_size

_TILED, _DEEP, _MULTIPART = 0x02, 0x08, 0x10  # flags in the file's sixth byte
BACKGROUND = 1e9  # Blender writes 1e10 where a ray hit nothing, or the largest half float


def read_exr(path: Path) -> np.ndarray:
    """Reads the depth channels as (channels, H, W). A renderer's background becomes infinity."""
    exr = require("OpenEXR", "exr")
    data = path.read_bytes()
    for part in exr.File(BytesIO(data), header_only=True).parts:
        first, last = np.array(part.header["dataWindow"], np.int64)
        check_size((*(last - first + 1), len(part.header["channels"])))
        if not np.array_equal([first, last], part.header["displayWindow"]):
            raise Unusable("its data window is not its display window: export the whole frame")
    _check_length(data)
    parts = exr.File(str(path), separate_channels=True).parts
    channels = {
        f"{part.name()}.{name}" if len(parts) > 1 and "." not in name else name: channel.pixels
        for part in parts
        for name, channel in part.channels.items()
    }
    values = np.stack([channels[name] for name in _depth_channels(list(channels))])
    if values.dtype.kind == "f":
        values[values >= min(BACKGROUND, float(np.finfo(values.dtype).max))] = np.inf
    return values


def _depth_channels(names: list[str]) -> list[str]:
    """The channels that hold depth. There must be one, or the R, G and B of one layer.

    The first choice is those named depth, then a Z that has no X beside it, then all but alpha.
    """
    depth = [name for name in names if re.search(r"(?i)(^|\.)depth(\.[VZYRGB])?$", name)]
    lone = [n for n in names if re.search(r"(?i)(^|\.)Z$", n) and f"{n[:-1]}X" not in names]
    found = depth or lone or [name for name in names if name.split(".")[-1] != "A"] or names
    layer = found[0][:-1]
    if len(found) > 1 and set(found) != {layer + colour for colour in "RGB"}:
        raise Unusable(f"has the channels {', '.join(names)}: export depth alone, or name it Z")
    return found


def write_exr(file: BytesIO, values: np.ndarray) -> None:
    """Writes one uncompressed channel, named Y so that OpenCV and viewers read it as grey."""
    exr = require("OpenEXR", "exr")
    header = {"compression": exr.NO_COMPRESSION, "type": exr.scanlineimage}
    exr.File(header, {"Y": values}).write(file)


def _check_length(data: bytes) -> None:
    """Raises if the file is cut short. OpenEXR would print errors of its own on such a file."""
    if data[5] & _DEEP:
        return

    def number(at: int, dtype: str) -> int:
        return int(np.frombuffer(data, dtype, 1, at)[0])

    at, several = 8, bool(data[5] & _MULTIPART)
    while data[at]:  # an attribute: its name, its type, its length and its value
        at = data.index(0, data.index(0, at) + 1) + 1
        at += 4 + number(at, "<u4")
        at += several and not data[at]  # a part's header ends with a zero, and so do all of them
    last, at, table_end = 0, at + 1, len(data)
    while at < table_end:  # the table of the chunks' offsets ends where the first chunk starts
        offset = number(at, "<u8")
        last, at, table_end = max(last, offset), at + 8, min(table_end, offset)
    tiled = data[5] & _TILED or (several and b"tiledimage" in data[:table_end])
    length = last + 4 * several + (16 if tiled else 4)
    if length + 4 > len(data) or length + 4 + number(length, "<u4") > len(data):
        raise EOFError("its pixels end early")
