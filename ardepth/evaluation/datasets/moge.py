"""MoGe's packaged evaluation sets. Their masks and sizes differ from the official sets'."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from ardepth.evaluation.datasets.entry import Entry, Options, frame_of
from ardepth.evaluation.frames import Frame
from ardepth.io.maps import read_map
from ardepth.runtime.files import FileError, read_text, reading

ADDRESS = "https://huggingface.co/datasets/Ruicheng/monocular-geometry-evaluation"
LAYOUT = "<set>/.index.txt and <set>/<instance>/{image.jpg,depth.png,meta.json}"


def find(folder: Path, options: Options) -> list[Entry]:
    if not (folder / ".index.txt").exists():
        return []
    with reading(folder / ".index.txt", "a list of folders") as index:
        instances = [line.strip() for line in read_text(index).splitlines() if line.strip()]
    entries = []
    for instance in instances:
        files = tuple(folder / instance / name for name in ("depth.png", "meta.json", "image.jpg"))
        name = f"MoGe-{folder.name}/{'_'.join(Path(instance).parts)}"
        entries.append(Entry(name, partial(_read, *files), files, "MoGe's packaging, as stored"))
    return entries


def _read(depth_file: Path, meta: Path, photo: Path) -> Frame:
    depth = read_map(depth_file)
    if depth.dtype.kind != "f":
        raise FileError(depth_file, "has lost the text fields near and far, which decode it")
    with reading(meta, "JSON with intrinsics"):
        normalised = np.array(json.loads(read_text(meta))["intrinsics"], float)
        intrinsics = np.diag([*depth.shape[::-1], 1]) @ normalised
    intrinsics[:2, 2] -= 0.5
    return frame_of(depth, intrinsics, photo)
