"""Nearly all of the suite's time is compilation, so its processes share what they compile."""

import os
import tempfile
from pathlib import Path

import jax
import pytest

from ardepth.runtime.cache import enable_compilation_cache, traces

# One worker compiles the gradients. Meanwhile the other runs the next three files, which trace the
# same batch. The other slow files follow, so that both workers end on short ones.
FIRST = (
    "test_gradients.py",
    "test_docs.py",
    "test_pipeline.py",
    "test_accelerators.py",
    "test_batch.py",
    "test_default.py",
    "test_complete.py",
    "test_command.py",
    "test_properties.py",
    "test_app.py",
    "test_reference.py",
    "test_residual.py",
    "test_tutorial.py",
)


def pytest_configure(config):
    """Workers and the commands that they start use one cache, which is not the user's own.

    They get the same settings through the environment, as a stored trace depends on those.
    """
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
    os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
    for name in ("jax_compilation_cache_dir", "jax_numpy_rank_promotion"):
        jax.config.update(name, os.environ[name.upper()])
    enable_compilation_cache()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (*FIRST, item.path.name).index(item.path.name))


@pytest.fixture(scope="session")
def frames_dir():
    if "ARDEPTH_FRAMES" not in os.environ:
        pytest.skip("set ARDEPTH_FRAMES to a folder of real frames")
    return Path(os.environ["ARDEPTH_FRAMES"])


@pytest.fixture(scope="session")
def samples_dir(frames_dir):
    return frames_dir.parent / "samples"


@pytest.fixture
def without_stored_traces(monkeypatch):
    """As after a plain `import ardepth`. Only commands keep their traces on disk."""
    monkeypatch.setattr(traces, "folder", None)


@pytest.fixture(scope="module", autouse=True)
def unload_compiled_code():
    """The tests' own `jax.jit` programs would add up to Linux's limit on memory mappings."""
    yield
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()
