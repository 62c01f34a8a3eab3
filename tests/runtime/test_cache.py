import os
import subprocess
import sys
from functools import partial

import jax
import numpy as np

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
