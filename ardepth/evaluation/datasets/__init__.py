"""Finds the data sets under a folder. A loader is a module with ADDRESS, LAYOUT and `find`."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ardepth.evaluation.datasets import archives, arkit, diode, eth3d, ibims, moge, tanks
from ardepth.evaluation.datasets.entry import Entry, Options
from ardepth.evaluation.datasets.generated import generated_entries

__all__ = ["DATASETS", "Entry", "Options", "describe", "find_entries", "generated_entries"]

DATASETS = {
    "diode": diode,
    "eth3d": eth3d,
    "ibims": ibims,
    "arkit": arkit,
    "tanks": tanks,
    "moge": moge,
    "npz": archives,
}
PRIORS_FOLDER = "priors"
MARKER = ".ardepth"  # in every folder that an evaluation writes, whose files are not frames
_DEPTH = 4


def describe(name: str) -> str:
    """Where a data set comes from, and the layout that is expected."""
    return f"{name} ({DATASETS[name].ADDRESS}): {DATASETS[name].LAYOUT}"


def find_entries(
    root: Path, names: Collection[str] = (), options: Options | None = None
) -> list[Entry]:
    """The frames under `root` of the DATASETS in `names`, or else of all that are there.

    Raises:
        ValueError: with the address and layout of each data set that was asked for in vain.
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
