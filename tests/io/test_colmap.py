import shutil

import numpy as np
import pycolmap
import pytest

from ardepth.io import splatting
from ardepth.io.clouds import read_cloud, write_cloud
from ardepth.io.colmap import read_colmap


def test_both_forms_of_the_sample_agree(samples_dir):
    binary, text = (read_colmap(samples_dir / "colmap" / form) for form in ("binary", "text"))
    for model in (binary, text):
        assert (len(model.views), model.points, round(model.error, 2)) == (7, 495, 0.53)
        assert sum(len(view.measurements.depth) for view in model.views.values()) == 2068
    for name, view in binary.views.items():
        for field in ("u", "v", "depth", "track", "track_length", "error"):
            a, b = (getattr(image.measurements, field) for image in (view, text.views[name]))
            np.testing.assert_allclose(a, b, rtol=1e-6)


@pytest.mark.parametrize("part", ["cameras", "images", "points3D", "rigs", "frames"])
def test_a_cut_binary_file_is_named(samples_dir, tmp_path, part):
    shutil.copytree(samples_dir / "colmap/binary", tmp_path / "m", copy_function=shutil.copyfile)
    path = tmp_path / "m" / f"{part}.bin"
    whole = path.read_bytes()
    for length in (3, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"{part}.bin: is cut short"):
            read_colmap(tmp_path / "m")


@pytest.mark.parametrize(
    ("lens", "parameters", "limit"),  # half a pixel; the first is 0.02 off if it is a pinhole
    [("SIMPLE_RADIAL", [1280, 512, 384, 0.6], 0.002), ("EQUIRECTANGULAR", [1024, 768], 0.02)],
)
def test_a_rig_gives_a_cloud_through_its_points(tmp_path, lens, parameters, limit):
    options = pycolmap.SyntheticDatasetOptions(
        num_rigs=1, num_cameras_per_rig=2, num_frames_per_rig=2
    )
    options.camera_model_id, options.camera_params = pycolmap.CameraModelId(lens), parameters
    model = pycolmap.synthesize_dataset(options)
    (tmp_path / "sparse/0").mkdir(parents=True)
    model.write(tmp_path / "sparse/0")
    truth = np.array([point.xyz for point in model.points3D.values()])
    views = read_colmap(tmp_path).views
    assert len(views) == 4
    for view in views.values():
        write_cloud(
            tmp_path / "a.ply", view.measurements.resized((1536, 2048)).depth_map(), view.camera
        )
        cloud = read_cloud(tmp_path / "a.ply")
        distances = np.linalg.norm(cloud[:, None] - truth[None], axis=2).min(1)
        assert len(cloud) > 90 and distances.max() < limit


def test_one_near_point_leaves_every_scale_within_what_3dgs_accepts():
    depths = {"a": np.full(500, 4.0), "b": np.full(500, 5.0), "near": np.r_[1e-3], "no": np.r_[:0]}
    scales = splatting.choose_scales(depths)
    assert scales == {"a": 1, "b": 1, "near": 4, "no": 1}  # its neighbours may give it depth
    codes = splatting.encode_inverse_depth(np.float32([0, 1e-4, 2, 4]), scales["a"])
    assert codes.tolist() == [0, 65535, 2**15, 2**14]


def test_an_image_name_cannot_lead_out_of_the_output_folder(samples_dir, tmp_path):
    for path in (samples_dir / "colmap/text").iterdir():
        (tmp_path / path.name).write_text(path.read_text().replace("frame_0005", "../frame_0005"))
    with pytest.raises(ValueError, match="leads out"):
        read_colmap(tmp_path)


def test_a_points_sigma_is_that_of_stereo(tmp_path):
    """Two views a baseline b apart, each off by e pixels: σ/z = √2·e·z/(f·b)."""
    (tmp_path / "cameras.txt").write_text("1 PINHOLE 100 100 200 200 50 50\n")
    (tmp_path / "images.txt").write_text(
        "1 1 0 0 0 0.1 0 0 1 a.png\n55 50 1 52 50 2\n2 1 0 0 0 -0.1 0 0 1 b.png\n45 50 1 48 50 2\n"
    )
    (tmp_path / "points3D.txt").write_text(
        "1 0 0 4 0 0 0 0.5 1 0 2 0\n2 0 0 10 0 0 0 0.5 1 1 2 1\n"
    )
    sigma = read_colmap(tmp_path).views["a.png"].measurements.sigma
    np.testing.assert_allclose(sigma, 2**0.5 * 0.5 * np.array([4, 10]) / (200 * 0.2), rtol=1e-3)
