"""Keeps an offline run's state for each frame on disk, so that its memory does not grow."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.io.colmap import lens_fields, lens_of
from ardepth.problem.camera import Camera
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import reading
from ardepth.sequence.witness import Witness

IN_MEMORY = 96  # entries that are cached, since neighbouring frames ask for the same ones


class Shelf:
    """A folder of named arrays, by pass and by frame. Several processes may share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.load = functools.lru_cache(IN_MEMORY)(self.fields)

    def has(self, name: str, number: int) -> bool:
        return self._path(name, number).exists()

    def save(self, name: str, number: int, /, **fields: Any) -> None:
        with atomic_write(self._path(name, number)) as temporary:
            np.savez(temporary, **{k: value for k, value in fields.items() if value is not None})

    def fields(self, name: str, number: int, *only: str) -> dict[str, Any]:
        """Reads an entry's fields, or `only` some. A field that was None is missing."""
        with reading(self._path(name, number), "a sequence's state") as path, np.load(path) as file:
            return {key: file[key] for key in file if key in only or not only}

    def _path(self, name: str, number: int) -> Path:
        return self._folder / f"{name}-{number}.npz"


def witness_fields(witness: Witness) -> dict[str, Any]:
    lens = json.dumps(lens_fields(witness.camera.lens))
    return witness._asdict() | vars(witness.camera) | {"camera": None, "lens": lens}


def witness_of(fields: dict[str, Any]) -> Witness:
    lens, spherical = lens_of(json.loads(str(fields["lens"]))), bool(fields["spherical"])
    shape = fields["depth"].shape
    camera = Camera(fields["matrix"], shape, fields.get("from_world"), lens, spherical)
    arrays = (fields.get(name) for name in ("depth", "grey", "points", "noise", "calibrated"))
    return Witness(camera, *arrays, float(fields["error"]))  # type: ignore[arg-type,call-arg]
