"""MoGe's packaged evaluation sets. Their masks and sizes differ from the official sets'."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from ardepth.evaluation.datasets.entry import Entry, Options, frame_of
from ardepth.evaluation.frames import Frame, known_depth
from ardepth.io.maps import read_map
from ardepth.runtime.files import FileError, read_text, reading

ADDRESS = "https://huggingface.co/datasets/Ruicheng/monocular-geometry-evaluation"
LAYOUT = "<set>/.index.txt and <set>/<instance>/{image.jpg,depth.png,meta.json}"
WITHOUT_UNIT = ("gso", "sintel", "spring")
FARTHEST = 1000


def find(folder: Path, options: Options) -> list[Entry]:
    if not (folder / ".index.txt").exists():
        return []
    with reading(folder / ".index.txt", "a list of folders") as index:
        instances = [line.strip() for line in read_text(index).splitlines() if line.strip()]
    entries, metric = [], folder.name.lower() not in WITHOUT_UNIT
    note = f"MoGe's packaging, cut at {FARTHEST}× the first percentile"
    note += "" if metric else "; its depth has no unit, so errors in metres are left out"
    for instance in instances:
        files = tuple(folder / instance / name for name in ("depth.png", "meta.json", "image.jpg"))
        name = f"MoGe-{folder.name}/{'_'.join(Path(instance).parts)}"
        read, scene = partial(_read, metric, *files), Path(instance).parts[0]
        entries.append(Entry(name, read, files, note, scene=scene))
    return entries


def _read(metric: bool, depth_file: Path, meta: Path, photo: Path) -> Frame:
    depth = read_map(depth_file)
    if depth.dtype.kind != "f":
        raise FileError(depth_file, "has lost the text fields near and far, which decode it")
    with reading(meta, "JSON with intrinsics"):
        normalised = np.array(json.loads(read_text(meta))["intrinsics"], float)
        intrinsics = np.diag([*depth.shape[::-1], 1]) @ normalised
    intrinsics[:2, 2] -= 0.5
    depth = known_depth(depth)
    cap = FARTHEST * np.quantile(depth[depth > 0], 0.01) if depth.any() else np.inf
    return frame_of(known_depth(depth, cap), intrinsics, photo, metric=metric)
