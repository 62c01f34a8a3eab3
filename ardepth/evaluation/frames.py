"""Frames with true depth and priors, and folders of them saved as `<subset>/<frame>.npz`."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from ardepth.problem.camera import default_intrinsics
from ardepth.problem.prior import Prior, PriorKind
from ardepth.runtime.files import Unusable, reading


@dataclasses.dataclass(frozen=True)
class Frame:
    """One view with its true depth."""

    name: str  # "<subset>/<frame>"
    depth: np.ndarray  # (H, W) float32 metres along the optical axis; 0 means none
    intrinsics: np.ndarray  # (3, 3), with the first pixel's centre at (0, 0)
    priors: dict[str, Prior]  # by model name
    rgb: np.ndarray | None = None  # (H, W, 3) uint8
    lost_priors: dict[str, str] = dataclasses.field(default_factory=dict)  # the cause, by model
    sparse: np.ndarray | None = None  # a real sensor's measurements, (H, W) or a coarser grid
    metric: bool = True  # False if the depth has no unit
    fills_gaps: bool = False  # whether its benchmark fills a prediction's gaps before scoring


def known_depth(depth: np.ndarray, cap: float = np.inf) -> np.ndarray:
    """`depth` in float32, with 0 for all that is not between 0 and `cap`."""
    return np.where((depth > 0) & (depth <= cap) & np.isfinite(depth), depth, 0).astype(np.float32)


def oriented(prior: Prior, sparse: np.ndarray) -> Prior:
    """`prior` with a definite kind. For "auto", the measurements tell depth from disparity."""
    if prior.kind != "auto":
        return prior
    both = (known_depth(sparse) > 0) & prior.predicted()
    ranks = np.argsort(np.argsort(sparse[both])) - (np.count_nonzero(both) - 1) / 2
    return prior._replace(kind="depth" if ranks @ np.log(prior.values[both]) >= 0 else "disparity")


def parse_prior_name(name: str) -> tuple[str, PriorKind] | None:
    """The model and the kind in `<kind>_prior_<model>`."""
    match = re.fullmatch(r"(depth|disparity|log)_prior_(.+)", name, re.DOTALL)
    return (match[2], cast(PriorKind, match[1])) if match else None


def load_frame(path: Path) -> Frame:
    """Reads an .npz file's `depth`, and any of `sparse`, `rgb`, `K` and `<kind>_prior_<model>`."""
    with reading(path, "a NumPy archive") as path, path.open("rb") as file, np.load(file) as saved:
        arrays = dict(saved)
        depth = arrays.get("depth")
        if depth is None or depth.ndim != 2 or depth.dtype.kind != "f":
            raise Unusable("needs an (H, W) array `depth` of floating-point metres")
        priors, shapes = {}, {"K": (3, 3), "rgb": (*depth.shape, 3)}
        for key, values in arrays.items():
            if parsed := parse_prior_name(key):
                if parsed[0] in priors:
                    raise Unusable(f"has two priors named {parsed[0]}")
                priors[parsed[0]] = Prior(values.astype(np.float32), parsed[1])
                shapes[key] = depth.shape
            if values.shape != shapes.get(key, values.shape):
                raise Unusable(f"its `{key}` has the shape {values.shape}, not {shapes[key]}")
    intrinsics = arrays.get("K", default_intrinsics(depth.shape))
    name = f"{path.parent.name}/{path.stem}"
    rgb, sparse = arrays.get("rgb"), arrays.get("sparse")
    return Frame(name, known_depth(depth), intrinsics, priors, rgb, sparse=sparse)


def load_frames(folder: Path) -> Iterator[Frame]:
    """Every `<subset>/<frame>.npz` under `folder`, in name order."""
    paths = sorted(folder.glob("*/*.npz"))
    if not paths:
        raise ValueError(f"{folder}: no <subset>/<frame>.npz file found")
    return map(load_frame, paths)
