"""Keeps traced and compiled programs on disk. Commands turn this on; `import ardepth` does not."""

import contextlib
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import platformdirs

from ardepth import compiled
from ardepth.io.atomic import atomic_write
from ardepth.provenance import fingerprint, versions


def enable_compilation_cache() -> None:
    """Keeps compiled code in the user's cache folder, or in JAX_COMPILATION_CACHE_DIR if set."""
    with contextlib.suppress(OSError):  # a read-only home only costs the compile time
        folder = Path(
            jax.config.values["jax_compilation_cache_dir"] or platformdirs.user_cache_dir("ardepth")
        )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private: it holds executables
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        compiled.trace = partial(stored_trace, folder / "traces")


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
    result_structure: Any = None

    def flat(*given: Any) -> list[Any]:
        nonlocal result_structure
        filled = (leaf if t is None else t for leaf, t in zip(leaves, given, strict=True))
        args, kwargs = jax.tree.unflatten(structure, filled)
        results, result_structure = jax.tree.flatten(function(*args, **kwargs))
        return results

    try:
        program, result_structure = pickle.loads(path.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        program = jax.export.export(jax.jit(flat))(*traced).serialize()
        with contextlib.suppress(OSError), atomic_write(path) as temporary:
            temporary.write_bytes(pickle.dumps((program, result_structure)))
    return result_structure.unflatten(jax.export.deserialize(program).call(*traced))
