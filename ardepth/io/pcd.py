"""The Point Cloud Library's PCD files."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ardepth.io.clouds import coordinates, read_columns
from ardepth.runtime.extras import require
from ardepth.runtime.files import Unusable, check_size, reading


class Cloud(NamedTuple):
    """Points in rows and columns. A cloud that is not organised like an image has one row."""

    points: np.ndarray  # (H, W, 3)
    packed: np.ndarray | None = None  # (H, W) colours, as 0xAARRGGBB

    @classmethod
    def of_records(cls, records: np.ndarray) -> Cloud:
        """Makes a cloud from an (H, W) structured array with PCL's field names."""
        names = records.dtype.names or ()
        if not {*"xyz"} <= set(names):
            raise Unusable(f"has the fields {', '.join(names)}, and not x, y and z")
        colours = [records[name] for name in ("rgb", "rgba") if name in names]
        packed = [c.view(c.dtype.byteorder + "u4") for c in colours if c.itemsize == 4]
        return cls(coordinates(records), *packed[:1])

    def photo(self) -> np.ndarray | None:
        """The colours of an organised cloud."""
        if self.packed is None or min(self.packed.shape) == 1:
            return None
        return np.stack([(self.packed >> shift).astype(np.uint8) for shift in (16, 8, 0)], -1)


def read_pcd(path: str | Path) -> Cloud:
    """Reads a text, binary or compressed PCD file. Text is always read as float64."""
    pypcd4 = require("pypcd4", "scans")
    with reading(path, "a PCD file") as path, path.open("rb") as file:
        lines = []
        for line in itertools.islice(file, 100):
            lines.append(" ".join(line.decode("utf-8-sig", "replace").split()))
            if lines[-1].startswith("DATA"):
                break
        else:
            raise Unusable("is cut short or not a PCD file: its header has no line DATA")
        header = pypcd4.MetaData.parse_header(lines)
        check_size((count := header.points,))
        if not count:
            raise Unusable("holds no points")
        shape = (header.height, header.width) if header.height * header.width == count else (1, -1)
        if header.data.value != "ascii":
            file.seek(0)
            records = pypcd4.PointCloud.from_fileobj(file).pc_data
            if len(records) < count:
                raise Unusable(f"is cut short: it holds {len(records)} of its {count} points")
            return Cloud.of_records(records.reshape(shape))
        fields = header.build_dtype().names
        names = [name for name in ("x", "y", "z", "rgb", "rgba") if name in fields][:4]
        if names[:3] != [*"xyz"]:
            raise Unusable(f"has the fields {', '.join(fields)}, and not x, y and z")
        rows = read_columns(file, count, [*map(fields.index, names)]).reshape(*shape, len(names))
        return Cloud(rows[..., :3], _packed(rows[..., 3]) if len(names) > 3 else None)


def _packed(colours: np.ndarray) -> np.ndarray:
    """Decodes a text file's colours: integers, or in old files floats with the same bits."""
    whole = (colours >= 0) & (colours < 2**32) & (colours == np.floor(colours))
    bits = colours.astype(np.float32).view(np.uint32)
    return np.where(whole, np.where(whole, colours, 0).astype(np.uint32), bits)
