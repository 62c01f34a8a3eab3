import struct
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from ardepth.captures import open_capture, read_views
from ardepth.captures.sources import Sources
from ardepth.io.ros.bag import Bag
from ardepth.priors import Prior
from tests.captures import rig


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model(rgb):
    return Prior(rgb[..., 0] + 1.0, "disparity")


def views(path, **options):
    return [*read_views(depth=path, model=model, **options)]


def check(view, truth, tolerance=2e-3):
    """Each measurement has the depth of the pixel that it lands in."""
    found = view.measurements.listed()
    assert found.depth.size > 2000
    np.testing.assert_allclose(found.depth, truth[found.pixels()], rtol=tolerance)


@pytest.mark.parametrize("form", ["a.bag", "SQLITE3", "MCAP", "MCAP/MCAP.mcap", "no metadata"])
def test_a_moving_lidar_lands_in_a_distorted_photo(form):
    name = form.partition("/")[0]
    rig.record_robot(name, "SQLITE3" if form == "SQLITE3" else "MCAP")
    if form == "no metadata":
        Path(name, "metadata.yaml").unlink()
    found = views(form)
    assert [view.name for view in found] == [f"1700000000.{i}00000000" for i in range(3)]
    for time, view in zip((0, 0.1, 0.2), found, strict=True):
        check(view, rig.depth(time, rig.BENT))  # the 30 ms of travel would be 2 %
        np.testing.assert_array_equal(view.rgb, rig.photo(time, rig.BENT))
        np.testing.assert_allclose(view.camera.from_world @ rig.pose(time), np.eye(4), atol=1e-5)
        assert view.time == pytest.approx(rig.START + time, abs=1e-6)


def test_a_missing_transform_and_separate_clocks():
    rig.record_robot("a.bag", tf=False, skew=-1000)
    with pytest.raises(ValueError, match="a.bag: .*'lidar' to .*'camera' .*no /tf.*--extrinsics"):
        views("a.bag")
    np.savetxt("lidar.txt", rig.LIDAR)
    with pytest.raises(ValueError, match="a.bag: the clocks never overlap.*--clock recorded"):
        views("a.bag", extrinsics="lidar.txt")
    [view] = views("a.bag", extrinsics="lidar.txt", clock="recorded", max_gap=0.1)
    check(view, rig.points(rig.pose(0.03), lens=rig.BENT)[..., 2])
    assert view.camera.from_world is None
    rig.save_trajectory("poses.txt")
    [view] = views("a.bag", extrinsics="lidar.txt", clock="recorded", max_gap=0.1, pose="poses.txt")
    np.testing.assert_allclose(view.camera.from_world @ rig.pose(0.2), np.eye(4), atol=1e-4)


@pytest.mark.parametrize("form", ["16UC1", "32FC1", "big-endian", "16UC1 png", "32FC1 png"])
def test_depth_encodings(form):
    truth, topic = rig.depth(0), "/camera/depth/image_raw"
    truth[:10] = 0
    with rig.Recorder("a.bag") as bag:
        bag.compressed("/camera/rgb/compressed", 0, "c", "jpeg", rig.encoded(rig.photo(0), "JPEG"))
        if form.endswith("png"):  # as compressed_depth_image_transport quantises
            a, b = 100 * 101, 1 - 100 * 101 / 10
            codes = np.uint16(np.rint(np.where(truth > 0, a / truth.clip(1) + b, 0)))
            data = rig.encoded(codes if "F" in form else rig.millimetres(truth), "PNG")
            form = form.replace(" ", "; compressedDepth ")
            bag.compressed(
                f"{topic}/compressedDepth", 0, "c", form, struct.pack("<iff", 0, a, b) + data
            )
        elif form == "32FC1":
            bag.image(topic, 0, "c", np.float32(np.where(truth > 0, truth, np.inf)), form)
        else:
            order = "<" if form == "16UC1" else ">"
            bag.image(topic, 0, "c", rig.millimetres(truth).astype(f"{order}u2"), "16UC1")
    [view] = views("a.bag")
    np.testing.assert_allclose(view.sparse, truth, rtol=5e-4)
    assert view.camera is None and np.abs(view.rgb - 1.0 * rig.photo(0)).mean() < 2


def test_photo_encodings():
    colour = np.full((*rig.SHAPE, 3), (200, 100, 30), np.uint8)
    y, u, v = 121, 81, 179  # BT.601's
    forms = {
        "rgba8": np.dstack([colour, colour[..., 0]]),
        "bayer_rggb8": np.tile(np.uint8([[200, 100], [100, 30]]), (96, 128)),
        "bayer_gbrg8": np.tile(np.uint8([[100, 30], [200, 100]]), (96, 128)),
        "yuv422": np.tile(np.uint8([[u, y], [v, y]]), (192, 128, 1)),
        "yuv422_yuy2": np.tile(np.uint8([[y, u], [y, v]]), (192, 128, 1)),
    }
    with rig.Recorder("a.bag") as bag:
        bag.image("/depth", 0, "c", rig.millimetres(rig.depth(0)), "16UC1")
        bag.image("/grey", 0, "c", colour[..., 1], "mono8")
        for encoding, pixels in forms.items():
            bag.image(f"/{encoding}", 0, "c", pixels, encoding)
    for encoding in forms:
        np.testing.assert_allclose(views("a.bag", rgb_topic=encoding)[0].rgb, colour, atol=5)
    assert (views("a.bag", rgb_topic="/grey")[0].rgb == 100).all()
    with pytest.raises(ValueError, match=r"photos on /bayer_gbrg8 \(bayer_gbrg8\), .*--rgb-topic"):
        views("a.bag")
    with pytest.raises(ValueError, match=r"no images or clouds on --rgb-topic /x, only .*/grey"):
        views("a.bag", rgb_topic="/x")


