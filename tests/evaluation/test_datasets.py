"""Each loader on a small tree in its data set's documented layout."""

import json

import numpy as np
import pytest
import trimesh
from PIL import Image, PngImagePlugin
from scipy.io import savemat
from scipy.spatial.transform import Rotation

import ardepth
from ardepth.cli.evaluate import evaluate
from ardepth.evaluation.aggregates import MACRO, summarise
from ardepth.evaluation.cases import Case
from ardepth.evaluation.datasets import DATASETS, Options, find_entries
from ardepth.evaluation.intervals import estimate
from ardepth.evaluation.rows import read_rows


def put(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        Image.fromarray(content).save(path, **options)


def photo(height, width):
    return np.full((height, width, 3), 90, np.uint8)


def frames(root, options=None):
    return {entry.name: entry.load() for entry in find_entries(root, options=options)}


def lens(frame):
    return frame.intrinsics[[0, 1, 0, 1], [0, 1, 2, 2]]


@pytest.mark.parametrize("name", DATASETS)
def test_a_missing_data_set_gives_its_address_and_layout(tmp_path, name):
    for names in ([name], []):
        with pytest.raises(ValueError) as error:
            find_entries(tmp_path, names)
        assert DATASETS[name].ADDRESS in str(error.value)
        assert DATASETS[name].LAYOUT in str(error.value)


def test_diode(tmp_path):
    depth, mask = np.full((768, 1024, 1), 3, np.float32), np.ones((768, 1024), np.float32)
    depth[100, 100], mask[200, 200] = 30, 0
    for part in ("val/indoors", "val/outdoor", "train/indoors"):
        stem = tmp_path / "diode" / part / "scene_00019/scan_00183/00019_00183_indoors_000_010"
        put(stem.with_suffix(".png"), photo(768, 1024))
        put(stem.with_name(f"{stem.name}_depth.npy"), depth)
        put(stem.with_name(f"{stem.name}_depth_mask.npy"), mask)
    ((name, frame),) = frames(tmp_path).items()
    assert name == "DIODE-in/00019_00183_indoors_000_010"
    assert frame.depth.max() == 3 and np.count_nonzero(frame.depth == 0) == 18
    assert lens(frame) == pytest.approx([886.81, 927.06, 512, 384])
    raw = frames(tmp_path, Options("fitted", False))[name]
    assert raw.depth[100, 100] == 30 and np.count_nonzero(raw.depth == 0) == 1
    assert lens(raw)[0] == 1322


def test_eth3d(tmp_path):
    scene = tmp_path / "eth3d/kicker"
    depth = np.full((32, 48), np.inf, "<f4")
    depth[1, 2], depth[6, 7], depth[9, 47] = 2, 4, 7
    for name in ("DSC_0001.JPG", "DSC_0002.JPG"):
        put(scene / "images/dslr_images" / name, photo(32, 48))
        put(scene / "ground_truth_depth/dslr_images" / name, "")
        depth.tofile(scene / "ground_truth_depth/dslr_images" / name)
    model = scene / "dslr_calibration_jpg"
    cameras = [
        f"{i} THIN_PRISM_FISHEYE 48 32 {f} {f} 24 16{' 0.01' * 8}\n" for i, f in [(0, 40), (3, 80)]
    ]
    put(model / "cameras.txt", "# Camera list\n" + "".join(cameras))
    images = [
        f"{i} 1 0 0 0 0 0 0 {c} dslr_images/DSC_000{i}.JPG\n24 16 1\n" for i, c in [(1, 3), (2, 0)]
    ]
    put(model / "images.txt", "".join(images))
    put(model / "points3D.txt", "1 0 0 5 9 9 9 0.5 1 0 2 0\n")
    found = frames(tmp_path)
    frame = found["ETH3D/kicker_DSC_0001"]
    expected = np.zeros((4, 6))
    expected[0, 0], expected[1, 5] = 3, 7
    np.testing.assert_array_equal(frame.depth, expected)
    assert frame.rgb.shape == (4, 6, 3)
    assert lens(frame) == pytest.approx([10, 10, 2.5, 1.5])
    assert lens(found["ETH3D/kicker_DSC_0002"])[0] == 5


@pytest.mark.parametrize("packaging", ["mat", "raw", "both"])
def test_ibims(tmp_path, packaging):
    depth = np.tile([2.0, 3, 4, 12, 0, 5], (4, 1))
    masks = {name: np.ones((4, 6), np.uint8) for name in ("mask_invalid", "mask_transp")}
    masks["mask_invalid"][:, 0] = masks["mask_transp"][:, 1] = 0
    if packaging != "raw":
        folder = tmp_path / "ibims1_core_mat/ibims1_core_mat"
        folder.mkdir(parents=True)
        calib = np.array([[550, 0, 0], [0, 560, 0], [3.5, 2.5, 1]])
        data = {"rgb": photo(4, 6), "depth": depth, "calib": calib, **masks}
        savemat(folder / "lab_01.mat", {"data": data})
    if packaging != "mat":
        codes = np.round(depth * 65535 / 50).astype(np.uint16)
        for part, values in {"rgb": photo(4, 6), "depth": codes, **masks}.items():
            put(tmp_path / "ibims1_core_raw" / part / "lab_01.png", values)
        put(tmp_path / "ibims1_core_raw/calib/lab_01.txt", "550,560,3.5,2.5\n")
    frame = frames(tmp_path)["iBims/lab_01"]
    np.testing.assert_allclose(frame.depth[0], [0, 0, 4, 0, 0, 5], atol=5e-4)
    assert lens(frame) == pytest.approx([550, 560, 2.5, 1.5])


@pytest.mark.parametrize(
    "sky, ray",
    [("Up", (0.3, 0.1)), ("Left", (-0.1, 0.3)), ("Right", (0.1, -0.3)), ("Down", (-0.3, -0.1))],
)
def test_arkit_frames_are_upright_and_keep_their_rays(tmp_path, sky, ray):
    put(tmp_path / "upsampling/metadata.csv", f"video_id,sky_direction,fold\n41,{sky},Validation\n")
    depth, rgb = np.full((192, 256), 1500, np.uint16), photo(192, 256)
    depth[0], depth[90 + 21, 120 + 60], rgb[90 + 21, 120 + 60] = 10_001, 700, 255
    for time in (8, 9, 10, 11, 12, 13, 14):
        for part, values in [("highres_depth", depth), ("wide", rgb)]:
            put(tmp_path / f"upsampling/Validation/41/{part}/41_{time}.500.png", values)
        camera = f"256 192 200 {210 if time == 10 else 999} 120 90"
        put(tmp_path / f"raw/Validation/41/lowres_wide_intrinsics/41_{time}.499.pincam", camera)
    entries = find_entries(tmp_path)
    assert [entry.name for entry in entries] == [f"ARKit/41_{t}.500" for t in (8, 10, 12, 14)]
    frame = entries[1].load()
    assert sorted(frame.depth.shape) == [384, 512]
    assert np.unique(frame.depth) == pytest.approx([0, 0.7, 1.5])
    marked = np.isclose(frame.depth, 0.7)
    row, column = np.argwhere(marked).mean(0)
    assert np.linalg.solve(frame.intrinsics, [column, row, 1])[:2] == pytest.approx(ray)
    assert frame.rgb[marked].min() > 150


def test_arkit_says_when_it_assumes_a_camera(tmp_path):
    put(tmp_path / "upsampling/metadata.csv", "\ufeffvideo_id;sky_direction\r\n41;Up\r\n")
    put(tmp_path / "upsampling/Validation/41/highres_depth/41_1.0.png", np.ones((3, 4), np.uint16))
    assert "assumed camera" in find_entries(tmp_path)[0].note


def test_tanks_and_temples(tmp_path):
    def motion(angles, shift, scale=1.0):
        rotation = scale * Rotation.from_rotvec(angles).as_matrix()
        return np.block([[rotation, np.c_[shift]], [np.eye(4)[3]]])

    def text(matrix):
        return "".join(" ".join(map(str, row)) + "\n" for row in matrix)

    # A dense wall at 3.3 m, behind a plate at 3 m that has a point in every fourth pixel.
    rows, columns = np.indices((100, 160))
    plate = (rows % 2 == 0) & (columns % 2 == 0) & (abs(rows - 50) < 20) & (abs(columns - 80) < 20)
    rays = np.stack([(columns - 79.5) / 120, (rows - 49.5) / 120, np.ones_like(rows)], -1)
    in_camera = np.vstack([3.3 * rays.reshape(-1, 3), 3 * rays[plate], -rays[0]])
    pose, alignment = motion([0.1, 0.7, 0], [1, 2, 3]), motion([1, 0, 0.3], [5, 0, -2], 2.5)
    scan = np.c_[in_camera / 2.5, np.ones(len(in_camera))] @ (alignment @ pose).T
    scene = tmp_path / "tanks/Ignatius"
    for name in ("000001", "000002"):
        put(scene / f"images/{name}.jpg", photo(200, 320))
    trimesh.PointCloud(scan[:, :3]).export(scene / "Ignatius.ply")
    put(scene / "Ignatius_trans.txt", text(alignment))
    put(scene / "Ignatius_COLMAP_SfM.log", f"0 -1 0\n{text(np.eye(4))}1 1 0\n{text(pose)}")
    with pytest.raises(ValueError, match="intrinsics.txt: is missing"):
        find_entries(tmp_path)
    put(scene / "intrinsics.txt", "240 240 160 100")
    ((name, frame),) = frames(tmp_path).items()
    assert name == "Ignatius/000002"
    assert lens(frame) == pytest.approx([120, 120, 79.5, 49.5])
    np.testing.assert_allclose(frame.depth[35:65, 65:95], 3 * plate[35:65, 65:95], atol=1e-4)
    np.testing.assert_allclose(frame.depth[:30], 3.3, atol=1e-4)
    (scene / "images/000001.jpg").unlink()
    with pytest.raises(ValueError, match="2 poses, for 1"):
        find_entries(tmp_path)


def test_moge(tmp_path):
    folder, fields = tmp_path / "ETH3D/office/DSC_1", PngImagePlugin.PngInfo()
    for name, value in {"near": "0.5", "far": "8", "unit": "2"}.items():
        fields.add_text(name, value)
    codes = np.tile(np.uint16([0, 1, 32767, 65534, 65535, 1]), (4, 1))
    put(folder / "depth.png", codes, pnginfo=fields)
    put(folder / "image.jpg", photo(4, 6))
    put(folder / "meta.json", json.dumps({"intrinsics": [[1, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]}))
    put(tmp_path / "ETH3D/.index.txt", "office/DSC_1\n")
    frame = frames(tmp_path)["MoGe-ETH3D/office_DSC_1"]
    np.testing.assert_allclose(frame.depth[0], [0, 1, 4, 16, 0, 1], rtol=1e-4)
    assert lens(frame) == pytest.approx([6, 8, 2.5, 1.5])
    put(folder / "depth.png", codes)
    with pytest.raises(ValueError, match="near and far"):
        frames(tmp_path)


@pytest.mark.parametrize(
    "arrays, cause",
    [
        ({"z": np.ones((3, 4))}, "needs an .* `depth`"),
        ({"depth": np.ones((3, 4), np.uint16)}, "floating-point metres"),
        ({"depth": np.ones((3, 4)), "depth_prior_m": np.ones((4, 3))}, "depth_prior_m.* shape"),
        ({"depth": np.ones((3, 4)), "K": np.ones(4)}, "K.* shape"),
    ],
)
def test_a_bad_archive_names_its_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "frame.npz", **arrays)
    with pytest.raises(ValueError, match=f"frame.npz: .*{cause}"):
        frames(tmp_path)


def test_two_frames_of_one_name_are_refused(tmp_path):
    for copy in "ab":
        put(tmp_path / copy / "kitchen/1.npz", "")
    with pytest.raises(ValueError, match="both the frame kitchen/1"):
        find_entries(tmp_path)


def sensor_maps():
    """Truth in steps of 1/256 m, and measurements that disagree with it."""
    rng = np.random.default_rng(0)
    truth = rng.integers(20, 2000, (30, 40)) * (rng.random((30, 40)) < 0.7)
    sparse = (truth + 9) * (rng.random((30, 40)) < 0.1)
    return truth.astype(np.uint16), sparse.astype(np.uint16)


def write_kitti(root, truth, sparse):
    folder, name = (
        root / "val_selection_cropped",
        "2011_09_26_drive_0002_sync_{}_0000000005_image_02",
    )
    for kind, values in [
        ("groundtruth_depth", truth),
        ("velodyne_raw", sparse),
        ("image", photo(30, 40)),
    ]:
        put(folder / kind / f"{name.format(kind)}.png", values)
    put(folder / "intrinsics" / f"{name.format('image')}.txt", "50 0 20 0 60 15 0 0 1 \n")
    return "KITTI-DC", "2011_09_26_drive_0002", truth > 0


def write_void(root, truth, sparse):
    folder = root / "void_release/void_150"
    for kind, values in [
        ("ground_truth", truth),
        ("sparse_depth", sparse),
        ("image", photo(30, 40)),
    ]:
        for sequence in ("desk", "training"):
            put(folder / f"data/{sequence}/{kind}/1552.5257.png", values)
    put(folder / "data/desk/K.txt", "50 0 20\n0 60 15\n0 0 1\n")
    put(folder / "test_image.txt", "\ufeffvoid_150/data/desk/image/1552.5257.png\r\n\r\n")
    return "VOID-150", "desk", (truth > 0.2 * 256) & (truth < 5 * 256)


def write_marigold(root, truth, sparse):
    for kind, values in [
        ("gt/{}.npy", truth / 256),
        ("sparse/{}.npy", sparse / 256),
        ("rgb/{}.png", photo(30, 40)),
    ]:
        put(root / "scannet" / kind.format("scene0707_00_12"), values)
    put(root / "scannet/intrinsics/scene0707_00_12.txt", "50 0 20 0\n0 60 15 0\n0 0 1 0\n0 0 0 1\n")
    return "scannet", "scene0707", truth > 0


def write_archive(root, truth, sparse):
    (root / "own").mkdir()
    camera = [[50, 0, 20], [0, 60, 15], [0, 0, 1]]
    np.savez(root / "own/1.npz", depth=truth / 256, sparse=sparse / 256, K=camera, scene="hall")
    return "own", "hall", truth > 0


@pytest.mark.parametrize("write", [write_kitti, write_void, write_marigold, write_archive])
def test_a_sensors_measurements_go_in_and_all_of_the_truth_is_scored(tmp_path, write):
    truth, sparse = sensor_maps()
    subset, scene, scored = write(tmp_path, truth, sparse)

    def method(inputs):
        np.testing.assert_array_equal(inputs.sparse, sparse / 256)
        assert lens(inputs) == pytest.approx([50, 60, 20, 15])
        return np.where(inputs.sparse > 0, inputs.sparse, 3)

    (row,) = ardepth.evaluate(method, tmp_path, models="simulated").itertuples()
    assert (row.error, row.subset, row.scene, row.pattern) == ("", subset, scene, "sensor")
    ours, true = np.where(sparse > 0, sparse / 256, 3)[scored], truth[scored] / 256
    assert row.rmse == pytest.approx(np.linalg.norm(ours - true) / np.sqrt(true.size))
    assert row.imae == pytest.approx(np.abs(1 / (ours / 1000) - 1 / (true / 1000)).mean())


def test_the_command_prints_a_benchmarks_means_in_millimetres(tmp_path, capsys):
    write_kitti(tmp_path / "data", *sensor_maps())
    evaluate(tmp_path / "out", tmp_path / "data", models=["simulated"], methods=["glog"])
    row = read_rows(tmp_path / "out/benchmarks.csv").query("metric == 'rmse'").iloc[0]
    assert f" {1000 * row['mean']:.1f} " in capsys.readouterr().out


def test_nyu(tmp_path):
    h5py = pytest.importorskip("h5py")
    (folder := tmp_path / "nyudepthv2/val/official").mkdir(parents=True)
    rows, columns = np.indices((480, 640))
    with h5py.File(folder / "00001.h5", "w") as file:
        file["depth"], file["rgb"] = (
            1 + rows / 100 + columns / 1000,
            photo(480, 640).transpose(2, 0, 1),
        )
    (entry,) = find_entries(tmp_path)
    frame = entry.load()
    assert frame.depth.shape == frame.rgb.shape[:2] == (228, 304)
    assert frame.depth[0, 0] == pytest.approx(1 + 12.5 / 100 + 16.5 / 1000)
    case = Case(frame, "none", *entry.patterns)
    assert np.count_nonzero(case.sparse) == 500 and case.observation.scored.all()


def test_real_sequences_are_scored_frame_by_frame(frames_dir):
    entries = find_entries(frames_dir.parent / "sequences", ["sequences"])
    firsts = list({entry.subset: entry for entry in reversed(entries)}.values())
    rows = ardepth.evaluate("glog", firsts).set_index("subset")
    assert len(entries) == 114 and len(rows) == 6 and (rows["absrel"] < 0.5).all()
    depths = {entry.subset: (d := entry.load().depth)[d > 0].mean() for entry in firsts}
    assert 1 < depths["hololens"] < 4 and 8 < depths["street"] < 30


def test_moge_sets_without_a_unit_are_in_no_mean_of_metres(tmp_path):
    fields = PngImagePlugin.PngInfo()
    for name, value in {"near": "1", "far": "10000"}.items():
        fields.add_text(name, value)
    codes = np.tile(np.linspace(1, 65534, 40).astype(np.uint16), (30, 1))
    for name in ("KITTI", "Sintel"):
        put(tmp_path / name / "a/depth.png", codes, pnginfo=fields)
        put(tmp_path / name / "a/image.jpg", photo(30, 40))
        put(
            tmp_path / name / "a/meta.json", '{"intrinsics": [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]}'
        )
        put(tmp_path / name / ".index.txt", "a")
    assert 780 < frames(tmp_path)["MoGe-Sintel/a"].depth.max() <= 1000
    rows = ardepth.evaluate("glog", tmp_path, models="simulated")
    mae, absrel = (summarise(rows, metric)["p50"]["glog"] for metric in ("mae", "absrel"))
    assert np.isnan(mae["MoGe-Sintel"]) and absrel["MoGe-Sintel"] > 0
    assert mae[MACRO] == mae["MoGe-KITTI"] == estimate(rows, "mae")["value"]["glog", MACRO]
