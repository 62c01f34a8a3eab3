import numpy as np
import pytest
from PIL import Image

import ardepth
from ardepth.captures import open_capture, read_views
from ardepth.captures.sources import Sources
from ardepth.io.maps import write_map
from ardepth.jobs.plan import make_plan
from ardepth.jobs.targets import Targets
from ardepth.priors import Prior


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (80, 60)).save("rgb.png")
    write_map("prior.npy", np.ones((30, 40)))
    write_map("depth.png", np.full((18, 24), 1500, np.uint16))


def load(**given):
    [view] = read_views(**{"depth": "depth.png", "prior": "prior.npy"} | given)
    return view


def test_the_photo_sets_the_size_and_coarse_maps_stay_coarse():
    inputs = load(rgb="rgb.png", depth_scale=1000, intrinsics=(24, 18, 20, 20, 11.5, 8.5))
    assert inputs.prior.values.shape == (60, 80)
    np.testing.assert_array_equal(inputs.sparse, np.full((18, 24), 1.5))
    np.testing.assert_allclose(
        inputs.camera.matrix[:2].T, [[200 / 3, 0], [0, 200 / 3], [39.5, 29.5]]
    )
    assert load().prior.values.shape == (30, 40)


def test_a_slightly_smaller_map_moves_to_the_output_grid():
    write_map("depth.png", np.full((57, 76), 1500, np.uint16))
    inputs = load(rgb="rgb.png")
    assert inputs.sparse.shape == (60, 80) and inputs.sparse.sum() == 57 * 76 * 1500


def test_any_callable_can_be_the_model():
    view = load(
        prior=None, rgb="rgb.png", model=lambda rgb: Prior(rgb[::2, ::2, 0] + 7, "disparity")
    )
    assert view.prior.kind == "disparity" and (view.prior.values == np.full((60, 80), 7)).all()


@pytest.mark.parametrize("exif", ["ignore", "apply"])
def test_the_model_sees_a_portrait_photo_upright(exif):
    stored, tag = np.random.default_rng(0).integers(1, 256, (60, 80, 3), np.uint8), Image.Exif()
    tag[274], upright = 6, np.rot90(stored, -1)
    Image.fromarray(stored).save("rgb.png", exif=tag)

    def model(rgb):
        np.testing.assert_array_equal(rgb, upright)
        return Prior(rgb[..., 0], "depth")

    view = load(prior=None, rgb="rgb.png", model=model, exif=exif, stretch=True)
    np.testing.assert_array_equal(view.rgb, stored if exif == "ignore" else upright)
    np.testing.assert_array_equal(view.prior.values, view.rgb[..., 0])


def test_a_resized_prior_keeps_its_zeros_and_blends_them_only_if_told():
    write_map("prior.npy", np.tile(np.arange(40) >= 20, (30, 1)))
    assert set(load(rgb="rgb.png").prior.values.ravel()) == {0, 1}
    assert set(load(rgb="rgb.png", keep_zeros=True).prior.values.ravel()) == {0, 0.25, 0.75, 1}
    assert load(keep_zeros=True).arguments()["keep_zeros"] is True


def test_confidence_and_saturation_mask_measurements():
    write_map("depth.png", np.tile(np.uint16([1, 2, 3, 65535]), (3, 1)))
    Image.fromarray(np.tile(np.uint8([0, 1, 2, 2]), (3, 1))).save("trust.png")
    assert load(confidence="trust.png").sparse[0].tolist() == [0, 2, 3, 0]
    assert load(confidence="trust.png", min_confidence=2).sparse[0].tolist() == [0, 0, 3, 0]
    with pytest.raises(ValueError, match="depth.png: holds no .* trust.png"):
        masked = {"depth": "depth.png", "confidence": "trust.png", "min_confidence": 3}
        ardepth.complete_files(prior="prior.npy", output="out.png", **masked)


@pytest.mark.parametrize("role", ["depth", "prior"])
@pytest.mark.parametrize(("shape", "cause"), [((80, 60), "rotated"), ((45, 80), "--stretch")])
def test_views_that_disagree(role, shape, cause):
    write_map("other.npy", np.ones(shape))
    with pytest.raises(ValueError, match=f"other.npy: is .* but rgb.png is 80×60.*{cause}"):
        load(rgb="rgb.png", **{role: "other.npy"})
    assert load(rgb="rgb.png", stretch=True, **{role: "other.npy"}).prior.values.shape == (60, 80)


def test_intrinsics_for_another_size_are_refused():
    with pytest.raises(ValueError, match="another size"):
        load(rgb="rgb.png", intrinsics="20,20,11.5,8.5")


