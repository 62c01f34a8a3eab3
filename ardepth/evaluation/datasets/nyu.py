"""NYUv2's test frames under the completion papers' protocol: 228×304, with 500 random points."""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ardepth.evaluation.datasets.entry import Entry, Options, frame_of, pinhole
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.patterns import NYU500
from ardepth.runtime.extras import require
from ardepth.runtime.files import reading

ADDRESS = "http://datasets.lids.mit.edu/sparse-to-dense/data/nyudepthv2.tar.gz"
LAYOUT = "nyudepthv2/val/official/<frame>.h5"
NOTE = "halved and cropped to 228×304"
CAMERA = pinhole(518.8579 / 2, 519.4696 / 2, 325.5824 / 2 - 8, 253.7362 / 2 - 6)


def find(folder: Path, options: Options) -> list[Entry]:
    paths = sorted(folder.glob("[!.]*.h5")) if folder.name == "official" else []
    return [
        Entry(f"NYUv2/{p.stem}", partial(_read, p), (p,), NOTE, patterns=(NYU500,)) for p in paths
    ]


def _read(path: Path) -> Frame:
    with (
        reading(path, "an HDF5 file with rgb and depth"),
        require("h5py", "hdf5").File(path) as file,
    ):
        maps = file["depth"][:].astype(np.float32), file["rgb"][:].transpose(1, 2, 0)
        halved = (Image.fromarray(a).resize((320, 240), Image.Resampling.BILINEAR) for a in maps)
        depth, rgb = (np.asarray(image)[6:-6, 8:-8] for image in halved)
    return frame_of(depth, CAMERA, rgb)
