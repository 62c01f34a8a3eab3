import numpy as np
import pytest
from PIL import Image

from ardepth.io.loading import load_inputs
from ardepth.io.maps import write_map
from ardepth.io.plan import make_plan
from ardepth.io.sources import Sources
from ardepth.io.targets import Targets
from ardepth.priors import Prior


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (80, 60)).save("rgb.png")
    write_map("prior.npy", np.ones((30, 40)))
    write_map("depth.png", np.full((18, 24), 1500, np.uint16))


def load(**given):
    return load_inputs(Sources(**{"depth": "depth.png", "prior": "prior.npy"} | given))


def test_the_photo_sets_the_size_and_coarse_maps_stay_coarse():
    inputs = load(rgb="rgb.png", depth_scale=1000, intrinsics="24,18,20,20,11.5,8.5")
    assert inputs.prior.shape == (60, 80)
    np.testing.assert_array_equal(inputs.sparse, np.full((18, 24), 1.5))
    np.testing.assert_allclose(inputs.intrinsics[:2].T, [[200 / 3, 0], [0, 200 / 3], [39.5, 29.5]])
    assert load().prior.shape == (30, 40)


def test_a_slightly_smaller_map_moves_to_the_output_grid():
    write_map("depth.png", np.full((57, 76), 1500, np.uint16))
    inputs = load(rgb="rgb.png")
    assert inputs.sparse.shape == (60, 80) and inputs.sparse.sum() == 57 * 76 * 1500


def test_any_callable_can_be_the_model():
    sources = Sources(depth="depth.png", rgb="rgb.png")
    inputs = load_inputs(sources, lambda rgb: Prior(rgb[::2, ::2, 0] + 7, "disparity"))
    assert inputs.kind == "disparity" and inputs.prior.shape == (60, 80) and inputs.prior[0, 0] == 7


def test_zeros_of_a_prior_are_holes_unless_kept():
    write_map("prior.npy", np.tile(np.arange(40) >= 20, (30, 1)))
    assert set(np.nan_to_num(load(rgb="rgb.png").prior, nan=-1).ravel()) == {-1, 1}
    assert set(load(rgb="rgb.png", keep_zeros=True).prior.ravel()) == {0, 0.25, 0.75, 1}


def test_confidence_and_saturation_mask_measurements():
    write_map("depth.png", np.tile(np.uint16([1, 2, 3, 65535]), (3, 1)))
    Image.fromarray(np.tile(np.uint8([0, 1, 2, 2]), (3, 1))).save("trust.png")
    assert load(confidence="trust.png").sparse[0].tolist() == [0, 2, 3, 0]
    assert load(confidence="trust.png", min_confidence=2).sparse[0].tolist() == [0, 0, 3, 0]
    with pytest.raises(ValueError, match="depth.png: holds no .* trust.png"):
        load(confidence="trust.png", min_confidence=3)


@pytest.mark.parametrize("role", ["depth", "prior"])
@pytest.mark.parametrize(("shape", "cause"), [((80, 60), "rotated"), ((45, 80), "--stretch")])
def test_views_that_disagree(role, shape, cause):
    write_map("other.npy", np.ones(shape))
    with pytest.raises(ValueError, match=f"other.npy: is .* but rgb.png is 80×60.*{cause}"):
        load(rgb="rgb.png", **{role: "other.npy"})
    assert load(rgb="rgb.png", stretch=True, **{role: "other.npy"}).prior.shape == (60, 80)


def test_intrinsics_for_another_size_are_refused():
    with pytest.raises(ValueError, match="another size"):
        load(rgb="rgb.png", intrinsics="20,20,11.5,8.5")


def test_point_lists():
    np.save("points.npy", [[39.4, 0, 2], [3, 29, 5], [3.2, 28.8, 4], [50, 1, 1], [1, 1, np.nan]])
    inputs = load(depth="points.npy")
    assert (inputs.sparse[0, 39], inputs.sparse[29, 3], inputs.sparse.sum()) == (2, 4, 6)
    assert "1 of 4 points lie outside" in inputs.notes[0]
    for scale, cause in ((100, "outside the 40×30"), (1, "at most 1")):
        np.save("points.npy", np.random.default_rng(0).random((20, 3)) * scale)
        with pytest.raises(ValueError, match=cause):
            load(depth="points.npy")


def test_a_scan_with_either_direction_of_pose():
    pose = np.array([[0, 0, 1, 10], [-1, 0, 0, 20], [0, -1, 0, 0], [0, 0, 0, 1]])
    np.savetxt("pose.txt", pose)
    np.save("inverse.npy", np.linalg.inv(pose))
    np.save("scan.npy", 1000 * np.array(5 * [[14, 19, 0.5, 0]]))  # 4 m ahead, 1 right, 0.5 up
    for given in ({"pose": "pose.txt"}, {"extrinsics": "inverse.npy"}):
        sparse = load(depth="scan.npy", depth_scale=1000, intrinsics="40,40,20,15", **given).sparse
        assert sparse[10, 30] == sparse.sum() == 4
    with pytest.raises(ValueError, match="scan.npy: none of its 5 points"):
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
    three, four, two, kitti = plan.jobs
    assert "3.npy and 3.pfm" in three.problem and "no file that pairs with 4" in four.problem
    assert (two.sources.prior, str(two.targets.output)) == ("p/2_pred.npy", "out/depth2.png")
    assert kitti.sources.prior == "p/s_image_01_image_02.npy"
    assert plan.notes == ("skipped, as without measurements: p/5.npy",)
    assert make_plan(Sources(depth="d", prior="p/*.npy"), Targets("out")).jobs[0].problem is None
