"""Folders on separate clocks, trajectories, videos and transforms.json."""

import json
from pathlib import Path

import av
import numpy as np
import pytest

from ardepth.captures import open_capture, read_views
from ardepth.captures.sources import Sources
from ardepth.captures.timing import pair_times, time_of
from ardepth.io.video import Video
from ardepth.priors import Prior
from tests.captures import rig

TIMES = (0, 0.1, 0.2)
FOLDERS = {"depth": "depth", "rgb": "rgb", "intrinsics": rig.TYPED}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def views(**options):
    return [*read_views(model=lambda rgb: Prior(rgb[..., 0] + 1.0, "disparity"), **options)]


def save_frames(names, times=TIMES, folder="depth"):
    for name, time in zip(names, times, strict=True):
        pixels = rig.photo(time) if folder == "rgb" else rig.millimetres(rig.depth(time))
        rig.save(f"{folder}/{name}.png", pixels)


def check(found, times=TIMES, offset=0, scale=1):
    for view, time in zip(found, times, strict=True):
        pose = np.linalg.inv(view.camera.from_world)
        pose[:3, 3] -= offset
        np.testing.assert_allclose(pose, rig.pose(time), atol=1e-4)
        assert abs(view.rgb[..., 1].mean() - 20 - 200 * time) < 4
        measured = view.measurements.listed()
        truth = scale * rig.depth(time)[measured.pixels()]
        assert truth.size > 2000
        np.testing.assert_allclose(measured.depth, truth, rtol=2e-3)


def test_times_in_names():
    names = ["1305031232.80", "41069021_305.25", "cam0_1700000000500", "1700000000250000000"]
    assert [*map(time_of, names)] == [1305031232.8, 305.25, 1700000000.5, 1700000000.25]
    assert {time_of(name) for name in ("0000000005", "frame_12", "20240131")} == {None}
    assert pair_times([0, 0.03, 0.036, 0.5], [0.1, 0.034, 0.005], None) == ({0: 2, 2: 1}, 0.02)


def test_folders_on_their_own_clocks():
    save_frames([f"{rig.START + time:.6f}" for time in (0, 0.1, 0.2, 0.9)], (*TIMES, 0.9), "rgb")
    save_frames([f"{rig.START + t + 0.012:.6f}" for t in (*TIMES, 0.3, 0.9)], (*TIMES, 0, 0))
    rig.save_trajectory("poses.txt")
    *posed, lost = views(**FOLDERS, pose="poses.txt")
    check(posed, scale=1000)
    assert lost.camera.from_world is None and lost.time == rig.START + 0.9
    paired, unposed = open_capture(Sources(**FOLDERS, pose="poses.txt")).notes
    assert paired.startswith("4 of 5 depth frames found a partner within 0.05 s among the 4 in rgb")
    assert unposed.startswith("1 of 4 frames have no pose")
    with pytest.raises(ValueError, match="rgb: no times are close enough .*--max-gap"):
        views(**FOLDERS, max_gap=0.01)
    rig.save_trajectory("poses.txt", start=50)
    with pytest.raises(
        ValueError, match="poses.txt: the clocks never overlap: its poses run from 49"
    ):
        views(**FOLDERS, pose="poses.txt")


def test_no_pose_is_made_up_where_the_track_was_lost():
    for folder in ("rgb", "depth"):
        save_frames(["0.0", "0.5", "1.0"], folder=folder)
    rig.save_trajectory("poses.txt", 0, [0, 0.03, 0.06, 0.97, 1])
    lost = [view.camera.from_world is None for view in views(**FOLDERS, pose="poses.txt")]
    assert lost == [False, True, False]


@pytest.mark.parametrize("form", ["kitti", "flat", "stacked", "tum", "numbered", "array"])
def test_a_pose_a_line_follows_the_frames_numbers(form):
    for folder in ("rgb", "depth"):
        save_frames(["f9", "f10", "f11"], folder=folder)
    poses, name = np.array([rig.pose(time) for time in TIMES]), "poses.txt"
    if form == "array":
        np.save(name := "poses.npy", poses)
    elif form == "tum":
        rig.save_trajectory(name, times=TIMES)
    elif form == "numbered":
        np.savetxt(name, [[n, *rig.row(rig.pose((n - 9) / 10))] for n in range(20)])
    else:
        rows = poses[:, :3] if form == "kitti" else poses
        np.savetxt(name, rows.reshape((-1, 4) if form == "stacked" else (3, -1)))
    check(views(**FOLDERS, pose=name), scale=1000)
    Path("depth/f10.png").unlink()  # the photos still count the lines
    check(views(**FOLDERS, pose=name), (0, 0.2), scale=1000)
    if form != "numbered":
        Path("rgb/f10.png").unlink()
        with pytest.raises(ValueError, match=f"{name}: holds 3 poses for 2 frames"):
            views(**FOLDERS, pose=name)


