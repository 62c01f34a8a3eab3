"""The default method under hard sensors, and with what users know of theirs."""

import numpy as np
import pytest
from scipy import ndimage

import ardepth
from ardepth import Status
from ardepth.evaluation.cases import cases
from ardepth.evaluation.frames import load_frame, load_frames
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import corrupt, observe, random_points
from ardepth.evaluation.scenes import generate_scene
from experiments.sensors import SENSORS

SIZE = (480, 640)
ROOM = generate_scene("room", SIZE, seed=5, lam=-1.0)
TRUTH, PRIOR = ROOM.depth, 1 / ROOM.priors["simulated"].values
SPARSE = observe(TRUTH, "random500").sparse
ROWS, COLUMNS = np.indices(SIZE)


def rng():
    return np.random.default_rng(0)


def error(out, truth=TRUTH, where=TRUTH > 0):
    return absrel(out.depth, truth, where)


def test_a_third_of_the_measurements_may_be_wrong():
    spoilt = corrupt(SPARSE, rng(), 0, 0.3)
    out = ardepth.complete(PRIOR, spoilt)
    assert np.asarray(out.rejected)[spoilt != SPARSE].mean() > 0.9
    assert error(out) < 2 * error(ardepth.complete(PRIOR, SPARSE))


def test_one_of_a_few_measurements_may_be_wrong():
    clean = random_points(TRUTH, 15, rng())
    spoilt, spot = clean.copy(), np.flatnonzero(clean)[7]
    clean.flat[spot], spoilt.flat[spot] = 0, 5 * TRUTH.flat[spot]
    out = ardepth.complete(PRIOR, spoilt)
    assert np.flatnonzero(out.rejected).tolist() == [spot]
    assert error(out) < 1.1 * error(ardepth.complete(PRIOR, clean))


def test_a_short_range_does_not_flatten_a_perfect_prior():
    assert error(ardepth.complete(TRUTH, SENSORS["short_range"](TRUTH, rng()))) < 0.02


def test_a_huge_sky_does_not_bend_the_response():
    sky = ROWS < 100
    sparse = SENSORS["line"](TRUTH, rng()) + random_points(TRUTH * sky, 3, rng())
    assert error(ardepth.complete(np.where(sky, 1e4, TRUTH), sparse), where=~sky) < 0.01


def test_a_few_measurements_move_a_whole_object_that_the_prior_misplaced():
    box = (abs(ROWS - 230) < 30) & (abs(COLUMNS - 330) < 30)
    near = TRUTH[box].min()
    prior, truth = np.where(box, 2 * PRIOR[box].max(), PRIOR), np.where(box, near / 6, TRUTH)
    out = ardepth.complete(prior, SPARSE * ~box + random_points(truth * box, 3, rng()))
    assert error(out, truth, box) < 0.1 and error(out, truth, ~box) < 2 * error(
        ardepth.complete(PRIOR, SPARSE)
    )


def test_a_gross_error_does_not_spread_far_into_an_unmeasured_area():
    wall = np.float32(4 + COLUMNS / 640)
    truth = np.where((abs(ROWS - 330) < 30) & (abs(COLUMNS - 330) < 30), wall / 3, wall)
    sparse = random_points(truth * (ROWS > 300), 3000, rng())
    out = ardepth.complete(wall, sparse, prior_kind="depth")
    assert np.abs(np.asarray(out.depth) / truth - 1)[ROWS < 170].max() < 0.1


def test_the_interval_holds_beyond_a_real_sensors_range(frames_dir):
    covered = []
    for frame in (f for f in load_frames(frames_dir) if f.depth.shape == SIZE):
        for case in cases(frame, ["cutoff"]):
            out, far = ardepth.complete(case.prior.values, case.sparse), case.observation.scored
            sigma = np.asarray(ardepth.uncertainty(out, case.sparse).sigma)[far]
            miss = np.abs(np.log(np.asarray(out.depth)[far] / case.truth[far]))
            covered.append(np.mean(miss < 1.645 * sigma))
    assert 0.85 <= np.mean(covered) <= 0.95


