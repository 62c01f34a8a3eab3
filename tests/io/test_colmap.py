import shutil

import numpy as np
import pycolmap
import pytest

from ardepth.io.clouds import read_cloud, write_cloud
from ardepth.io.colmap import read_colmap
from ardepth.io.measurements import place_view


def test_both_forms_of_the_sample_agree(samples_dir):
    binary, text = (read_colmap(samples_dir / "colmap" / form) for form in ("binary", "text"))
    for model in (binary, text):
        assert (len(model.views), model.points, round(model.error, 2)) == (7, 495, 0.53)
        assert sum(len(view.points) for view in model.views.values()) == 2068
    for name, view in binary.views.items():
        np.testing.assert_allclose(view.points, text.views[name].points, rtol=1e-9)


@pytest.mark.parametrize("part", ["cameras", "images", "points3D", "rigs", "frames"])
def test_a_cut_binary_file_is_named(samples_dir, tmp_path, part):
    shutil.copytree(samples_dir / "colmap/binary", tmp_path / "m", copy_function=shutil.copyfile)
    path = tmp_path / "m" / f"{part}.bin"
    whole = path.read_bytes()
    for length in (3, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"{part}.bin: is cut short"):
            read_colmap(tmp_path / "m")


def test_a_distorted_rig_gives_a_cloud_through_its_points(tmp_path):
    options = pycolmap.SyntheticDatasetOptions(
        num_rigs=1, num_cameras_per_rig=2, num_frames_per_rig=2
    )
    options.camera_params = [1280, 512, 384, 0.6]
    model = pycolmap.synthesize_dataset(options)
    (tmp_path / "sparse/0").mkdir(parents=True)
    model.write(tmp_path / "sparse/0")
    truth = np.array([point.xyz for point in model.points3D.values()])
    views = read_colmap(tmp_path).views
    assert len(views) == 4
    for view in views.values():
        write_cloud(tmp_path / "a.ply", place_view(view, (1536, 2048)).depth, view.camera)
        cloud = read_cloud(tmp_path / "a.ply")
        distances = np.linalg.norm(cloud[:, None] - truth[None], axis=2).min(1)
        assert len(cloud) > 90 and distances.max() < 0.002  # half a pixel; 0.02 if it is a pinhole


def test_an_image_name_cannot_lead_out_of_the_output_folder(samples_dir, tmp_path):
    for path in (samples_dir / "colmap/text").iterdir():
        (tmp_path / path.name).write_text(path.read_text().replace("frame_0005", "../frame_0005"))
    with pytest.raises(ValueError, match="leads out"):
        read_colmap(tmp_path)
