"""Keeps traced and compiled programs on disk. Commands turn this on; `import ardepth` does not."""

import atexit
import contextlib
import dataclasses
import hashlib
import json
import os
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import platformdirs

from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.provenance import fingerprint, versions

LARGEST = 2**29  # bytes of the cache, unless JAX is given a limit


def storable(record: Any) -> Any:
    """Lets a stored program return this named tuple, or this dataclass, which becomes a pytree."""
    if issubclass(record, tuple):
        return jax.export.register_namedtuple_serialization(record, serialized_name=record.__name__)
    return jax.export.register_pytree_node_serialization(
        jax.tree_util.register_dataclass(record),
        serialized_name=record.__name__,
        serialize_auxdata=lambda static: json.dumps(static).encode(),
        deserialize_auxdata=lambda stored: tuple(json.loads(stored)),
    )


@dataclasses.dataclass
class TraceCache:
    """Calls a function while its program is traced, from `folder` if there is one."""

    folder: Path | None = None

    def __call__(self, function: Callable, *args: Any, **kwargs: Any) -> Any:
        if self.folder is None:
            return function(*args, **kwargs)
        return stored_trace(self.folder, function, *args, **kwargs)

    def canvases(self, method: str) -> list[tuple[int, ...]]:
        """The sizes for which `method` was traced. Each is noted in an empty file's name."""
        notes = self.folder.glob(f"{method}-*x*") if self.folder else ()
        sizes = (re.fullmatch(r".*-(\d+)x(\d+)", note.name) for note in notes)
        return [(int(size[1]), int(size[2])) for size in sizes if size]

    def add_canvas(self, method: str, size: tuple[int, ...]) -> None:
        if self.folder:
            with contextlib.suppress(OSError):
                self.folder.mkdir(exist_ok=True)
                (self.folder / f"{method}-{size[0]}x{size[1]}").touch()


traces = TraceCache()


def enable_compilation_cache() -> None:
    """Keeps compiled code in the user's cache folder, unless JAX's own settings say otherwise."""
    jax.config.update("jax_traceback_in_locations_limit", 0)  # they slow lowering and loading
    settings = jax.config.values
    given, limit = settings["jax_compilation_cache_dir"], settings["jax_compilation_cache_max_size"]
    if not settings["jax_enable_compilation_cache"] or limit == 0:
        return
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if "://" in str(given):  # JAX reaches such a folder itself
        return
    with contextlib.suppress(OSError):  # a read-only home only costs the compile time
        own = Path(platformdirs.user_cache_dir("ardepth"))
        folder = Path(given or own)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private: it holds executables
        jax.config.update("jax_compilation_cache_dir", str(folder))
        if folder == own:  # JAX's own pruning fails on entries that were stored without a limit
            jax.config.update("jax_compilation_cache_max_size", -1)
        traces.folder = folder / "traces"
        atexit.register(prune, folder, limit, folder == own)
        warnings.showwarning = partial(_drop_damaged_code, folder, warnings.showwarning)


def prune(folder: Path, limit: int, own: bool) -> None:
    """Deletes the files that were used longest ago, down to `limit` bytes or, at −1, LARGEST.

    In a folder that is not ardepth's `own`, compiled code may be another program's and is left to
    JAX. The traces then get the room that it leaves.
    """
    with contextlib.suppress(OSError):  # another process may be pruning too
        files = {file: file.stat() for file in folder.glob("traces/*")}
        code = {file: file.stat() for file in folder.glob("*-cache")}
        room = LARGEST if limit < 0 else limit
        if own:
            files |= code
        elif limit >= 0:
            room -= sum(entry.st_size for entry in code.values())
        for file in sorted(files, key=lambda f: -max(files[f].st_atime, files[f].st_mtime)):
            room -= files[file].st_size
            if room < 0:
                file.unlink()


def _drop_damaged_code(folder: Path, show: Callable, message: Any, *details: Any) -> None:
    """JAX warns of a damaged entry and compiles again, but stores nothing while it is there."""
    damaged = re.match(r"Error reading persistent compilation cache .*? '(\w+)'", str(message))
    if not damaged:
        return show(message, *details)
    with contextlib.suppress(OSError):
        for file in folder.glob(f"{damaged[1]}-*"):
            file.unlink()


def stored_trace(folder: Path, function: Callable, *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)` under a trace, from its exported program if `folder` has that.

    JAX's own cache finds compiled code by the traced program, and tracing takes seconds.
    """
    leaves, structure = jax.tree.flatten((args, kwargs))
    traced = [leaf if isinstance(leaf, jax.core.Tracer) else None for leaf in leaves]
    signature = [
        leaf if t is None else jax.typeof(t) for leaf, t in zip(leaves, traced, strict=True)
    ]
    name = function.__module__, function.__qualname__
    path = folder / fingerprint(name, structure, signature, versions(), jax.config.values)

    def flat(*given: Any) -> Any:
        filled = (leaf if t is None else t for leaf, t in zip(leaves, given, strict=True))
        args, kwargs = jax.tree.unflatten(structure, filled)
        return function(*args, **kwargs)

    stored = b""  # a checksum, then the program
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
    program = bytearray(stored[32:])
    if hashlib.sha256(program).digest() != stored[:32]:
        program = jax.export.export(jax.jit(flat))(*traced).serialize()
        with contextlib.suppress(OSError, ValueError), atomic_write(path) as temporary:
            temporary.write_bytes(hashlib.sha256(program).digest() + program)
    return jax.export.deserialize(program).call(*traced)
