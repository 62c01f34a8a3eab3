"""What the default method promises beyond the paper's."""

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage
from scipy.stats import gmean

import ardepth
from ardepth import Status
from ardepth.evaluation.baselines import poisson
from ardepth.evaluation.cases import cases
from ardepth.evaluation.frames import load_frames
from ardepth.evaluation.metrics import absrel, nmed
from ardepth.evaluation.patterns import MAIN_PATTERNS, corrupt, observe
from ardepth.evaluation.scenes import generate_scene
from ardepth.synthetic.priors import simulate_prior

SIZE = (480, 640)
ROOM = generate_scene("room", SIZE, seed=5, lam=-1.0)
TRUTH, PRIOR = ROOM.depth, 1 / ROOM.priors["simulated"].values
SPARSE, SCORED = observe(TRUTH, "random500")


def depth_of(prior, sparse, **options):
    return np.asarray(ardepth.complete(prior, sparse, **options).depth)


def flat_spot():
    """The pixel of the truth that is furthest from any depth edge or border."""
    smooth = ndimage.morphological_gradient(np.log(TRUTH), 3) < 0.02
    return np.unravel_index(
        ndimage.distance_transform_edt(np.pad(smooth, 1))[1:-1, 1:-1].argmax(), SIZE
    )


@pytest.mark.parametrize(
    "pattern", ["random100", "random500", "grid", "lidar", "random20000", "holes"]
)
@pytest.mark.parametrize("factor", [0.6, 1.6])
def test_a_lone_wrong_anchor_does_not_spread_and_the_rest_are_exact(pattern, factor):
    sparse = observe(TRUTH, pattern).sparse
    clean = ardepth.complete(PRIOR, sparse)
    assert clean.rejected.sum() < 0.005 * np.count_nonzero(sparse)
    spot = flat_spot()
    sparse[spot] = factor * TRUTH[spot]
    out = ardepth.complete(PRIOR, sparse)
    assert out.rejected[spot]
    expected = np.array(clean.depth)
    if factor < 1:  # it may be an obstacle
        expected[spot] = sparse[spot]
    around = tuple(slice(i - 5, i + 6) for i in spot)
    np.testing.assert_allclose(out.depth[around], expected[around], rtol=0.003)
    kept = (sparse > 0) & ~np.asarray(out.rejected)
    np.testing.assert_array_equal(np.asarray(out.depth)[kept], sparse[kept])


@pytest.mark.parametrize("pattern", ["random500", "random20000", "holes"])
@pytest.mark.parametrize(
    "steps", [[(0, 0), (0, 1), (1, 0), (1, 1)], [(0, 0), (1, 0), (2, 0), (3, 0)]]
)
def test_four_measurements_of_an_object_that_the_prior_missed_are_kept(pattern, steps):
    sparse = observe(TRUTH, pattern).sparse
    stride = {"random500": 12, "random20000": 3, "holes": 1}[pattern]
    spots = tuple((flat_spot() + stride * np.array(steps)).T)
    sparse[spots] = 0.5 * TRUTH[flat_spot()] * np.array([1, 1.01, 0.99, 1.02])
    np.testing.assert_array_equal(depth_of(PRIOR, sparse)[spots], sparse[spots])


def test_anchor_noise_smooths_a_noisy_sensor():
    clean = observe(TRUTH, "random20000").sparse
    noisy, anchors = corrupt(clean, np.random.default_rng(0), 0.02, 0), clean > 0
    pinned, smoothed = depth_of(PRIOR, noisy), depth_of(PRIOR, noisy, anchor_noise=0.02)
    assert absrel(smoothed, TRUTH, anchors) < 0.6 * absrel(noisy, TRUTH, anchors)
    assert absrel(smoothed, TRUTH, ~anchors) < 0.6 * absrel(pinned, TRUTH, ~anchors)


def test_units_and_the_priors_scale_and_offset_do_not_matter():
    expected = depth_of(PRIOR, SPARSE)
    for prior, unit in [(PRIOR, 1000), (300 * PRIOR + 50, 1), (PRIOR - 1.234567, 1e-3)]:
        assert np.abs(depth_of(prior, unit * SPARSE) / unit / expected - 1).mean() < 2e-4
    normalised = (PRIOR - PRIOR.min()) / np.ptp(PRIOR)
    assert np.abs(depth_of(normalised, SPARSE, keep_zeros=True) / expected - 1).mean() < 2e-4


