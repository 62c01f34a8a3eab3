"""Finds the data sets under a folder. A loader is a module with ADDRESS, LAYOUT and `find`."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from ardepth.evaluation.datasets import (
    archives,
    arkit,
    diode,
    eth3d,
    ibims,
    kitti,
    marigold,
    moge,
    nyu,
    sequences,
    tanks,
    void,
)
from ardepth.evaluation.datasets.entry import Entry, Options
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.scenes import SCENES, generate_scene
from ardepth.problem.prior import Prior

DATASETS = {
    "diode": diode,
    "eth3d": eth3d,
    "ibims": ibims,
    "arkit": arkit,
    "tanks": tanks,
    "moge": moge,
    "kitti": kitti,
    "void": void,
    "nyu": nyu,
    "marigold": marigold,
    "sequences": sequences,
    "npz": archives,
}
PRIORS_FOLDER = "priors"
MARKER = ".ardepth"  # marks a folder of results, so that its files are not taken for frames
_DEPTH = 4
# A real network's output is not exactly a depth or a disparity, and its λ changes with the image.
OFFSETS = (-1.0, 0.5, 0.0, 1.0, -0.5)


def generated_entries(count: int = 5, size: tuple[int, int] = (240, 320)) -> list[Entry]:
    """`count` scenes of each kind, each with a simulated depth prior and a simulated disparity."""
    note = f"generated at {size[0]}×{size[1]}, with simulated priors"
    return [
        Entry(f"simulated_{kind}/{seed:04d}", partial(_generate, kind, size, seed), (), note, True)
        for kind in SCENES
        for seed in range(count)
    ]


def _generate(kind: str, size: tuple[int, int], seed: int) -> Frame:
    offset = OFFSETS[seed % len(OFFSETS)]
    frame, other = (generate_scene(kind, size, seed=seed, lam=lam + offset) for lam in (1, -1))
    priors = {
        "simulated_depth": frame.priors["simulated"],
        "simulated_disparity": Prior(other.priors["simulated"].as_disparity(), "disparity"),
    }
    return dataclasses.replace(frame, priors=priors)


def describe(name: str) -> str:
    """Where a data set comes from, and the layout that is expected."""
    return f"{name} ({DATASETS[name].ADDRESS}): {DATASETS[name].LAYOUT}"


def find_entries(
    root: Path, names: Collection[str] = (), options: Options | None = None
) -> list[Entry]:
    """The frames under `root` of the DATASETS in `names`, or else of all that are there.

    Raises:
        ValueError: with the address and layout of each data set that was asked for and not found.
    """
    if unknown := set(names) - set(DATASETS):
        raise ValueError(f"a data set must be one of {tuple(DATASETS)}, not {min(unknown)!r}")
    if not Path(root).is_dir():
        raise ValueError(f"{root}: no such folder")
    found: dict[str, list[Entry]] = {name: [] for name in DATASETS if name in (names or DATASETS)}
    for folder in _folders(Path(root).resolve(), _DEPTH):
        for name, entries in found.items():
            entries += DATASETS[name].find(folder, options or Options())
    if "ibims" in found:  # its two archives hold the same frames
        found["ibims"] = ibims.once_each(found["ibims"])
    missing = [name for name, entries in found.items() if not entries]
    if missing and (names or len(missing) == len(found)):
        raise ValueError("\n  ".join([f"{root}: found none of", *map(describe, missing)]))
    entries = [entry for group in found.values() for entry in group]
    _check_unique(entries)
    return entries


def _folders(folder: Path, depth: int) -> Iterator[Path]:
    yield folder
    for child in sorted(folder.glob("[!.]*/")) if depth else ():
        if child.name != PRIORS_FOLDER and not (child / MARKER).exists():
            yield from _folders(child, depth - 1)


def _check_unique(entries: Sequence[Entry]) -> None:
    name, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        places = " and ".join(str(entry.files[0]) for entry in entries if entry.name == name)
        raise ValueError(f"{places} are both the frame {name}: keep one, or rename its folder")
