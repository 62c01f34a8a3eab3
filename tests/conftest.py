import os
from pathlib import Path

import jax
import pytest

jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """One cache for the run and for the commands that it starts, apart from the user's."""
    folder = os.environ.setdefault(
        "JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("compiled"))
    )
    jax.config.update("jax_compilation_cache_dir", folder)


@pytest.fixture(scope="session")
def frames_dir():
    if "ARDEPTH_FRAMES" not in os.environ:
        pytest.skip("set ARDEPTH_FRAMES to a folder of real frames")
    return Path(os.environ["ARDEPTH_FRAMES"])


@pytest.fixture(scope="session")
def samples_dir(frames_dir):
    return frames_dir.parent / "samples"