@pytest.mark.parametrize("option", ["intrinsics", "depth_intrinsics", "extrinsics"])
def test_a_bad_camera_file_stops_a_folder_at_once(option):
    write_map("d/a.npy", np.ones((30, 40)))
    write_map("p/a.npy", np.ones((30, 40)))
    np.savetxt("bad.txt", [1, 2, 3])
    with pytest.raises(ValueError, match="bad.txt: holds 3 numbers"):
        open_capture(
            Sources(depth="d", prior="p", **{"intrinsics": "40,40,20,15", option: "bad.txt"})
        )


def test_point_lists():
    np.save("points.npy", [[39.4, 0, 2], [3, 29, 5], [3.2, 28.8, 4], [50, 1, 1], [1, 1, np.nan]])
    inputs = load(depth="points.npy", depth_layout="points")
    assert inputs.measurements.u.tolist() == [39.4, 3, 3.2]
    assert (inputs.sparse[0, 39], inputs.sparse[29, 3], inputs.sparse.sum()) == (2, 4, 6)
    assert "1 of 4 points lie outside" in inputs.notes[0]
    for scale, cause in ((100, "outside the 40×30"), (1, "at most 0.9")):
        np.save("points.npy", np.random.default_rng(0).random((20, 3)) * scale)
        with pytest.raises(ValueError, match=cause):
            load(depth="points.npy")


def test_a_scan_with_either_direction_of_pose():
    pose = np.array([[0, 0, 1, 10], [-1, 0, 0, 20], [0, -1, 0, 0], [0, 0, 0, 1]])
    np.savetxt("pose.txt", pose)
    np.save("inverse.npy", np.linalg.inv(pose))
    np.save("scan.npy", 1000 * np.array(9 * [[14, 19, 0.5, 0]]))  # 4 m ahead, 1 right, 0.5 up
    for given in ({"pose": "pose.txt"}, {"extrinsics": "inverse.npy"}):
        sparse = load(depth="scan.npy", depth_scale=1000, intrinsics="40,40,20,15", **given).sparse
        assert sparse[10, 30] == sparse.sum() == 4
    with pytest.raises(ValueError, match="scan.npy: none of its 9 points"):
        load(depth="scan.npy", intrinsics="40,40,20,15", extrinsics="pose.txt")


def test_names_pair_across_role_words_and_doubt_is_an_error(tmp_path):
    names = {
        "d": [
            "s_velodyne_raw_01_image_02.png",
            "depth2.PNG",
            "3.png",
            "4.png",
            "notes.txt",
            "._3.png",
        ],
        "p": ["s_image_01_image_02.npy", "2_pred.npy", "3.npy", "3.pfm", "5.npy"],
    }
    for folder, files in names.items():
        (tmp_path / folder).mkdir()
        for name in files:
            (tmp_path / folder / name).touch()
    plan = make_plan(Sources(depth="d", prior="p"), Targets("out"))
    three, four, *_ = plan.capture.readers([*plan.capture.frames])
    for read, cause in ((three, "3.npy and 3.pfm"), (four, "no file that pairs with 4")):
        with pytest.raises(ValueError, match=cause):
            read()
    *_, two, kitti = plan.capture.frames.values()
    assert (two.prior, str(plan.paths["depth2"]["output"])) == ("p/2_pred.npy", "out/depth2.png")
    assert kitti.prior == "p/s_image_01_image_02.npy"
    assert plan.capture.notes == ["skipped, as without measurements: p/5.npy"]
    for pattern in ("d/[0-3].png", "d/?.png"):
        assert open_capture(Sources(depth=pattern, prior="p/*.npy")).frames["3"].prior == "p/3.npy"


POSED = {"intrinsics": "40,40,20,15", "pose": "pose.txt"}
PIXELS = np.array([[2, 3, 1.5], [30, 5, 2.5], [20, 25, 3.5], [9, 9, 1.25], [35, 20, 2]])


def save_table(header, rows):
    np.savetxt("pose.txt", np.c_[np.eye(3), [-8, -5, 0]] * [1, 1, 1, -1])
    np.savetxt("t.csv", rows, "%.9g", ",", header=header, comments="")


