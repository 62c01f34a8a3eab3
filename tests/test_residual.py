import jax
import numpy as np
import pytest

import ardepth
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import generate_scene
from experiments.sparse_reference import solve_directly

SHAPE = (121, 163)
ROWS, COLUMNS = np.indices(SHAPE)
NOISE = np.random.default_rng(0).random(SHAPE)
MASKS = {
    "full": ROWS >= 0,
    "islands": (ROWS % 13 > 0) & (COLUMNS % 11 > 0),
    "bridges": (COLUMNS % 20 > 0) | (ROWS == 61),
    "stripes": COLUMNS % 2 == 0,
    "serpent": (ROWS % 2 == 0) | (np.where(ROWS % 4 == 1, 0, SHAPE[1] - 1) == COLUMNS),
    "chessboard": (ROWS + COLUMNS) % 2 == 0,
    "percolating": np.less(NOISE, 0.62),
    "whisker": (COLUMNS < 80) | ((ROWS == 60) & (COLUMNS < 82)) | (COLUMNS == 81),
}


def check_against_scipy(valid, density, *weights):
    rng = np.random.default_rng(1)
    calibrated = rng.uniform(1, 5, valid.shape).astype(np.float32)
    anchors = valid & (rng.random(valid.shape) < density)
    residual = np.where(anchors, 0.2 + 0.3 * rng.standard_normal(valid.shape), 0)
    sparse = np.float32(calibrated * np.exp(residual) * anchors)
    out = ardepth.solve_residual(calibrated, sparse, valid, *weights)
    depth = np.asarray(out.depth)
    assert out.converged and out.ok
    np.testing.assert_array_equal(out.valid, valid)
    np.testing.assert_array_equal(depth[anchors], sparse[anchors])
    assert not depth[~valid].any()
    exact = solve_directly(residual, anchors, valid, *weights)
    assert np.abs(np.log(depth[valid] / calibrated[valid]) - exact[valid]).max() < 3e-4


@pytest.mark.parametrize("density", [0.0005, 0.02, 0.6])
@pytest.mark.parametrize("mask", MASKS)
def test_solve_matches_a_direct_solve(mask, density):
    check_against_scipy(MASKS[mask], density)


@pytest.mark.parametrize("weights", [(1e-6, 0.0), (1e-4, 1e-2), (1e-2, 1e-4), (1e-3, 3.0), (5, 0)])
@pytest.mark.parametrize("mask", ["full", "bridges"])
def test_other_weights(mask, weights):
    check_against_scipy(MASKS[mask], 0.003, *weights)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3001), (5, 2)])
def test_degenerate_sizes(shape):
    check_against_scipy(np.ones(shape, bool), 0.6 if shape[1] < 9 else 0.005)


@pytest.mark.parametrize("density", [0.001, 0.018])
def test_eth3d_mask(samples_dir, density):
    check_against_scipy(np.load(samples_dir / "laser/eth3d_kicker.npz")["depth"] > 0, density)


def test_a_component_without_an_anchor_is_untouched():
    sparse = 3.0 * ((COLUMNS < 40) & (NOISE < 0.05))
    out = ardepth.solve_residual(np.full(SHAPE, 2.0), sparse, COLUMNS != 40, 0.0)
    assert (out.depth[:, 41:] == 2).all()
    np.testing.assert_allclose(out.depth[:, :40], 3, rtol=3e-4)


def test_a_weight_sweep_compiles_once():
    sparse = 3.0 * (NOISE < 0.01)
    first = ardepth.solve_residual(np.ones(SHAPE), sparse, MASKS["full"], 1e-3, 1e-3)
    with jax.no_tracing():
        second = ardepth.solve_residual(np.ones(SHAPE), sparse, MASKS["full"], 1, 0)
    assert np.mean(np.asarray(second.depth)) < 0.5 * np.mean(np.asarray(first.depth))


@pytest.mark.parametrize("size", [(240, 320), (960, 1280)])
def test_iterations_do_not_grow_with_size(size):
    frame = generate_scene("room", size)
    sparse = observe(frame.depth, "central").sparse
    assert 3 <= ardepth.solve_residual(4 * frame.priors["simulated"].values, sparse).iterations <= 9


def test_a_broken_system_is_a_failure():
    arguments = np.ones(SHAPE), 3.0 * (NOISE < 0.01), MASKS["full"]
    with pytest.raises(ValueError, match="data_weight"):
        ardepth.solve_residual(*arguments, -1.0)
    out = jax.jit(ardepth.solve_residual)(*arguments, np.nan)
    assert not out.converged and not out.ok and not out.valid.any()
