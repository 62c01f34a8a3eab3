"""The motion between frames, against the poses that generated them."""

import dataclasses
import functools

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from ardepth.problem.camera import Camera
from ardepth.problem.lens import OpenCVLens
from ardepth.sequence import steps, tracking
from ardepth.sequence.motion import measure_motion
from ardepth.sequence.witness import Witness, motion_between
from ardepth.synthetic.sequences import generate_sequence

pytest.importorskip("cv2")

SIZE = 240, 320
V, U = np.indices(SIZE, np.float32)


@functools.cache
def frames(speed=3.0, scene="room", seed=0, moving=False, count=2):
    """Their depths are off by up to 6%, in waves that differ from frame to frame."""
    found = []
    shots = generate_sequence(count, SIZE, scene=scene, moving=moving, speed=speed, seed=seed)
    for n, shot in enumerate(shots):
        camera = Camera(shot.intrinsics, SIZE, np.linalg.inv(shot.pose))
        depth = shot.depth * (1 + 0.06 * np.sin(U / 17 + 2 * n) * np.cos(V / 13 + n))
        grey = shot.rgb.mean(2).astype(np.uint8)
        found.append(Witness(camera, np.float32(depth), grey, np.zeros((3, 0)), error=0.03))
    return found


def unposed(frame, **changes):
    return frame._replace(camera=dataclasses.replace(frame.camera, from_world=None), **changes)


def unmeasured(frame):
    return frame._replace(depth=0 * frame.depth, error=np.inf)


def assert_near(motion, before, after, share=0.1):
    """Within 0.15°, and within a `share` of the step."""
    true = motion_between(before.camera, after.camera)
    assert np.degrees(Rotation.from_matrix(motion[:3, :3] @ true[:3, :3].T).magnitude()) < 0.15
    assert np.linalg.norm(motion[:3, 3] - true[:3, 3]) < share * np.linalg.norm(true[:3, 3])


def assert_tracked(before, after, share=0.1):
    assert_near(measure_motion(unposed(before), unposed(after)), before, after, share)


@pytest.mark.parametrize("speed", [0.3, 1.0, 3.0, 15.0])
@pytest.mark.parametrize("moving", [False, True])
def test_finds_short_and_long_steps_past_a_moving_figure(speed, moving):
    assert_tracked(*frames(speed, moving=moving), share=0.1 if speed >= 1 else 0.2)


def test_the_second_frame_needs_no_depth():
    before, after = frames()
    assert_tracked(before, unmeasured(after))


def test_depths_that_are_far_off_spoil_only_the_scale():
    before, after = (
        f._replace(depth=f.depth * np.exp(0.4 * np.sin(U / 25 + n) * np.sin(V / 20)), error=0.2)
        for n, f in enumerate(frames())
    )
    assert_tracked(before, after, share=0.2)


def test_the_surer_depth_sets_the_scale():
    before, after = frames(15.0)
    assert_tracked(before._replace(depth=1.3 * before.depth, error=np.inf), after, share=0.05)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_translation_has_the_units_of_the_depth(unit):
    motion = measure_motion(*(unposed(f, depth=f.depth * unit) for f in frames()))
    motion[:3, 3] /= unit
    assert_near(motion, *frames())


def test_a_change_of_exposure_is_no_motion():
    before, after = frames()
    assert_tracked(before, after._replace(grey=np.uint8(0.6 * after.grey)))


@pytest.mark.parametrize("optics", [{"lens": OpenCVLens((-0.3, 0.1, 0, 0))}, {"spherical": True}])
def test_follows_a_lens_and_a_panorama(optics):
    def bent(frame):
        matrix = frame.camera.matrix * [[1.3, 1, 1], [1, 1.3, 1], [1, 1, 1]]
        camera = dataclasses.replace(frame.camera, matrix=matrix, **optics)
        u, v, z = frame.camera.project(camera.lift(U.ravel(), V.ravel(), np.ones(U.size)))
        depth, grey = (map_coordinates(a, [v, u], order=1) for a in (frame.depth, frame.grey))
        depth, grey = (depth / z).reshape(SIZE), grey.reshape(SIZE)
        return frame._replace(camera=camera, depth=depth, grey=grey)

    assert_tracked(*map(bent, frames(15.0)), share=0.03)


def test_a_still_camera_stays_where_it_is():
    before = frames()[0]
    motion = measure_motion(before, before._replace(depth=1.05 * before.depth))
    np.testing.assert_allclose(motion, np.eye(4), atol=1e-3)


def test_repeats_exactly():
    np.testing.assert_array_equal(measure_motion(*frames(15.0)), measure_motion(*frames(15.0)))


def test_a_cut_gives_no_motion():
    assert measure_motion(frames()[0], frames(seed=1)[1]) is None
    assert measure_motion(frames()[0], unmeasured(frames(seed=1)[1])) is None


@pytest.mark.parametrize("which", [[0], [1], [0, 1]])
@pytest.mark.parametrize("photo", ["none", "blank", "noise"])
def test_photos_that_show_nothing_give_no_motion(photo, which):
    pair = list(frames())
    for n in which:
        noise = np.random.default_rng(n).integers(256, size=SIZE, dtype=np.uint8)
        pair[n] = pair[n]._replace(grey={"none": None, "blank": 0 * noise, "noise": noise}[photo])
    assert measure_motion(*pair) is None


@pytest.mark.parametrize("rows", [0, 1, 12])
def test_too_little_depth_gives_no_motion(rows):
    before, after = frames()
    assert measure_motion(before._replace(depth=before.depth * (rows > V)), after) is None


@pytest.fixture
def along(monkeypatch):
    """`motions_along`, with the model replaced by one that returns its prior: the depth."""

    def together(own, prior, links):
        return own._replace(depth=prior.values), None

    monkeypatch.setattr(steps, "together", together)

    def run(shown):
        def load(n):
            frame = shown[n] if n in (0, len(shown) - 1) else unmeasured(shown[n])
            return unposed(frame), steps.Reading(shown[n].depth, "depth")

        return tracking.motions_along(list(range(len(shown))), load)

    return run


def test_frames_without_measurements_are_reached_from_both_sides_of_a_cut(along):
    shown = frames(count=3) + frames(seed=1, count=3)
    motions = along(shown)
    assert np.isnan(motions[2]).all()
    for n in (0, 1, 3, 4):
        assert_near(motions[n], shown[n], shown[n + 1])


def test_stretches_end_where_there_is_a_depth():
    has_depth = np.array([0, 1, 1, 0, 0, 1, 0], bool)
    found = tracking.stretches([0, 1, 2, 4, 5, 6, 7], has_depth)
    assert found == [[0, 1], [1, 2], [2, 4, 5, 6], [6, 7]]
    assert tracking.stretches([3], has_depth[:1]) == []


def test_chains_run_both_ways_from_a_given_pose_and_start_afresh_after_a_cut():
    true = np.tile(np.eye(4), (7, 1, 1))
    true[:, :3, :3] = Rotation.random(7, rng=0).as_matrix()
    true[:, :3, 3] = np.random.default_rng(0).normal(size=(7, 3))
    motions = {n: true[n] @ np.linalg.inv(true[n - 1]) for n in (1, 2, 3, 4, 6)}
    poses = tracking.chained(list(range(7)), {2: tracking.Pose(true[2])}, motions)
    assert [poses[n].track for n in range(7)] == [0, 0, 0, 0, 0, 6, 6]
    np.testing.assert_allclose([poses[n].from_world for n in range(5)], true[:5], atol=1e-9)
    np.testing.assert_allclose(poses[6].from_world, motions[6], atol=1e-9)
