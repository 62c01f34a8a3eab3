"""Notes the files of weights or settings that a method opens, so that a change rescores it.

A fingerprint sees only file names that are literals in the code, not those built at run time.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from ardepth.evaluation.fingerprints import READ_FILES

_names: ContextVar[list[str] | None] = ContextVar("opened", default=None)


@contextlib.contextmanager
def noting_opened(files: dict[str, int | None]) -> Iterator[None]:
    """Adds each file that is opened in this context to `files`, with its time of change.

    A file that is also changed or deleted in the context is the method's own scratch file.
    """
    _listen()
    names: list[str] = []
    start, token = time.time_ns(), _names.set(names)
    try:
        yield
    finally:
        _names.reset(token)
        files |= {name: then for name in names if (then := changed_at(name)) and then <= start}


def changed_at(name: str) -> int | None:
    with contextlib.suppress(OSError):
        return Path(name).stat().st_mtime_ns
    return None


@cache
def _listen() -> None:
    def hear(event: str, arguments: tuple) -> None:
        if event == "open" and (names := _names.get()) is not None:
            path = arguments[0]
            if isinstance(path, str | os.PathLike) and str(path).endswith(READ_FILES):
                names.append(str(Path(path).absolute()))

    sys.addaudithook(hear)
