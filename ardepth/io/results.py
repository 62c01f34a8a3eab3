"""Writes a completed frame's files: all of them, or none."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.io.units import SATURATED, quantise
from ardepth.problem.status import Status
from ardepth.response.results import Completion
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import FileError

LISTED = 1000  # rejected measurements whose pixels a report gives
COARSE = 50  # below this many units, rounding to integers costs over 1 %


def describe(out: Completion, sparse: np.ndarray) -> dict[str, Any]:
    """What a report says about the solve."""
    rejected = np.asarray(out.rejected)
    rows, columns = np.unravel_index(np.flatnonzero(rejected)[:LISTED], rejected.shape)
    return {
        "lambda": float(out.response.lam),
        "status": [flag.name for flag in Status(int(out.status))],
        "message": out.message,
        "iterations": int(out.iterations),
        "size": out.depth.shape[::-1],
        "measurements": int(np.count_nonzero(sparse)),
        "rejected": int(np.count_nonzero(rejected)),
        "rejected_pixels": np.c_[columns, rows].tolist(),
    }


def as_integers(depth: np.ndarray, scale: float, path: Path) -> tuple[np.ndarray, list[str]]:
    """`depth`·`scale` as uint16 for the file `path`, and warnings about what that loses."""
    codes, lost = quantise(depth, scale)
    kept, notes = np.count_nonzero(codes), []
    if lost:
        notes.append(
            f"{lost} depths lie outside the {0.5 / scale:g} to {SATURATED / scale:g} that 16 bits "
            "hold at this scale, and are left as 0 (no depth): change --output-scale, or use floats"
        )
    if lost > kept:
        raise FileError(path, f"not written, as most of it would be lost: {notes[0]}")
    if np.count_nonzero(codes >= COARSE) < kept / 2:
        notes.append(
            "rounding to integers changes most depths by up to 1 % or more: check the scale"
        )
    return codes, notes


def write_together(paths: dict[str, Path], writers: dict[str, Callable[[Path], object]]) -> None:
    """Runs the writer of each name in `paths`. No file appears until all are written."""
    with contextlib.ExitStack() as stack:
        for name, path in paths.items():
            writers[name](stack.enter_context(atomic_write(path)))


def write_json(path: Path, fields: dict[str, Any]) -> None:
    """Writes strict JSON atomically: a field that is not a finite number becomes null."""
    fields = {
        name: None if isinstance(value, float) and not np.isfinite(value) else value
        for name, value in fields.items()
    }
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
    with atomic_write(path) as temporary:
        temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n")