def test_zeros_are_a_surface_only_where_the_scene_runs_on_into_them():
    grey = np.uint8(255 * (PRIOR - PRIOR.min()) / np.ptp(PRIOR))
    zeros = (grey == 0) & (SPARSE == 0)
    assert zeros.any() and absrel(depth_of(grey, SPARSE), TRUTH, zeros) < 0.05
    masked = np.indices(SIZE)[0] < 100
    assert not depth_of(grey * ~masked, SPARSE * ~masked)[masked].any()


def test_resolution_hardly_matters():
    sparse = observe(TRUTH[1::3, 1::3], "random500").sparse
    large = np.zeros(SIZE, np.float32)
    large[1::3, 1::3] = sparse
    ratio = depth_of(PRIOR[1::3, 1::3], sparse) / depth_of(PRIOR, large)[1::3, 1::3]
    assert np.abs(ratio - 1).mean() < 0.003


@pytest.mark.parametrize("sky", [1e-6, -0.5])
def test_sky_is_far_and_nothing_explodes_beyond_the_anchors(sky):
    frame = generate_scene("outdoor", SIZE, lam=-1.0)
    is_sky = frame.depth == 0
    disparity = np.where(is_sky, sky, 1 / np.where(is_sky, 1, frame.priors["simulated"].values))
    for pattern in ("cutoff", "lidar", "random20"):
        sparse = observe(frame.depth, pattern).sparse
        depth = depth_of(disparity, sparse)
        assert depth[is_sky].min() > 0.9 * sparse.max() and depth.max() < 10 * sparse.max()
        assert depth.min() > 0.1 * sparse[sparse > 0].min()


def test_beyond_a_sensors_range_only_a_noisy_prior_is_stretched(frames_dir):
    sparse, far = observe(TRUTH, "cutoff")
    assert absrel(depth_of(7 / TRUTH, sparse), TRUTH, far) < 0.005
    ratios = []
    for frame in (f for f in load_frames(frames_dir) if f.depth.shape == SIZE):
        for case in cases(frame, ["cutoff"]):
            depths = depth_of(case.prior.values, case.sparse), poisson(case.prior, case.sparse)
            ours, peer = (absrel(d, case.truth, case.observation.scored) for d in depths)
            ratios.append(ours / peer)
    assert gmean(ratios) < 1


def test_an_unrelated_prior_is_flagged_and_the_anchors_take_over():
    noise = np.random.default_rng(0).uniform(1, 2, SIZE)
    sparse, scored = observe(TRUTH, "grid")
    out = ardepth.complete(noise, sparse, prior_kind="disparity")
    assert out.status & Status.UNRELATED_PRIOR and absrel(out.depth, TRUTH, scored) < 0.04


@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_few_anchors_give_the_simpler_fit(count):
    sparse = np.zeros(SIZE, np.float32)
    chosen = np.argsort(TRUTH, axis=None)[[30_000, 280_000, 150_000][:count]]
    sparse.flat[chosen] = TRUTH.flat[chosen]
    out = ardepth.complete(7 / TRUTH, sparse, prior_kind="disparity")
    flags = Status(int(out.status)) & ~Status.UNSURE
    assert flags == [Status.SCALE_ONLY, Status.FIXED_COORDINATE, Status.OK][count - 1]
    assert absrel(out.depth, TRUTH, sparse == 0) < 0.005


@pytest.mark.parametrize("kind", ["room", "curved"])
def test_surfaces_keep_their_normals(kind):
    frame = generate_scene(kind, SIZE, seed=7)
    sparse, scored = observe(frame.depth, "random500")
    out = ardepth.complete(frame.priors["simulated"].values, sparse)
    around = ndimage.binary_dilation(sparse > 0, iterations=2) & scored
    for region in (scored, around):
        before, after = (
            nmed(d, frame.depth, region, frame.intrinsics) for d in (out.calibrated, out.depth)
        )
        assert after < before


