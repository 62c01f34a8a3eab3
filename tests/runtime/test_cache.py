import os
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from ardepth.runtime import cache
from ardepth.runtime.cache import stored_trace


def test_a_stored_trace_is_reused_only_for_the_same_program(tmp_path):
    traced = []

    def scale(x, factor):
        traced.append(factor)
        return {"scaled": x * factor}

    def check(size, factor):
        """As in a new process: JAX remembers nothing of this `jit`."""
        x = np.arange(size, dtype=np.float32)
        result = jax.jit(partial(stored_trace, tmp_path, scale), static_argnums=1)(x, factor)
        np.testing.assert_array_equal(result["scaled"], x * factor)

    for size, factor in [(3, 2), (3, 2), (3, 5), (4, 5), (3, 5)]:
        check(size, factor)
    assert traced == [2, 5, 5]
    for damage in (lambda data: data[:100], zero_a_block, lambda data: b""):
        traced.clear()
        for path in tmp_path.iterdir():
            path.write_bytes(damage(path.read_bytes()))
        check(3, 2)
        check(3, 2)
        assert traced == [2]


def zero_a_block(data):
    middle = len(data) // 2
    return data[:middle] + bytes(64) + data[middle + 64 :]


def test_damaged_compiled_code_is_replaced_in_silence(tmp_path):
    code = (
        "import jax, ardepth.runtime.cache as c; c.enable_compilation_cache(); "
        "assert jax.jit(lambda x: 2 * x)(3) == 6"
    )
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    subprocess.check_call([sys.executable, "-c", code], env=environment)
    [entry] = tmp_path.glob("jit__lambda*")
    entry.write_bytes(damaged := zero_a_block(entry.read_bytes()))
    again = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (again.returncode, again.stderr) == (0, b"") and entry.read_bytes() != damaged


@pytest.fixture
def enable(tmp_path, monkeypatch, without_stored_traces):
    """Turns the cache on under mock settings, and returns those that it changed."""

    def run(**given):
        settings = {"dir": None, "max_size": -1} | given
        values = {f"jax_compilation_cache_{name}": value for name, value in settings.items()}
        values["jax_enable_compilation_cache"] = given.get("enabled", True)
        changed = {}
        config = SimpleNamespace(values=values, update=changed.__setitem__)
        monkeypatch.setattr(cache, "jax", SimpleNamespace(config=config))
        cache.enable_compilation_cache()
        return changed

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache.platformdirs, "user_cache_dir", lambda name: str(tmp_path / name))
    monkeypatch.setattr(cache.atexit, "register", lambda prune, *arguments: prune(*arguments))
    return run


@pytest.mark.parametrize("settings", [{"enabled": False}, {"max_size": 0}, {"dir": "gs://mock/a"}])
def test_a_cache_that_is_off_or_remote_gets_no_local_folder(settings, enable, tmp_path):
    assert "jax_compilation_cache_dir" not in enable(**settings)
    assert cache.traces.folder is None and not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("folder", "limit", "kept"),
    [
        ("ardepth", -1, "bcd"),
        ("ardepth", 25, "cd"),
        ("theirs", -1, "abcd"),
        ("theirs", 35, "acd"),
        ("theirs", 5, "ac"),
    ],
)
def test_pruning_takes_the_oldest_and_spares_other_programs_code(
    folder, limit, kept, enable, tmp_path, monkeypatch
):
    monkeypatch.setattr(cache, "LARGEST", 30)
    (tmp_path / folder / "traces").mkdir(parents=True)
    for used, name in enumerate(["a-cache", "traces/b", "c-cache", "traces/d"]):
        (tmp_path / folder / name).write_bytes(bytes(10))
        os.utime(tmp_path / folder / name, (used, 0))
    enable(dir=None if folder == "ardepth" else folder, max_size=limit)
    assert sorted(path.name[0] for path in tmp_path.rglob("*") if path.is_file()) == [*kept]
