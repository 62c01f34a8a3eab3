import functools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

import ardepth
from ardepth import Status
from ardepth.evaluation.patterns import observe
from ardepth.problem.camera import Camera
from ardepth.problem.lens import OpenCVLens
from ardepth.sequence import witness
from ardepth.sequence.neighbours import Neighbours
from ardepth.sequence.shelf import Shelf, witness_fields, witness_of
from ardepth.synthetic.sequences import generate_sequence

SIZE = 192, 256
MODES = pytest.mark.parametrize("online", [True, False])


@functools.cache
def scene(count=8, moving=False, seed=1):
    shots, frames = list(generate_sequence(count, SIZE, moving=moving, seed=seed)), []
    for number, shot in enumerate(shots):
        sparse = shot.depth * (np.random.default_rng(number).random(SIZE) < 60 / shot.depth.size)
        frame = {"prior": shot.prior, "prior_kind": "depth", "sparse": sparse}
        frames.append(frame | {"intrinsics": shot.intrinsics, "pose": shot.pose, "rgb": shot.rgb})
    return shots, frames


def alone(frames):
    return [ardepth.complete(f["prior"], f["sparse"], prior_kind="depth") for f in frames]


def run(frames, online, **options):
    return list(ardepth.complete_sequence(iter(frames), online, **options))


@functools.cache
def plain(online):
    return run(scene()[1], online)


def errors(shots, outs):
    return np.abs([out.depth / shot.depth - 1 for shot, out in zip(shots, outs, strict=True)])


def disagreement(shots, outs):
    """Between each frame's error and the next one's, at the same points of the scene."""
    gaps, (v, u) = [], np.indices(SIZE).reshape(2, -1)
    for a, b, first, second in zip(shots, shots[1:], outs, outs[1:], strict=False):
        points = np.linalg.inv(a.intrinsics) @ [u, v, 1 + 0 * u] * a.depth.ravel()
        motion = np.linalg.inv(b.pose) @ a.pose
        x, y, z = b.intrinsics @ (motion[:3, :3] @ points + motion[:3, 3:])
        truth, found = (
            ndimage.map_coordinates(np.asarray(d), [y / z, x / z], order=1)
            for d in (b.depth, second.depth)
        )
        gap = found / z - np.ravel(first.depth / a.depth)
        gaps.append(np.abs(gap[np.abs(truth / z - 1) < 0.002]).mean())
    return np.mean(gaps)


@pytest.mark.parametrize(("online", "error", "gap"), [(True, 0.85, 0.5), (False, 0.75, 0.33)])
def test_frames_gain_from_each_other(online, error, gap):
    shots, frames = scene()
    outs, single = plain(online), alone(frames)
    assert errors(shots, outs).mean() < error * errors(shots, single).mean()
    assert disagreement(shots, outs) < gap * disagreement(shots, single)
    for frame, out in zip(frames, outs, strict=True):
        kept = (frame["sparse"] > 0) & ~out.rejected
        assert out.ok and not out.status & Status.ALONE
        np.testing.assert_array_equal(out.depth[kept], frame["sparse"][kept])


def test_matching_does_not_spoil_a_good_prior():
    shots, frames = scene(12, moving=True, seed=4)
    together, single = (errors(shots, a).mean((1, 2)) for a in (run(frames, False), alone(frames)))
    assert np.all(together < 0.8 * single)


def test_a_moving_object_is_not_matched_at_a_wrong_depth():
    shots, rough = list(generate_sequence(12, SIZE, moving=True, seed=5)), []
    for number, shot in enumerate(shots):
        waves = ndimage.gaussian_filter(np.random.default_rng(number).normal(size=SIZE), 9)
        sparse = observe(shot.depth, "random20", seed=number).sparse
        frame = {"prior": shot.prior * np.exp(1.5 * waves), "prior_kind": "depth", "sparse": sparse}
        rough.append(frame | {"intrinsics": shot.intrinsics, "pose": shot.pose, "rgb": shot.rgb})
    together, single = (errors(shots, a).mean((1, 2)) for a in (run(rough, False), alone(rough)))
    assert np.all(together < single)


def test_an_online_result_needs_no_later_frame():
    def live():
        yield from scene()[1][:3]
        raise AssertionError("a frame was read ahead")

    results = ardepth.complete_sequence(live(), online=True)
    for expected in plain(True)[:3]:
        np.testing.assert_array_equal(next(results).depth, expected.depth)


@MODES
def test_a_frame_without_measurements_gets_depth_or_a_cause(online):
    shots, frames = scene()
    bare = [{k: v for k, v in frame.items() if k != "sparse"} for frame in frames]
    behind = bare[5] | {"pose": bare[5]["pose"] @ np.diag([-1.0, 1, -1, 1])}
    *outs, lost = run([*frames[:3], bare[3], frames[4], behind], online)
    assert errors(shots[:5], outs)[3].mean() < errors(shots, alone(frames))[3].mean()
    assert not lost.ok and not lost.valid.any() and "shares no surface" in lost.message


@MODES
def test_a_moving_object_leaves_no_trail(online):
    shots, frames = scene(moving=True)
    moving = np.array([shot.moving for shot in shots])
    near = ndimage.binary_dilation(moving, np.ones((1, 7, 7)))
    together, single = errors(shots, run(frames, online)), errors(shots, alone(frames))
    trail = moving.any(0) & ~near
    assert together[trail].mean() < single[trail].mean()
    assert np.mean(together[trail] > 0.1) <= np.mean(single[trail] > 0.1) + 0.001
    assert together[moving].mean() < single[moving].mean() + 0.005


