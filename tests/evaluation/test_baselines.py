import csv

import numpy as np
import pytest
from scipy import sparse as sp
from scipy.sparse.linalg import spsolve

from ardepth import priors
from ardepth.evaluation import baselines
from ardepth.evaluation.founref import founref
from ardepth.evaluation.frames import load_frame
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import PAPER_PATTERNS, observe, random_points
from ardepth.evaluation.scenes import generate_scene
from ardepth.problem.prior import Prior

SHAPE = (60, 81)
FRAME = generate_scene("room", SHAPE)
PRIOR = FRAME.priors["simulated"]
SPARSE = random_points(FRAME.depth, 60, np.random.default_rng(0))
KNOWN = SPARSE > 0
ALL = [baselines.knn, baselines.lwlr, baselines.poisson, founref]


@pytest.mark.parametrize("method", ALL)
def test_a_models_prior_works_even_without_a_kind(method):
    expected = method(Prior(1 / PRIOR.values, "disparity"), SPARSE)
    np.testing.assert_array_equal(method(priors.Prior(1 / PRIOR.values, "auto"), SPARSE), expected)


def test_knn_is_a_weighted_line_through_five_neighbours():
    depth, compared = baselines.knn(PRIOR, SPARSE), 0
    q, y = 1 / PRIOR.values[KNOWN].astype(float), 1 / SPARSE[KNOWN].astype(float)
    for pixel in map(tuple, np.argwhere(~KNOWN)[::9]):
        distance = np.linalg.norm(np.argwhere(KNOWN) - pixel, axis=1)
        *near, sixth = np.argsort(distance)[:6]
        if distance[near[-1]] < distance[sixth]:
            line = np.polyfit(q[near], y[near], 1, w=1 / distance[near])
            assert 1 / depth[pixel] == pytest.approx(
                np.polyval(line, 1 / PRIOR.values[pixel]), 1e-3
            )
            compared += 1
    assert compared > 200
    np.testing.assert_array_equal(depth[KNOWN], SPARSE[KNOWN])


def test_lwlr_solves_its_ridge_regression_at_the_corner_nodes():
    depth = baselines.lwlr(PRIOR, SPARSE, bandwidth=0.3)
    aligned = np.polyval(np.polyfit(PRIOR.values[KNOWN], SPARSE[KNOWN], 1), PRIOR.values)
    for node in [(0, 0), (59, 0), (59, 80)]:
        root = np.exp(-np.sum((np.argwhere(KNOWN) - node) ** 2, 1) / (4 * (0.3 * 81) ** 2))
        design = np.vstack([np.c_[root * aligned[KNOWN], root], [0, 1]])
        a, b = np.linalg.lstsq(design, np.r_[root * SPARSE[KNOWN], 0])[0]
        assert depth[node] == pytest.approx(a * aligned[node] + b, 1e-4)


def test_lwlr_keeps_the_global_fit_where_its_weights_underflow():
    corner = SPARSE * (np.indices(SHAPE).sum(0) < 43)
    line = np.polyfit(PRIOR.values[corner > 0], corner[corner > 0], 1)
    depth = baselines.lwlr(PRIOR, corner, bandwidth=0.01)
    assert depth[-1, -1] == pytest.approx(np.polyval(line, PRIOR.values[-1, -1]), 1e-4)
    assert np.isfinite(depth).all()


def test_poisson_minimises_its_energy_with_clipped_gradients():
    values = np.where((np.indices(SHAPE)[1] == 20) & ~KNOWN, 100, PRIOR.values)
    guide = np.log(np.polyval(np.polyfit(values[KNOWN], SPARSE[KNOWN], 1), values)).ravel()
    down, right = (sp.eye(n - 1, n, 1) - sp.eye(n - 1, n) for n in SHAPE)
    gradient = sp.vstack([sp.kron(down, sp.eye(SHAPE[1])), sp.kron(sp.eye(SHAPE[0]), right)])
    assert np.abs(gradient @ guide).max() > 3
    weight = 5.0 * KNOWN.ravel()
    rhs = gradient.T @ np.clip(gradient @ guide, -3, 3) + weight * np.log(SPARSE + ~KNOWN).ravel()
    exact = spsolve((gradient.T @ gradient + sp.diags(weight)).tocsc(), rhs)
    depth = baselines.poisson(Prior(values, "depth"), SPARSE)
    np.testing.assert_allclose(np.log(depth).ravel(), exact, atol=1e-3)


