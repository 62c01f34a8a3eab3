"""What every reader shares: errors that name the file, and a limit on size."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from ardepth.runtime.extras import MissingExtra

MAX_PIXELS = 80_000_000
FRAME_ERRORS = (ValueError, OSError, MemoryError)  # these stop one frame, and not the others


class FileError(ValueError):
    """A file cannot be used. The message is one line that names it and the cause."""

    def __init__(self, path: object, cause: object) -> None:
        super().__init__(f"{path}: {' '.join(str(cause).split())}")


class Unusable(ValueError):
    """A file's content is readable but wrong. `reading` adds the file's name."""


@contextlib.contextmanager
def reading(path: str | Path, what: str) -> Iterator[Path]:
    """Turns whatever goes wrong while `path` is read as `what` into a `FileError`."""
    path = Path(path)
    try:
        if not path.exists():
            raise Unusable("no such file or folder")
        if path.is_file() and not path.stat().st_size:
            raise Unusable("the file is empty")
        yield path
    except FileError, MissingExtra:
        raise
    except Unusable as error:
        raise FileError(path, error) from None
    except (PermissionError, IsADirectoryError) as error:
        raise FileError(path, error.strerror) from None
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise FileError(path, f"is cut short, damaged or not {what} ({error})") from error


def check_size(shape: Sequence[int]) -> None:
    """Refuses the shape that a header claims, before anything is allocated for it."""
    sides = sorted(map(int, shape))
    if math.prod(sides[-2:]) > MAX_PIXELS or math.prod(sides) > 4 * MAX_PIXELS:
        limit = f"the limit of {MAX_PIXELS // 10**6} million pixels or points"
        raise Unusable(f"its size, {'×'.join(map(str, shape))}, is above {limit}")


def read_text(path: Path) -> str:
    """A text file's content. Only numbers and column names matter, so stray bytes are harmless."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise Unusable("is not UTF-8 text: save it as UTF-8")
    return text