@MODES
@pytest.mark.parametrize(
    "fault", [np.linalg.inv, lambda pose: np.c_[pose[:, :3], pose[:, 3] * [1e3, 1e3, 1e3, 1]]]
)
def test_wrong_poses_are_noticed_and_do_no_harm(online, fault):
    shots, frames = (a[::2] for a in scene())
    outs = run([frame | {"pose": fault(frame["pose"])} for frame in frames], online)
    assert all(out.status & Status.ALONE and "poses" in out.message for out in outs[1:])
    assert errors(shots, outs).mean() < 1.02 * errors(shots, alone(frames)).mean()


def test_a_cut_starts_afresh():
    first, second = scene()[1][:3], scene(3, seed=5)[1]
    across = run(first + second, True)[3:]
    assert across[0].status & Status.ALONE
    for out, fresh in zip(across, run(second, True), strict=True):
        np.testing.assert_array_equal(out.depth, fresh.depth)


@settings(max_examples=3, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([0.01, 1000]), st.floats(-3, 3), st.floats(-5e6, 5e6))
def test_the_units_and_the_world_do_not_matter(unit, angle, offset):
    world = np.eye(4)
    world[:3] = np.c_[Rotation.from_rotvec([angle, 1, 0.3]).as_matrix(), [offset, -offset, 9]]
    frames = []
    for frame in scene()[1][:3]:
        pose = world @ frame["pose"]
        pose[:3, 3] *= unit
        frames.append(frame | {"pose": pose, "sparse": unit * frame["sparse"]})
    for out, expected in zip(run(frames, True), plain(True), strict=False):
        assert np.mean(np.abs(out.depth / (unit * expected.depth) - 1)) < 1e-3


def test_offline_needs_no_order():
    order = [3, 0, 6, 2, 7, 4, 1, 5]
    for number, out in zip(order, run([scene()[1][i] for i in order], False), strict=True):
        assert np.mean(np.abs(out.depth / plain(False)[number].depth - 1)) < 2e-3


def test_masks_and_noise_hold_in_a_sequence():
    shots, frames = (a[:4] for a in scene())
    valid, rng = np.indices(SIZE)[1] > 40, np.random.default_rng(0)
    noisy = [f | {"sparse": f["sparse"] * rng.lognormal(0, 0.03, SIZE)} for f in frames]
    last, sparse = run(noisy, True, valid=valid, anchor_noise=0.03)[-1], noisy[-1]["sparse"]
    np.testing.assert_array_equal(last.valid, valid)
    at = valid & (sparse > 0)
    found, measured = (np.abs(d[at] / shots[-1].depth[at] - 1) for d in (last.depth, sparse))
    assert found.mean() < 0.7 * measured.mean()


def test_zones_keep_their_means():
    shots, frames = (a[:3] for a in scene())

    def zones(depth):
        return np.reshape(depth, (8, 24, 8, 32)).mean((1, 3))

    outs = run([f | {"sparse": zones(s.depth)} for f, s in zip(frames, shots, strict=True)], True)
    kept = ~outs[-1].rejected
    np.testing.assert_allclose(zones(outs[-1].depth)[kept], zones(shots[2].depth)[kept], rtol=1e-3)


def test_online_memory_does_not_grow():
    frames, used = scene()[1], []
    plain(True)  # compiles
    tracemalloc.start()
    for _ in ardepth.complete_sequence((frames[n % 2] for n in range(26)), online=True):
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] - used[15] < 0.2 * (used[11] - used[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"intrinsics": None}, "needs its intrinsics"),
        ({"intrinsics": [[200, 0, 0], [0, 200, 0], [128, 96, 1]]}, "intrinsics must be"),
        ({"pose": np.eye(3)}, "4×4"),
        ({"pose": np.eye(4) + np.eye(4, k=-3)}, "transposed"),
        ({"rgb": np.zeros((*SIZE, 3))}, "uint8"),
        ({"method": "paper"}, "default method"),
    ],
)
def test_bad_frames_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        run([scene()[1][0] | change], True)


def test_neighbours_are_found_where_the_camera_returns():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    poses = np.tile(np.eye(4), (200, 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("y", angles[:, None]).as_matrix()
    found = Neighbours(poses, np.zeros(200), np.ones(200)).of(0)
    assert {*found[:4]} == {1, 2, 198, 199}


def test_reading_agrees_with_scipy():
    rng = np.random.default_rng(0)
    image, (u, v) = rng.random((9, 13)), rng.uniform(-1, 13, (2, 99)).astype(np.float32)
    expected = ndimage.map_coordinates(image, [v, u], order=1, mode="nearest")
    np.testing.assert_allclose(witness.read(image, u, v), expected, atol=2e-3)


def test_a_stored_view_keeps_its_lens(tmp_path):
    lens = OpenCVLens((0.1, -0.02, 0, 0), fisheye=True)
    camera = Camera(np.diag([9.0, 9, 1]), (4, 6), np.eye(4), lens)
    view = witness.Witness(camera, np.ones((4, 6), np.float32), None, np.ones((3, 2)))
    Shelf(tmp_path).save("view", 0, **witness_fields(view))
    found = witness_of(Shelf(tmp_path).load("view", 0))
    assert found.camera.lens == lens and found.grey is None and found.camera.shape == (4, 6)
