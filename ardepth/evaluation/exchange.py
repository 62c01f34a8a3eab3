"""Exports the inputs for methods that run elsewhere, and reads their predictions back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image

from ardepth.evaluation.cases import Case, cases
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.methods import METHODS, Contender
from ardepth.io.maps import read_map
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import FileError
from ardepth.runtime.provenance import file_versions


def case_path(folder: Path, case: Case, suffix: str) -> Path:
    """`<folder>/<subset>/<frame>/<pattern>.<model><suffix>`."""
    return folder / case.frame.name / f"{case.pattern}.{quote(case.model, safe='')}{suffix}"


def export_inputs(frame: Frame, folder: Path, patterns: Sequence[str], seed: int = 0) -> None:
    """Saves the photo, and for each case an .npz of `sparse`, `K`, `prior` and `prior_kind`."""
    for case in cases(frame, patterns, seed):
        case.check()
        prior = case.prior
        with atomic_write(case_path(folder, case, ".npz")) as path:
            np.savez_compressed(
                path,
                sparse=case.sparse,
                K=frame.intrinsics,
                prior=prior.values,
                prior_kind=prior.kind,
                **file_versions(),
            )
    if frame.rgb is not None:
        with atomic_write(folder / frame.name / "rgb.png") as path:
            Image.fromarray(frame.rgb).save(path, compress_level=1)


def from_folder(folder: Path) -> Contender:
    """Predictions in metres, laid out like the exported inputs but as .npy files."""
    if next(folder.glob("*/*/*.npy"), None) is None:
        raise FileError(folder, "holds no <subset>/<frame>/<pattern>.<model>.npy")

    def predict(case: Case) -> np.ndarray:
        depth = read_map(path := case_path(folder, case, ".npy"))
        if depth.dtype.kind != "f":
            raise FileError(path, f"holds {depth.dtype}, not floating-point metres")
        return depth

    return Contender(predict, lambda name: sorted((folder / name).glob("*.npy")))


def with_predictions(
    methods: Mapping[str, Contender], folders: Mapping[str, str | Path]
) -> dict[str, Contender]:
    """`methods`, and one more for each named folder of predictions."""
    if taken := set(folders) & {*methods, *METHODS}:
        raise ValueError(f"there is already a method named {min(taken)!r}")
    if not (methods or folders):
        raise ValueError("there is no method to score")
    return {**methods, **{name: from_folder(Path(f).expanduser()) for name, f in folders.items()}}
