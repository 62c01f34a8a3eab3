"""Finds the files of one frame in several folders, by name."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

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
        names = sorted(glob.glob(pattern, root_dir=self.folder))  # noqa: PTH207 (skips dot-files)
        files = [self.folder / name for name in names]
        self.files = [file for file in files if file.suffix.lower() in suffixes]
        if self.is_folder:  # beside anything else, a .txt is a note or a calibration
            others = [file for file in self.files if file.suffix.lower() != ".txt"]
            self.files = others or self.files
        self.unused = set(self.files)
        self._by_stem, self._by_words = defaultdict(list), defaultdict(list)
        for file in self.files:
            self._by_stem[file.stem].append(file)
            self._by_words[_frame_words(file.stem)].append(file)

    def take(self, stem: str) -> str:
        """The file named `stem`, or else the one whose name differs only in words like "rgb"."""
        found = self._by_stem.get(stem) or self._by_words.get(_frame_words(stem), [])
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


def _frame_words(stem: str) -> tuple[str, ...]:
    words = re.findall(r"[^\W\d_]+|\d+", stem.lower())
    return tuple(word for word in words if not _ROLES.fullmatch(word))