def test_one_cameras_many_topics_and_a_second_depth_camera():
    raw = rig.points(rig.SENSOR, rig.DEPTH_K, rig.DEPTH_SHAPE)[..., 2]
    with rig.Recorder("run") as bag:
        bag.info(
            "/camera/color/camera_info",
            "colour",
            1.1 * rig.K - np.diag([0, 0, 0.1]),
            lens=rig.BENT,
            rectified=rig.K,
        )
        bag.info("/camera/depth/camera_info", "depth", rig.DEPTH_K, rig.DEPTH_SHAPE)
        bag.tf("colour", "depth", rig.SENSOR)
        for name in ("image_raw", "image_rect_color"):
            bag.image(f"/camera/color/{name}", 0, "colour", rig.photo(0), "rgb8")
        bag.compressed("/camera/color/image_rect_color/compressed", 0, "colour", "png", b"broken")
        bag.image("/camera/infra1/image_rect_raw", 0, "depth", np.uint16(raw), "16UC1")
        bag.image("/camera/depth/image_rect_raw", 0, "depth", rig.millimetres(raw), "16UC1")
        bag.image("/camera/aligned/image_raw", 0, "colour", rig.millimetres(rig.depth(0)), "16UC1")
        bag.cloud("/camera/depth/points", 0, "depth", rig.scan(0))
    summary = open_capture(Sources(depth="run")).summary
    assert "/camera/color/image_rect_color, depth from /camera/aligned/image_raw" in summary
    [view] = views("run", depth_topic="/camera/depth/image_rect_raw")
    check(view, rig.depth(0))
    assert view.camera.lens is None and view.camera.from_world is None


def test_a_bag_is_streamed(monkeypatch):
    rig.record_robot("a.bag", count=8)
    capture, parsed = open_capture(Sources(depth="a.bag", model=model)), []
    parse = Bag._parse
    monkeypatch.setattr(Bag, "_parse", lambda *a: parsed.append(1) or parse(*a))
    next(capture.readers([*capture.frames]))
    assert len(parsed) == 4  # of 16: three photos arrive before the first scan


def test_cut_empty_and_damaged_bags(monkeypatch):
    for name, file in (("a.bag", "a.bag"), ("b", "b/b.mcap")):
        rig.record_robot(name)
        Path(file).write_bytes(Path(file).read_bytes()[:500_000])
        with pytest.raises(ValueError, match=f"{name}: is cut short.*reindex"):
            views(name)
    with rig.Recorder("empty.bag"):
        pass
    with pytest.raises(ValueError, match="empty.bag: has no images or clouds"):
        views("empty.bag")
    rig.record_robot("c.bag", count=6)
    with AnyReader([Path("c.bag")]) as reader:
        *_, last = (raw for each, _, raw in reader.messages() if "points" in each.topic)
    whole = Path("c.bag").read_bytes()
    Path("c.bag").write_bytes(whole.replace(last[:40], 40 * b"\xff"))
    capture = open_capture(Sources(depth="c.bag"))
    assert len(capture.frames) == 5 and "c.bag: is cut short, damaged" in capture.errors[0]


def test_the_realsense_sdks_recording(samples_dir):
    """The SDK's own extrinsics, and so its own alignment, are the reference."""
    path = samples_dir / "bags/realsense.bag"
    [view] = views(path)
    with Bag(path) as bag:
        raw = bag.first("/device_0/sensor_0/Depth_0/image/data").data.view("<u2").reshape(480, 640)
    turn = [
        0.999863,
        0.0103087,
        -0.012927,
        -0.01031,
        0.999947,
        -3.97579e-05,
        0.0129259,
        1.7303e-4,
        0.999916,
    ]
    v, u = np.nonzero(raw)
    seen = np.c_[(u - 331.38788) / 390.43146, (v - 242.18735) / 390.43146, 1 + 0 * u]
    x, y, z = (
        seen * raw[v, u, None] / 1000 @ np.reshape(turn, (3, 3)) + [0.0143113, 6.02e-4, 6.11e-4]
    ).T
    u, v = np.rint([613.2037 * x / z + 319.9388, 613.4193 * y / z + 239.183]).astype(int)
    inside = (u >= 0) & (u < 640) & (v >= 0) & (v < 480)
    assert np.mean(np.isclose(view.sparse[v[inside], u[inside]], z[inside], rtol=1e-5)) > 0.97


def test_a_coloured_cloud_is_its_own_photo_and_camera(samples_dir):
    [view] = views(samples_dir / "bags/organised_cloud.bag")
    np.testing.assert_allclose(
        view.camera.matrix[:2], [[525, 0, 319.5], [0, 525, 239.5]], atol=0.01
    )
    assert view.rgb.shape == (480, 640, 3) and np.count_nonzero(view.sparse) == 233_301