def test_a_coarse_cell_is_matched_as_a_mean():
    def means(depth):
        return depth.reshape(8, 60, 8, 80).mean(axis=(1, 3))

    cells = means(TRUTH)
    cells[2, 3] = 0
    depth = depth_of(PRIOR, cells)
    np.testing.assert_allclose(means(depth)[cells > 0], cells[cells > 0], rtol=1e-4)
    paper = depth_of(PRIOR, cells, method="paper")
    assert paper[30, 40] == cells[0, 0]
    assert absrel(depth, TRUTH, TRUTH > 0) < 0.6 * absrel(paper, TRUTH, TRUTH > 0)
    assert nmed(depth, TRUTH, TRUTH > 0, ROOM.intrinsics) < 5


def test_uncertainty_under_jit_grows_in_a_hole():
    sparse, hole = observe(TRUTH, "central")
    out = ardepth.complete(PRIOR, sparse)
    sigma = np.asarray(jax.jit(ardepth.uncertainty)(out, sparse).sigma)
    assert np.median(sigma[hole]) > 1.5 * np.median(sigma[~hole]) > 0
    with pytest.raises(ValueError, match="came from"):
        ardepth.uncertainty(out, sparse[1:])


def test_sky_leaves_the_uncertainty_of_the_ground_alone():
    frame = generate_scene("outdoor", SIZE, lam=-1.0)
    ground, sparse = frame.depth > 0, observe(frame.depth, "random500").sparse
    disparity = frame.priors["simulated"].as_disparity()
    without, with_sky = (
        np.asarray(ardepth.uncertainty(ardepth.complete(prior, sparse), sparse).sigma)
        for prior in (disparity, np.where(ground, disparity, -0.5))
    )
    assert np.median(with_sky[ground] / without[ground]) < 1.2
    assert np.median(with_sky[~ground]) > 10 * np.median(with_sky[ground])


def test_real_frames_beat_the_peers_and_the_uncertainty_holds(frames_dir):
    """On the frames of one size, to compile once. `experiments` measures the whole set."""
    reference = pd.read_csv(frames_dir / "reference.csv").set_index(["frame", "model", "case"])
    peers, rows = ["paper_absrel", "ldcm_poisson_absrel", "knn_absrel"], []
    for frame in (f for f in load_frames(frames_dir) if f.depth.shape == SIZE):
        for case in cases(frame, MAIN_PATTERNS):
            scored = case.observation.scored
            out = ardepth.complete(case.prior.values, case.sparse)
            ours = absrel(out.depth, case.truth, scored)
            estimate = ardepth.uncertainty(out, case.sparse)
            sigma = np.asarray(estimate.sigma)[scored]
            error = np.abs(np.log(np.asarray(out.depth)[scored] / case.truth[scored]))
            rows.append(
                dict(np.log(ours / reference.loc[(frame.name, case.model, case.pattern), peers]))
                | {"pattern": case.pattern, "covered": np.mean(error < 1.645 * sigma)}
                | {"kept": error[sigma < np.quantile(sigma, 0.8)].mean() / error.mean()}
                | {"estimate": np.log(float(estimate.absrel) / ours)}
            )
    means = pd.DataFrame(rows).groupby("pattern").mean()
    assert (means[peers] < 0).all(axis=None) and (np.exp(means.paper_absrel) < 0.75).all()
    assert means.covered.between(0.85, 0.95).all() and (means.kept < 0.8).all()
    assert abs(means.estimate["random500"]) < 0.25


@pytest.mark.parametrize("pattern", ["random20", "random100", "random500", "grid"])
def test_clean_real_anchors_are_kept(frames_dir, pattern):
    frames = (f for f in load_frames(frames_dir) if f.depth.shape == SIZE)
    shares = [
        ardepth.complete(case.prior.values, case.sparse).rejected.sum() / (case.sparse > 0).sum()
        for frame in frames
        for case in cases(frame, [pattern])
    ]
    assert np.mean(shares) < 0.005


def test_see_through_lidar_returns_are_set_aside(samples_dir):
    sparse, truth = (
        np.asarray(Image.open(samples_dir / f"kitti_completion/{name}_depth.png")) / 256
        for name in ("sparse", "gt")
    )
    nearest = ndimage.distance_transform_edt(
        truth == 0, return_distances=False, return_indices=True
    )
    rejected = np.asarray(ardepth.complete(simulate_prior(truth[tuple(nearest)]), sparse).rejected)
    both = (sparse > 0) & (truth > 0)
    wrong = np.abs(sparse - truth) > 0.2 * truth
    assert rejected[both & wrong].sum() >= 30 and rejected[both & ~wrong].mean() < 0.01
