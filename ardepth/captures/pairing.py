"""Finds the files of one frame in several folders, by name or by time."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from decimal import Decimal
from pathlib import Path

from ardepth.captures.timing import never_meet, pair_times, times_of
from ardepth.io.arrays import split_key
from ardepth.runtime.files import FileError

# Words that say what a file is, not which frame it belongs to.
_ROLES = re.compile(
    "rgb|colou?r|image|img|depth|sparse|raw|velodyne|prior|pred|disp(arity)?|mono|conf(idence)?"
    "|pose|intrinsics?|calib"
)


def is_many(source: str | Path) -> bool:
    """Whether `source` is a folder or a pattern, rather than one file."""
    path = split_key(source)[0]
    return path.is_dir() or (bool(re.search(r"[*?]|\[.+]", path.name)) and not path.exists())


class Listing:
    """The files with given extensions in a folder, or those that match a pattern like d/*.png."""

    def __init__(self, source: str | Path, suffixes: Collection[str], below: Path = Path()) -> None:
        path, self._key = split_key(source)
        self.is_folder = path.is_dir()
        folder, pattern = (path, "*") if self.is_folder else (path.parent, path.name)
        self.folder = folder / below
        names = glob.glob(pattern, root_dir=self.folder)  # noqa: PTH207 (skips dot-files)
        files = [self.folder / name for name in sorted(names, key=by_number)]
        self.files = [file for file in files if file.suffix.lower() in suffixes]
        if self.is_folder:  # beside anything else, a .txt is a note or a calibration
            others = [file for file in self.files if file.suffix.lower() != ".txt"]
            self.files = others or self.files
        self.unused = set(self.files)
        self._by_stem, self._by_words = defaultdict(list), defaultdict(list)
        for file in self.files:
            self._by_stem[file.stem].append(file)
            self._by_words[_frame_words(file.stem)].append(file)

    def match(
        self, names: dict[str, str], photos: Mapping[str, str], max_gap: float | None, timed: bool
    ) -> tuple[dict[str, str], float | None]:
        """Finds each frame's file, and returns the stems to pass to `take`.

        Files are matched by the frame's name, by its photo's name or by time, whichever finds the
        most. If that is time, frames with no file are left out, and the second result is the
        largest gap that was allowed. Otherwise it is None.
        """

        def found(stems: dict[str, str]) -> int:
            return sum(bool(self.find(stem)) for stem in stems.values())

        named = max(names, {name: photos.get(name, own) for name, own in names.items()}, key=found)
        if not timed or found(named) in (len(names), len(self._by_stem)):
            return named, None
        frames, stems = [*names], [*self._by_stem]
        wanted, held = times_of(photos.get(name, names[name]) for name in frames), times_of(stems)
        if not (wanted and held):
            return named, None
        pairs, gap = pair_times(wanted, held, max_gap)
        if not pairs:
            raise FileError(self.folder, never_meet("its files", held, "the measurements", wanted))
        if len(pairs) <= found(named):
            return named, None
        return {frames[i]: stems[j] for i, j in pairs.items()}, gap

    def find(self, stem: str) -> list[Path]:
        return self._by_stem.get(stem) or self._by_words.get(_frame_words(stem), [])

    def take(self, stem: str) -> str:
        """The file named `stem`, or else the one whose name differs only in words like "rgb"."""
        found = self.find(stem)
        self.unused -= set(found)
        if not found:
            raise FileError(self.folder, f"has no file that pairs with {stem}")
        if len(found) > 1:
            raise FileError(
                self.folder,
                f"{' and '.join(file.name for file in found)} could each be {stem}: choose with "
                f"a quoted pattern such as '{self.folder}{os.sep}*{found[0].suffix}'",
            )
        return f"{found[0]}:{self._key}" if self._key else str(found[0])


def by_number(name: str) -> tuple[list, str]:
    """A sort key that puts 9 before 10, and 1.25 before 1.5."""
    parts = re.split(r"(\d+(?:\.\d+)?)", name)
    return [Decimal(part) if i % 2 else part for i, part in enumerate(parts)], name


def _frame_words(stem: str) -> tuple[str, ...]:
    words = re.findall(r"[^\W\d_]+|\d+", stem.lower())
    return tuple(word for word in words if not _ROLES.fullmatch(word))