def test_scans_in_the_sensors_frame_with_a_trajectory():
    save_frames("012", folder="rgb")
    Path("depth").mkdir()
    for i, time in enumerate(TIMES):
        np.save(f"depth/{i}.npy", rig.scan(time))
    np.savetxt("lidar.txt", rig.LIDAR)
    np.savetxt("poses.txt", [rig.pose(time).ravel() for time in TIMES])
    check(views(**FOLDERS, extrinsics="lidar.txt", pose="poses.txt"))


def test_kittis_poses_are_camera_zeros():
    save_frames("012", folder="rgb")
    save_frames("012")
    beside = rig.motion([0, 0, 0], [0.06, 0, 0])  # from camera 0 to camera 2
    lines = {"P2": rig.K @ beside[:3], "Tr": rig.LIDAR[:3]}
    Path("calib.txt").write_text(
        "".join(f"{k}: {' '.join(map(str, v.flat))}\n" for k, v in lines.items())
    )
    np.savetxt("poses.txt", [(rig.pose(time) @ beside)[:3].ravel() for time in TIMES])
    check(views(depth="depth", rgb="rgb", calibration="calib.txt", pose="poses.txt"), scale=1000)


def test_one_survey_scan_for_many_photos():
    offset = np.array([600_000, 5_400_000, 300])  # float32 would round this to half a metre
    save_frames([f"{rig.START + time:.3f}" for time in TIMES], folder="rgb")
    rig.save_las("site.laz", rig.world(0) + offset)
    rig.save_trajectory("poses.txt", offset=offset)
    check(views(**FOLDERS | {"depth": "site.laz"}, pose="poses.txt"), offset=offset)


def test_a_second_cameras_depth_is_registered():
    rig.save("rgb.png", rig.photo(0))
    raw = rig.points(rig.SENSOR, rig.DEPTH_K, rig.DEPTH_SHAPE)[..., 2]
    rig.save("depth.png", rig.millimetres(raw))
    np.savetxt("sensor.txt", rig.SENSOR)
    np.savetxt("pose.txt", np.eye(4))
    options = {"depth": "depth.png", "rgb": "rgb.png", "intrinsics": rig.TYPED, "pose": "pose.txt"}
    options["depth_intrinsics"] = rig.DEPTH_K
    check(views(**options, extrinsics="sensor.txt", depth_scale=1000), [0])
    with pytest.raises(ValueError, match="depth.png: to project it into the photo, .*--extrinsics"):
        views(**options, depth_scale=1000)
    with pytest.raises(ValueError, match="depth.png: .*needs --depth-scale"):
        views(**options, extrinsics="sensor.txt")


@pytest.mark.parametrize("names", ["abcd", ["0", "1", "2"], ["0.01", "0.11", "0.19"]])
def test_a_video_pairs_by_order_number_or_time(names):
    times = (*TIMES, 0.3)[: len(names)]
    rig.save_video("clip.mp4", [rig.photo(time) for time in (*TIMES, 0.3)])
    save_frames(names, times)
    np.savetxt("poses.txt", [rig.pose(time).ravel() for time in (*TIMES, 0.3)])
    check(views(**FOLDERS | {"rgb": "clip.mp4"}, pose="poses.txt"), times, scale=1000)


def test_a_video_whose_pairs_are_unclear():
    rig.save_video("clip.mp4", [rig.photo(time) for time in (*TIMES, 0.3)])
    save_frames("123")
    with pytest.raises(ValueError, match="clip.mp4: has 4 frames for 3 .*number them from 0"):
        views(depth="depth", rgb="clip.mp4")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_seeking_finds_the_right_frames(suffix):
    rig.save_video(
        f"a.{suffix}", [np.full((32, 32, 3), 4 * (i % 60), np.uint8) for i in range(200)]
    )
    numbers = [1, 2, 99, 100, 199]
    found = [rgb.mean() / 4 for rgb, _ in Video(f"a.{suffix}").photos(numbers, "ask")]
    np.testing.assert_allclose(found, np.remainder(numbers, 60), atol=0.6)