@pytest.mark.parametrize(
    "lam, prior",
    [
        (1, Prior(2 * FRAME.depth + 1, "depth")),
        (0, Prior(0.5 * np.log(FRAME.depth) - 4, "log")),
        (-1, Prior(3 / FRAME.depth + 2, "disparity")),
    ],
)
def test_a_global_fit_undoes_a_line_in_its_coordinate(lam, prior):
    np.testing.assert_allclose(baselines.global_affine(prior, SPARSE, lam), FRAME.depth, rtol=1e-4)


def test_a_global_fit_fails_on_a_falling_line_or_a_negative_depth():
    with pytest.raises(ValueError, match="slope"):
        baselines.global_affine(Prior(1 / FRAME.depth, "depth"), SPARSE, 1)
    values = FRAME.depth + 1
    values.flat[np.argmin(KNOWN)] = 0.5
    with pytest.raises(ValueError, match="depth that is not positive"):
        baselines.global_affine(Prior(values, "depth"), SPARSE, 1)


@pytest.mark.parametrize("method", ALL)
def test_holes_one_anchor_and_none(method):
    values = PRIOR.values.copy()
    values[:5], values[-5:] = np.nan, 0
    depth = method(Prior(values, "depth"), SPARSE)
    np.testing.assert_array_equal(depth > 0, values > 0)
    one = np.zeros(SHAPE, np.float32)
    one[9, 9] = 3
    np.testing.assert_allclose(method(PRIOR, one), 3, rtol=1e-3)
    with pytest.raises(ValueError, match="no measurement"):
        method(PRIOR, 0 * SPARSE)


def test_scores_match_the_reference_on_a_real_frame(frames_dir):
    with (frames_dir / "reference.csv").open() as file:
        reference = {(r["frame"], r["model"], r["case"]): r for r in csv.DictReader(file)}
    frame = load_frame(frames_dir / "nyu_filled/00044.npz")
    for model, prior in frame.priors.items():
        truth = frame.depth * prior.predicted()
        for pattern in PAPER_PATTERNS:
            sparse, scored = observe(truth, pattern)
            row = reference[frame.name, model, pattern]
            for method, column in [(baselines.knn, "knn"), (baselines.poisson, "ldcm_poisson")]:
                ours = absrel(method(prior, sparse), truth, scored)
                assert ours == pytest.approx(float(row[f"{column}_absrel"]), rel=0.05)


def test_founref_corrects_each_surface_on_its_own_and_drops_outliers():
    rows, columns = np.indices((96, 128))
    near = columns // 8 % 2 == 0  # stripes finer than its cells
    prior = np.where(near, 1, 5).astype(np.float32)
    truth = prior * np.exp(np.where(near, 1, -1) * (rows / 96 - 0.5) * 0.3).astype(np.float32)
    sparse, scored = observe(truth, "noisy500")
    assert absrel(founref(Prior(prior, "depth"), sparse), truth, scored) < 0.01
    for weaker in ({"threshold": 9}, {"depth_step": 50}):
        assert absrel(founref(Prior(prior, "depth"), sparse, **weaker), truth, scored) > 0.015


def test_lwlr_has_the_originals_narrower_kernel_on_kitti(frames_dir):
    frame = load_frame(frames_dir / "kitti/drive0002_005_cam2.npz")
    prior = frame.priors["dpt_large"]
    sparse, scored = observe(frame.depth * prior.predicted(), "grid")
    wide, ours = (baselines.lwlr(prior, sparse, bandwidth=b) for b in (50 / 640, None))
    assert absrel(ours, frame.depth, scored) < 0.75 * absrel(wide, frame.depth, scored)
