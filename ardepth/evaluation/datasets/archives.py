"""Your own frames, as NumPy archives."""

import contextlib
from functools import partial
from pathlib import Path

import numpy as np

from ardepth.evaluation.datasets.entry import Entry, Options
from ardepth.evaluation.frames import load_frame
from ardepth.evaluation.patterns import SENSOR
from ardepth.runtime.files import FileError, reading

ADDRESS = "your own data"
LAYOUT = (
    "<subset>/<frame>.npz with depth, and any of sparse, scene, rgb, K and "
    "{depth,disparity,log}_prior_<model>"
)


def find(folder: Path, options: Options) -> list[Entry]:
    return [_entry(path) for path in sorted(folder.glob("[!.]*.npz"))]


def _entry(path: Path) -> Entry:
    entry = Entry(f"{path.parent.name}/{path.stem}", partial(load_frame, path), (path,), "", True)
    # A damaged file is reported when it is read.
    with contextlib.suppress(FileError), reading(path, "an archive"), path.open("rb") as file:
        saved = np.load(file)
        return entry._replace(
            patterns=(SENSOR,) if "sparse" in saved.files else entry.patterns,
            scene=str(saved.get("scene", "")),
        )
    return entry
