"""JAX's persistent compilation cache, which commands turn on and `import ardepth` does not."""

import contextlib
from pathlib import Path

import jax
import platformdirs


def enable_compilation_cache() -> None:
    """Keeps compiled code in the user's cache folder, or in JAX_COMPILATION_CACHE_DIR if set."""
    with contextlib.suppress(OSError):  # a read-only home only costs the compile time
        folder = Path(
            jax.config.values["jax_compilation_cache_dir"] or platformdirs.user_cache_dir("ardepth")
        )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private: it holds executables
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
