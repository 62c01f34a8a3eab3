import gc

import jax
import numpy as np

from ardepth.runtime.compiled import LOADED, bounded_jit


def test_old_programs_are_unloaded_and_recent_ones_are_reused():
    @bounded_jit(1)
    def scale(x, factor):
        return x * factor

    def loaded():
        gc.collect()
        programs = jax.devices()[0].client.live_executables()
        return sum(program.hlo_modules()[0].name == "jit_scale" for program in programs)

    for size in range(1, 2 * LOADED + 1):
        np.testing.assert_array_equal(scale(np.ones(size, np.float32), 3), np.full(size, 3))
    assert loaded() == LOADED
    with jax.no_tracing():
        scale(np.ones(2 * LOADED, np.float32), 3)
