from functools import partial

import jax
import numpy as np

from ardepth.cli.cache import stored_trace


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
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:100])
    check(3, 2)
    check(3, 2)
    assert traced == [2, 5, 5, 2]
