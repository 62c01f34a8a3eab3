"""MoGe's packaged evaluation sets. Their masks and sizes differ from the official sets'."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ardepth.evaluation.datasets.entry import Entry, Options, View, stored
from ardepth.io.checks import read_text, reading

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
        entries.append(stored(name, partial(_read, *files), files, "MoGe's packaging, as stored"))
    return entries


def _read(depth_file: Path, meta: Path, photo: Path) -> View:
    with reading(depth_file, "a PNG with near and far"), Image.open(depth_file) as image:
        codes = np.asarray(image).astype(float)
        near, far = float(image.info["near"]), float(image.info["far"])
        depth = float(image.info.get("unit", 1)) * near * (far / near) ** ((codes - 1) / 65533)
    with reading(meta, "JSON with intrinsics"):
        normalised = np.array(json.loads(read_text(meta))["intrinsics"], float)
        intrinsics = np.diag([*depth.shape[::-1], 1]) @ normalised
    intrinsics[:2, 2] -= 0.5
    return View(depth * ((codes > 0) & (codes < 65535)), intrinsics, photo)
