"""Writes that happen completely or not at all."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

_TEMPORARY = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial(\.[^.]*)?")


@contextlib.contextmanager
def atomic_write(path: str | Path) -> Iterator[Path]:
    """Yields a temporary path with `path`'s extension, which replaces `path` if the block succeeds.

    Missing folders are made. After a failure, `path` is as it was and the temporary file is gone.
    """
    if _TEMPORARY.fullmatch(Path(path).name):  # part of an enclosing atomic write
        yield Path(path)
        return
    name, path = path, Path(path).resolve()  # a link stays a link
    if path.exists() and not path.is_file():
        raise ValueError(f"{name}: is a folder or a device, not a file that can be replaced")
    suffix = Path(name).suffix.lower()
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial{suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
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
        with contextlib.suppress(OSError):
            temporary.unlink()


class WriteError(OSError):
    """The file system refused a write: it is full or read-only, say."""


def remove_leftovers(paths: Iterable[Path]) -> None:
    """Deletes the temporary files that a killed process left while it wrote any of `paths`."""
    targets = {path.resolve() for path in paths}
    for folder in {path.parent for path in targets}:
        for file in folder.glob(".*.partial*"):
            if (match := _TEMPORARY.fullmatch(file.name)) and folder / match[1] in targets:
                file.unlink(missing_ok=True)
