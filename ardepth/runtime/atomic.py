"""Writes that happen completely or not at all, and never over an input."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import FileLock

_TEMPORARY = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial(\.[^.]*)?")


def destination(path: str | Path) -> Path:
    """Where a write to `path` lands: through links, and past folders that do not exist yet."""
    return Path(os.path.realpath(path))


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raises if an output is an input, by whatever spelling or link, or is another output."""

    def identity(path: Path) -> object:
        return (path.stat().st_dev, path.stat().st_ino) if path.exists() else None

    protected = {identity(file): file for file in set(inputs) if file.exists()}
    taken = set()
    for path in outputs:
        place = destination(path)
        if source := protected.get(identity(place)):
            raise ValueError(f"{path}: would overwrite the input {source}")
        if place in taken:
            raise ValueError(f"{path}: two outputs would go to this one file")
        taken.add(place)


@contextlib.contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yields a temporary path with `path`'s extension, which replaces `path` if the block succeeds.

    Missing folders are made. After a failure, `path` is as it was and the temporary file is gone.
    """
    if _TEMPORARY.fullmatch(Path(path).name):  # part of an enclosing atomic write
        yield Path(path)
        return
    name, path = path, destination(path)  # a link stays a link
    if path.exists() and not path.is_file():
        raise ValueError(f"{name}: is a folder or a device, not a file that can be replaced")
    stem = f".{path.name}.{secrets.token_hex(4)}.partial"
    temporary, lock = (path.with_name(stem + end) for end in (Path(name).suffix.lower(), ".lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):  # tells `remove_leftovers` that this process is alive
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())  # some file systems report a full disk only here
            if path.exists():
                shutil.copymode(path, temporary)
            temporary.replace(path)
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"{name}: cannot be written: {error.strerror or error}") from error
    finally:
        for leftover in (temporary, lock):
            with contextlib.suppress(OSError):
                leftover.unlink()


class WriteError(OSError):
    """The file system refused a write: it is full or read-only, say."""


def remove_leftovers(paths: Iterable[Path]) -> None:
    """Deletes the temporary files that a killed process left while it wrote any of `paths`."""
    targets = set(map(destination, paths))
    for folder in {path.parent for path in targets}:
        for file in folder.glob(".*.partial*"):
            if (match := _TEMPORARY.fullmatch(file.name)) and folder / match[1] in targets:
                lock = folder / f"{file.name.removesuffix(match[2] or '')}.lock"
                with contextlib.suppress(OSError):  # as when its writer still holds the lock
                    with FileLock(lock, timeout=0):
                        file.unlink()
                    lock.unlink()