def test_cut_videos():
    photos = [*np.random.default_rng(0).integers(0, 255, (20, 48, 64, 3), np.uint8)]
    for name, options in (("a.mp4", {}), ("b.mp4", {"movflags": "faststart"})):
        rig.save_video(name, photos, **options)
        Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    save_frames("0", [0])
    with pytest.raises(ValueError, match="a.mp4: is cut short"):
        open_capture(Sources(depth="depth", rgb="a.mp4"))
    capture = open_capture(Sources(depth="depth", rgb="b.mp4"))
    assert [*capture.frames] == ["0"] and "b.mp4: is cut short" in capture.errors[0]


def test_a_phones_rotated_video():
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    with av.open("a.mp4", "w") as file:
        stream = file.add_stream("mpeg4", 10, height=32, width=64)
        stream.set_display_rotation(-90)  # clockwise, as a phone held upright writes
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(stored)), *stream.encode()])
    [(upright, _)], [error] = (Video("a.mp4").photos([0], exif) for exif in ("apply", "ask"))
    assert np.abs(upright - 1.0 * np.rot90(stored, -1)).mean() < 3 and "--exif" in str(error)


def test_transforms_json_with_its_depth_its_cloud_or_other_measurements():
    rig.save_transforms("scene", TIMES)
    path = Path("scene/transforms.json")
    for options in (
        {"depth": "scene"},
        {"depth": "scene/depth", "pose": path, "depth_scale": 1000},
    ):
        found = views(**options)
        check(found)
        np.testing.assert_allclose(found[0].camera.matrix, rig.K)
    fields = json.loads(path.read_text())
    for frame in fields["frames"]:
        del frame["depth_file_path"]
    rig.save_las("scene/site.las", rig.world(0))
    path.write_text(json.dumps(fields | {"ply_file_path": "site.las"}))
    check(views(depth=path))
    for change, cause in [
        ({}, "has no depth_file_path or ply_file_path"),
        ({"depth_unit_scale_factor": "mm"}, "its depth_unit_scale_factor must be a positive"),
        ({"frames": []}, "lists no frames"),
        ({"camera_model": "FISHEYE624"}, "frame 1: its camera_model"),
        ({"frames": [{"file_path": "a.png"}]}, "frame 1 has no transform_matrix"),
    ]:
        path.write_text(json.dumps(fields | change))
        with pytest.raises(ValueError, match=f"transforms.json: {cause}"):
            views(depth=path)


@pytest.mark.parametrize("source", ["names", "times", "video", "bag"])
def test_every_photo_gets_its_camera_and_pose(source):
    names = "012" if source != "times" else [f"{rig.START + time:.2f}" for time in TIMES]
    save_frames(names, folder="rgb")
    save_frames([names[0] + "9" * (source == "times"), names[2]], (0, 0.2))
    np.savetxt("poses.txt", [rig.pose(time).ravel() for time in TIMES])
    options = FOLDERS | {"pose": "poses.txt", "depth_scale": 1000, "every_photo": True}
    if source == "video":
        rig.save_video("clip.mp4", [*map(rig.photo, TIMES)])
        options["rgb"] = "clip.mp4"
    elif source == "bag":
        with rig.Recorder("a.bag") as bag:
            for time in TIMES:
                bag.image("/rgb", time, "c", rig.photo(time), "rgb8")
            for time in (0, 0.2):
                bag.image("/depth", time, "c", rig.millimetres(rig.depth(time)), "16UC1")
        options |= {"depth": "a.bag", "rgb": None}
    first, second, third = views(**options)
    check([first, third], (0, 0.2))
    assert second.integer and second.sparse.shape == rig.SHAPE and not second.sparse.any()
    assert abs(second.rgb[..., 1].mean() - 40) < 4
    np.testing.assert_allclose(second.camera.from_world @ rig.pose(0.1), np.eye(4), atol=1e-9)
