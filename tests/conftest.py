import os
import tempfile
from pathlib import Path

import jax
import pytest

from ardepth.runtime.cache import traces

jax.config.update("jax_numpy_rank_promotion", "raise")


def pytest_configure(config):
    """One compilation cache for all workers and the commands that they start, not the user's."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
    jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])


def pytest_collection_modifyitems(items):
    """The longest compilation starts first, so that no worker is left with it at the end."""
    items.sort(key=lambda item: item.path.name != "test_gradients.py")


@pytest.fixture(scope="session")
def frames_dir():
    if "ARDEPTH_FRAMES" not in os.environ:
        pytest.skip("set ARDEPTH_FRAMES to a folder of real frames")
    return Path(os.environ["ARDEPTH_FRAMES"])


@pytest.fixture(scope="session")
def samples_dir(frames_dir):
    return frames_dir.parent / "samples"


@pytest.fixture(autouse=True)
def forget_the_commands_trace_cache(monkeypatch):
    """A command that runs in this process turns it on, and the library's users do not have it."""
    monkeypatch.setattr(traces, "folder", None)


@pytest.fixture(scope="module", autouse=True)
def unload_compiled_code():
    """The tests' own `jax.jit` programs would add up to Linux's limit on memory mappings."""
    yield
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()
