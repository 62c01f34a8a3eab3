import gc
import threading

import jax
import numpy as np
import pytest

from ardepth.runtime.compiled import LOADED, bounded_jit, pipeline, rehearsing

pytestmark = pytest.mark.usefixtures("without_stored_traces")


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


def two_stages():
    @bounded_jit()
    def double(x):
        return 2 * x

    @bounded_jit()
    def total(x):
        return x.sum()

    return pipeline(lambda x: total(double(x)))


def test_the_stages_of_a_pipeline_compile_at_once_and_only_once(monkeypatch):
    both, started, compile_one = threading.Barrier(2, timeout=60), [], jax.stages.Lowered.compile

    def meet(lowered, options):
        started.append(both.wait())
        return compile_one(lowered, {})

    monkeypatch.setattr(jax.stages.Lowered, "compile", meet)
    method = two_stages()
    assert [method(np.ones(3, np.float32)) for _ in range(2)] == [6, 6] and len(started) == 2


def test_a_rehearsal_solves_nothing_and_leaves_nothing_to_trace():
    method, x = two_stages(), np.ones(3, np.float32)
    with rehearsing():
        assert isinstance(method(x), jax.ShapeDtypeStruct)
    with jax.no_tracing():
        assert method(x) == 6


def test_a_pipeline_of_constants_can_be_part_of_a_callers_program():
    method = two_stages()
    assert jax.jit(lambda y: y * method(np.ones(3, np.float32)))(2.0) == 12
