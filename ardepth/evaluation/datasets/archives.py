"""Your own frames, as NumPy archives."""

from functools import partial
from pathlib import Path

from ardepth.evaluation.datasets.entry import Entry, Options
from ardepth.evaluation.frames import load_frame

ADDRESS = "your own data"
LAYOUT = (
    "<subset>/<frame>.npz with depth, and any of rgb, K and {depth,disparity,log}_prior_<model>"
)


def find(folder: Path, options: Options) -> list[Entry]:
    return [
        Entry(f"{folder.name}/{path.stem}", partial(load_frame, path), (path,), has_priors=True)
        for path in sorted(folder.glob("[!.]*.npz"))
    ]
