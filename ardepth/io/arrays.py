"""Reads NumPy's .npy and .npz files, and refuses pickled objects."""

import re
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from ardepth.runtime.files import Unusable, check_size

ARRAY_SUFFIXES = (".npy", ".npz")


def read_array(path: Path, key: str | None = None, usual: str = "") -> np.ndarray:
    """An .npy file's array, or the array named `key` in an .npz file.

    Without `key`, the .npz file must hold only one array, or only one whose name matches the
    regular expression `usual`.
    """
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return _read_npy(file)
    with zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        if key is not None:
            found = [name for name in names if name == key]
        else:
            found = [name for name in names if len(names) == 1 or re.fullmatch(usual, name)]
        if len(found) != 1:
            held = ", ".join(names) or "no array"
            raise Unusable(f"holds {held}: name the one to use, as in {path.name}:NAME")
        with archive.open(f"{found[0]}.npy") as file:
            return _read_npy(file)


def split_key(path: str | Path) -> tuple[Path, str | None]:
    """Splits "file.npz:name" into the path and the array's name."""
    match = re.fullmatch(r"(.+\.npz):([^/\\]+)", str(path), re.IGNORECASE)
    return (Path(match[1]), match[2]) if match else (Path(path), None)


def _read_npy(file: IO[bytes]) -> np.ndarray:
    npy = np.lib.format
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise Unusable("holds pickled objects, which can run code: save a plain array of numbers")
    if dtype.kind not in "biuf":
        raise Unusable(f"holds {dtype}, not real numbers")
    check_size(shape)
    file.seek(0)
    return npy.read_array(file)
