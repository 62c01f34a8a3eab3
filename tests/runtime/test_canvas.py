import itertools
import math

import jax
import numpy as np
import pytest

import ardepth
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import generate_scene
from ardepth.runtime.cache import traces
from ardepth.runtime.canvas import Canvases

VGA = (480, 640)


def frame(size, pattern="random500"):
    scene = generate_scene("room", size, seed=5, lam=-1.0)
    return scene.priors["simulated"].values, observe(scene.depth, pattern).sparse


def results(prior, sparse):
    out = ardepth.complete(prior, sparse)
    response = ardepth.fit_response(prior, sparse)
    return {
        "default": out,
        "uncertainty": ardepth.uncertainty(out, sparse),
        "paper": ardepth.complete(prior, sparse, method="paper"),
        "response": response,
        "solution": ardepth.solve_residual(out.calibrated, sparse),
    }


def see_through(sparse):
    """Every third row of a patch comes from far behind."""
    sparse[60:120:3, 100:140] *= 2
    return sparse


@pytest.mark.parametrize(
    ("pattern", "spoil", "shows"),
    [
        ("random500", np.copy, lambda out: out.ok),
        ("holes", np.copy, lambda out: out.ok),
        ("random20000", lambda s: np.roll(s, (4, 4), (0, 1)), lambda out: out.shift.all()),
        ("random20000", see_through, lambda out: out.rejected.sum() > 20),
    ],
)
def test_padding_changes_no_result(pattern, spoil, shows, monkeypatch):
    prior, sparse = frame((192, 256), pattern)
    found = []
    for canvas in (prior.shape, VGA):
        monkeypatch.setattr(Canvases, "choose", lambda self, size, canvas=canvas: canvas)
        found.append(results(prior, spoil(sparse.copy())))
        assert shows(found[-1]["default"])
    for (path, exact), padded in zip(
        jax.tree.leaves_with_path(found[0]), jax.tree.leaves(found[1]), strict=True
    ):
        name = jax.tree_util.keystr(path)
        if "iterations" not in name:
            atol = 1e-4 if "uncertainty" in name else 1e-6
            np.testing.assert_allclose(padded, exact, 1e-3, atol, err_msg=name, strict=True)


def test_a_nearby_size_compiles_nothing():
    prior, sparse = frame(VGA)

    def run(height, width):
        maps = prior[:height, :width], sparse[:height, :width]
        noise = np.full((height, width), 0.01)
        return results(*maps), ardepth.complete(*maps, anchor_noise=noise)

    run(*VGA)
    with jax.no_tracing():
        assert run(433, 631)[1].depth.shape == (433, 631)


@pytest.mark.parametrize("size", [(61, 81), (656, 875), (375, 1242), (3001, 4001)])
def test_all_sizes_within_a_tenth_share_the_first_ones_canvas(size, without_stored_traces):
    canvases = Canvases("method")
    canvas = canvases.choose(size)
    assert math.prod(canvas) < 1.4 * math.prod(size)
    for near in itertools.product(*((math.ceil(0.9 * n), n + 1, int(1.1 * n)) for n in size)):
        assert canvases.choose(near) == canvas
    assert canvases.choose((size[0] // 2, size[1])) != canvas


@pytest.mark.parametrize("size", [VGA, (720, 1280), (1080, 1920), (1440, 1920), (352, 1216)])
def test_a_cameras_format_is_not_padded(size, without_stored_traces):
    assert Canvases("method").choose(size) == size


def test_a_later_command_finds_the_canvas_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "folder", tmp_path / "traces")
    canvas = Canvases("method").choose((656, 875))
    assert Canvases("method").choose((700, 900)) == canvas != Canvases("other").choose((700, 900))