@pytest.mark.parametrize("header", ["x,y,z", "//X,Y,Z", "x (m),y (m),z (m)", ""])
def test_a_table_with_a_pose_is_a_scan(header):
    u, v, z = np.tile(PIXELS, (2, 1)).T
    save_table(header, np.c_[(u - 20) * z / 40 + 8, (v - 15) * z / 40 + 5, z])
    view = load(depth="t.csv", **POSED)
    np.testing.assert_allclose(view.measurements.u, u, atol=1e-5)
    np.testing.assert_array_equal(view.sparse[np.int32(v), np.int32(u)], z)
    if header:
        with pytest.raises(ValueError, match="t.csv: .* scan"):
            load(depth="t.csv")


def test_pixels_stay_pixels_with_a_pose_or_are_asked_about():
    for header, options in (("u,v,z", POSED), ("x,y,depth", POSED), ("x,y,z", {}), ("", {})):
        save_table(header, PIXELS)
        assert load(depth="t.csv", **options).sparse[25, 20] == 3.5
    for header in ("x,y,z", ""):
        save_table(header, PIXELS)
        with pytest.raises(ValueError, match="t.csv: .*--depth-layout .*points .* or scan"):
            load(depth="t.csv", **POSED)
        assert load(depth="t.csv", depth_layout="points", **POSED).sparse[25, 20] == 3.5


@pytest.mark.parametrize("name", ["t.csv", "t.npy"])
@pytest.mark.parametrize("rows", [3, 4])
def test_three_columns_of_zones_are_not_taken_for_points(name, rows):
    zones = np.float32(np.linspace(2, 4.4, 3 * rows).reshape(rows, 3))
    save_table("", zones)
    np.save("t.npy", zones)
    with pytest.raises(ValueError, match=f"{name}: .*--depth-layout map .* or points"):
        load(depth=name)
    np.testing.assert_array_equal(load(depth=name, depth_layout="map").sparse, zones)


def test_a_few_points_are_not_taken_for_zones():
    points = np.tile(PIXELS, (2, 1))
    for other in (points.T, np.c_[points, np.ones(10)]):
        np.save("t.npy", other)
        with pytest.raises(ValueError, match="--depth-layout"):
            load(depth="t.npy")


@pytest.mark.parametrize("calibration", ["kitti_scan/calib/000001.txt", "kitti_raw_calib"])
def test_kittis_standard_crop(samples_dir, calibration):
    scan = samples_dir / "kitti_scan/velodyne/000001.bin"

    def sparse(shape):
        write_map("prior.npy", np.ones(shape))
        return load(depth=scan, calibration=samples_dir / calibration).sparse

    np.testing.assert_array_equal(sparse((352, 1216)), sparse((375, 1242))[23:, 13:-13])
    if "raw" in calibration:
        with pytest.raises(ValueError, match="is a crop, give the whole one") as caught:
            sparse((256, 1216))
        assert "--stretch" not in str(caught.value)


@pytest.mark.parametrize(("power", "kind"), [(1, "depth"), (-1, "disparity")])
def test_all_frames_share_one_kind_and_are_predicted_once(power, kind):
    rng, calls = np.random.default_rng(0), []
    depth = np.tile(np.linspace(1, 3, 80), (60, 1))
    for i in range(20):  # the first has two points that say the opposite, and the second none
        sparse = (depth if i else 4 - depth) * (rng.random(depth.shape) < 0.01 * (i != 1))
        sparse[:, 4:] *= i > 0
        write_map(f"d/{i:02}.npy", sparse)
        write_map(f"c/{i:02}.png", np.ones((60, 80), np.uint16))
    views = read_views(
        depth="d", rgb="c", model=lambda _: calls.append(1) or Prior(depth**power, "auto")
    )
    assert [view.prior.kind for view in views] == 20 * [kind] and len(calls) == 20


def test_noise_grows_where_confidence_falls():
    write_map("depth.png", np.full((3, 4), 1500, np.uint16))
    Image.fromarray(np.tile(np.uint8([0, 1, 4, 4]), (3, 1))).save("trust.png")
    view = load(confidence="trust.png")
    assert "anchor_noise" not in view.arguments() and load().arguments(0.01)["anchor_noise"] == 0.01
    np.testing.assert_allclose(view.arguments(0.01)["anchor_noise"][0], [0, 0.02, 0.01, 0.01])


def test_a_metric_prior_must_share_the_measurements_unit():
    with pytest.raises(ValueError, match="depth.png: .*metric prior needs their --depth-scale"):
        load(prior_kind="metric")
    write_map("prior.png", np.full((30, 40), 1400, np.uint16))
    assert load(prior="prior.png", prior_kind="metric").prior.kind == "metric"
    with pytest.raises(ValueError, match="prior.png: a metric prior must be floats"):
        load(prior="prior.png", prior_kind="metric", depth_scale=1000)
