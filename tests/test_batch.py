import os
import subprocess
import sys

import jax
import numpy as np
import pytest

import ardepth
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import generate_scene

FRAMES = [generate_scene("outdoor", (60, 81), seed=seed) for seed in range(6)]
PRIORS = np.stack([frame.priors["simulated"].values for frame in FRAMES])
SPARSES = np.stack([observe(frame.depth, "random500").sparse for frame in FRAMES])
SPARSES[2] = 0

ON_FOUR_DEVICES = """
import sys, jax, numpy as np, ardepth
assert jax.local_device_count() == 4
priors, sparses = np.load(sys.argv[1]).astype(np.float64)
out = ardepth.complete_batch(priors, sparses, keep_zeros=1, data_weight=0.01)
frames = ({"prior": p, "sparse": s} for p, s in zip(priors[:2], sparses))
stream = list(ardepth.complete_stream(frames, method="paper", data_weight=0.01))
assert stream[0].depth.devices() != stream[1].depth.devices()
np.savez(sys.argv[2], default=out.depth, paper=[one.depth for one in stream])
"""


def check_equals_single_calls(depths, **options):
    assert depths.shape == PRIORS.shape and not depths[2].any()
    for i in (0, 1, 3, 4, 5):
        single = ardepth.complete(PRIORS[i], SPARSES[i], **options).depth
        np.testing.assert_allclose(depths[i], single, rtol=5e-4)


def test_a_batch_equals_single_calls_and_a_bad_frame_harms_no_other():
    out = ardepth.complete_batch(PRIORS, SPARSES)
    assert out.ok.tolist() == [True, True, False, True, True, True]
    assert "no measurement" in out.message.splitlines()[2] and out.response.lam.shape == (6,)
    check_equals_single_calls(out.depth)


def test_neither_four_devices_nor_double_precision_mode_change_a_result(tmp_path):
    """Either setting compiles both methods again, so one process has both."""
    paths = tmp_path / "maps.npy", tmp_path / "depths.npz"
    np.save(paths[0], [PRIORS, SPARSES])
    settings = {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu", "JAX_ENABLE_X64": "1"}
    command = [sys.executable, "-c", ON_FOUR_DEVICES, *paths]
    subprocess.run(command, env=os.environ | settings, check=True)
    with np.load(paths[1]) as depths:
        assert depths["default"].dtype == depths["paper"].dtype == np.float32
        check_equals_single_calls(depths["default"], keep_zeros=True, data_weight=0.01)
        for prior, sparse, depth in zip(PRIORS, SPARSES, depths["paper"], strict=False):
            single = ardepth.complete(prior, sparse, method="paper", data_weight=0.01).depth
            np.testing.assert_allclose(depth, single, rtol=1e-3)


@pytest.mark.parametrize(
    "maps", [(PRIORS[0], SPARSES[0]), (PRIORS, SPARSES[1:]), (PRIORS[:0],) * 2]
)
def test_bad_stacks_are_refused(maps):
    with pytest.raises(ValueError, match="stacks must be"):
        ardepth.complete_batch(*maps)


def test_a_stream_is_lazy_keeps_its_order_and_loses_nothing_to_an_error():
    read = []

    def frames():
        for i, sparse in enumerate([*SPARSES[:4], SPARSES[4].T]):
            read.append(i)
            yield {"prior": PRIORS[i], "sparse": sparse}

    stream = ardepth.complete_stream(frames())
    outs = [next(stream)]
    assert len(read) <= 1 + jax.local_device_count()
    with pytest.raises(ValueError, match="sparse is"):
        outs.extend(stream)
    assert [bool(out.ok) for out in outs] == [True, True, False, True]
    np.testing.assert_array_equal(outs[3].depth, ardepth.complete(PRIORS[3], SPARSES[3]).depth)


def test_a_batch_may_have_a_channel_axis_and_maps_of_noise():
    noise = np.zeros_like(SPARSES)[:, None]
    out = ardepth.complete_batch(PRIORS[:, None], SPARSES[:, None], anchor_noise=noise)
    assert out.valid.shape == noise.shape and out.status.shape == (6,)
    check_equals_single_calls(out.depth[:, 0])