def test_a_clear_shift_is_corrected_and_reported():
    sparse = random_points(TRUTH, 5000, rng())
    clean, out = (ardepth.complete(TRUTH, s) for s in (sparse, np.roll(sparse, (4, -10), (0, 1))))
    assert clean.status == Status.OK and not clean.shift.any()
    assert out.status == Status.SHIFTED and np.abs(out.shift - np.array([-4, 10])).max() <= 2
    assert error(out) < 0.005


def test_measurements_in_a_corner_leave_much_unsure():
    sparse = SENSORS["corner"](TRUTH, rng())
    assert ardepth.complete(PRIOR, sparse, prior_kind="disparity").status & Status.UNSURE


@pytest.mark.parametrize("blank", [None, 0, np.nan])
def test_auto_refuses_to_turn_a_scene_over_for_one_corner(blank):
    floor = np.float32(1 + 4 * (1 - ROWS / 480) ** 2)
    sparse = SENSORS["corner"](8 - floor, rng())
    if blank is not None:
        floor[:100, 400:] = blank
    with pytest.raises(ValueError, match="set prior_kind"):
        ardepth.complete(floor, sparse)


def test_the_noise_of_a_dense_sensor_is_estimated():
    noisy = corrupt(TRUTH, rng(), 0.02, 0)
    pinned, smoothed = (ardepth.complete(PRIOR, noisy, anchor_noise=n) for n in (None, "auto"))
    assert pinned.noise == pytest.approx(0.02, rel=0.15)
    assert error(smoothed) < 0.6 * error(pinned)


def test_a_map_of_noise_trusts_each_measurement_as_told():
    noise = np.where((ROWS + COLUMNS) % 2, np.float32(0.04), 0)
    sparse = random_points(TRUTH, 5000, rng()) * (1 + noise * rng().standard_normal(SIZE))
    told, alike = (ardepth.complete(PRIOR, sparse, anchor_noise=n) for n in (noise, 0.03))
    exact = (sparse > 0) & (noise == 0) & ~np.asarray(told.rejected)
    np.testing.assert_array_equal(told.depth[exact], np.float32(sparse[exact]))
    assert error(told) < 0.8 * error(alike)


def test_a_metric_prior_needs_no_measurement():
    out = ardepth.complete(1000 * TRUTH, 0 * TRUTH, prior_kind="metric")
    np.testing.assert_allclose(out.depth, 1000 * TRUTH, rtol=1e-5)
    assert np.isfinite(ardepth.uncertainty(out, 0 * TRUTH).sigma).all()


@pytest.mark.parametrize("count", [1, 2, 5, 20])
def test_measurements_improve_real_metric_priors(frames_dir, count):
    before, after = [], []
    for frame in map(np.load, sorted(frames_dir.glob("nyu_raw/*.npz"))):
        truth = frame["depth"]
        for prior in (frame[key] for key in frame.files if key.startswith("depth_prior")):
            for seed in range(5):
                sparse = random_points(truth, count, np.random.default_rng(seed))
                out = ardepth.complete(prior, sparse, prior_kind="metric")
                before.append(absrel(prior, truth, truth > 0))
                after.append(error(out, truth, truth > 0))
        frame.close()
    assert np.mean(after) < np.mean(before)


def test_means_over_a_footprint_leave_right_edges_sharp():
    sparse, scored = observe(TRUTH, "grid")
    edges = scored & (ndimage.morphological_gradient(np.log(TRUTH), 7) > 0.2)
    blurred = absrel(ndimage.uniform_filter(TRUTH, 7), TRUTH, edges)
    assert error(ardepth.complete(TRUTH, sparse), where=edges) < 0.5 * blurred


def test_dense_measurements_erase_an_edge_that_the_prior_invented():
    stripe = abs(COLUMNS - 330) < 15
    sparse, scored = observe(TRUTH, "random20000")
    out = ardepth.complete(np.where(stripe, 1.15 * TRUTH, TRUTH), sparse)
    assert error(out, where=scored & (abs(abs(COLUMNS - 330) - 15) < 4)) < 0.01


def test_real_indoor_priors_leave_no_surface_empty(frames_dir):
    for frame in map(load_frame, sorted(frames_dir.glob("nyu_filled/*.npz"))):
        sparse = observe(frame.depth, "random500").sparse
        for prior in frame.priors.values():
            assert np.mean(ardepth.complete(prior.values, sparse).depth == 0) < 0.001
