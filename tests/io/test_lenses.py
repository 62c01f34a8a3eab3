"""Distortion against OpenCV, and calibrations as ROS, OpenCV and Kalibr write them."""

import json

import cv2
import numpy as np
import pytest

from ardepth.io.calibration import read_intrinsics, read_pose
from ardepth.io.clouds import read_cloud, write_cloud
from ardepth.io.lenses import make_lens
from ardepth.io.trajectories import read_trajectory
from ardepth.problem.camera import Camera

K = np.array([[50.0, 0, 39], [0, 52, 30], [0, 0, 1]])
LENSES = {
    "plumb_bob": [-0.2, 0.06, 0.002, -0.003, 0.001],
    "rational_polynomial": [0.5, -0.1, 0.001, 0.002, 0.05, 0.6, 0.02, 0.01],
    "opencv": [0.1, 0, 0, 0, 0, 0, 0, 0, 0.004, -0.001, 0.003, 0.002],
    "equidistant": [-0.03, 0.02, -0.01, 0.002],
}


@pytest.mark.parametrize("model", LENSES)
def test_both_directions_agree_with_opencv(model, tmp_path):
    camera = Camera(K, lens=make_lens(LENSES[model], model))
    write_cloud(tmp_path / "a.ply", np.full((60, 80), 2.0), camera)
    points = read_cloud(tmp_path / "a.ply")
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    still = np.zeros(3), np.zeros(3)
    expected = project(points[None].astype(float), *still, K, np.array(LENSES[model]))[0].squeeze()
    np.testing.assert_allclose(expected, np.indices((60, 80))[::-1].reshape(2, -1).T, atol=1e-3)
    np.testing.assert_allclose(np.transpose(camera.project(points)[:2]), expected, atol=1e-3)


def test_what_is_beside_the_camera_does_not_fold_into_its_image(tmp_path):
    camera = Camera(K, lens=make_lens([-0.3, 0, 0, 0, 0]))  # r − 0.3 r³ turns back at r = 1.054
    u, _, _ = camera.project(np.array([[1.05, 0, 1], [1.06, 0, 1], [1.8, 0, 1]]))
    assert np.isfinite(u).tolist() == [True, False, False]
    v, u = np.indices((60, 80))
    reached = np.hypot((u - 39) / 50, (v - 30) / 52) <= 2 / 3 / np.sqrt(0.9)
    assert write_cloud(tmp_path / "a.ply", np.ones((60, 80)), camera) == reached.sum()
    assert np.isfinite(read_cloud(tmp_path / "a.ply")).all()


def test_calibration_files(tmp_path):
    path, lens = tmp_path / "a.yaml", np.array(LENSES["plumb_bob"])
    for name in ("a.yaml", "a.json"):
        file = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
        fields = {"image_width": 80, "image_height": 60, "cameraMatrix": K, "distCoeffs": lens}
        for field, value in (fields | {"T": np.eye(4)}).items():
            file.write(field, value)
        file.release()
        camera = read_intrinsics(tmp_path / name)
        assert (camera.matrix == K).all() and camera.shape == (60, 80)
        assert camera.lens == make_lens(lens) and (read_pose(tmp_path / name) == np.eye(4)).all()
    ros = f"camera_matrix: {{rows: 3, data: {K.ravel().tolist()}}}\n"
    ros += f"distortion_coefficients:\n  data: {LENSES['equidistant']}\n"
    path.write_text(ros + "projection_matrix:\n  data: [45, 0, 38, 0, 0, 46, 31, 0, 0, 0, 1, 0]\n")
    with pytest.raises(ValueError, match="a.yaml: 4 distortion coefficients .*--lens"):
        read_intrinsics(path)
    rectified = read_intrinsics(path, "rectified")
    assert rectified.lens is None and rectified.matrix[0].tolist() == [45, 0, 38]
    assert read_intrinsics(path, "fisheye").lens.fisheye
    kalibr = "  intrinsics: [50, 52, 39, 30]\n  resolution: [80, 60]\n"
    kalibr += f"  distortion_model: equidistant\n  distortion_coeffs: {LENSES['equidistant']}\n"
    path.write_text("cam0:\n" + kalibr)
    camera = read_intrinsics(path)
    assert (camera.matrix == K).all() and camera.shape == (60, 80) and camera.lens.fisheye
    for text, cause in [
        (f"cam0:\n{kalibr}cam1:\n{kalibr.replace('39', '41')}", "more than one camera matrix"),
        ("cam0:\n" + kalibr.replace("equidistant", "fov"), "fov, is not"),
        (ros[:30], "cut short"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=f"a.yaml: .*{cause}"):
            read_intrinsics(path)


def test_calibrations_with_one_field_for_each_number(tmp_path):
    path, terms = tmp_path / "a.yaml", LENSES["plumb_bob"]
    pinhole = {"width": 80, "height": 60, "fx": 50, "fy": 52, "cx": 39, "cy": 30}
    for prefix, names, model in [
        ("Camera.", "k1 k2 p1 p2 k3", "plumb_bob"),
        ("", "k1 k2 p1 p2 k3 k4 k5 k6", "rational_polynomial"),
        ("Camera1.", "k1 k2 k3 k4", "equidistant"),
    ]:
        fields = pinhole | dict(zip(names.split(), LENSES[model], strict=True))
        path.write_text("%YAML:1.0\n" + "".join(f"{prefix}{k}: {v}\n" for k, v in fields.items()))
        camera = read_intrinsics(path)
        assert (camera.matrix == K).all() and camera.shape == (60, 80)
        assert camera.lens == make_lens(LENSES[model], model)
        assert read_intrinsics(path, "rectified").lens is None
    path = tmp_path / "realsense.json"
    for model in ("distortion.inverse_brown_conrady", "Brown Conrady", 2):
        path.write_text(json.dumps(pinhole | {"model": model, "coeffs": terms}))
        assert read_intrinsics(path).lens == make_lens(terms)
    path.write_text(json.dumps(pinhole | {"model": "distortion.none", "coeffs": 5 * [0]}))
    assert read_intrinsics(path).lens is None


def test_trajectories_as_people_save_them(tmp_path):
    path, clean = tmp_path / "a.txt", "1.5 1 2 3.5 0 0 0.6 0.8\n2.5 3 2 3.5 0 0 0 1\n"
    for text in (
        clean,
        "\ufefftime,x,y,z,qx,qy,qz,qw\r\n" + clean.replace(" ", ",").replace("\n", "\r\n\r\n"),
        "#t [s],frame,q_w,q_x,q_y,q_z,p_x [m],p_y [m],p_z [m]\n"
        "1.5,0,0.8,0,0,0.6,1,2,3.5\n2.5,1,1,0,0,0,3,2,3.5",
        "image,time,x,y,z,qx,qy,qz,qw,state\n"
        "a.png,1.5,1,2,3.5,−0,0,0.6,0.8,ok\nb.png,2.5,3,2,3.5,0,0,0,1,ok",
        "# a comment\n" + clean.replace(" ", ";").replace(".", ","),
        "\n".join(clean.splitlines()[::-1]).replace(" ", "\t"),
    ):
        path.write_text(text, encoding="utf-8")
        halfway = read_trajectory(path).at(2)  # the turn is half of 2·atan(0.6/0.8)
        np.testing.assert_allclose(halfway[:2], [[0.8, -0.6, 0, 2], [0.6, 0.8, 0, 2]], atol=1e-12)
    for text, cause in [
        (clean + "3.5 1 2", "line 3 has 3 numbers, not 8"),
        (clean + "3.5 1 2 3 0 0 0 0", "pose 3 is not"),
        ("n/a" + clean[3:], "line 1"),
        ("#DIV/0!" + clean[3:], "line 1"),
        ("time,x,y,z,qx,qy,qz,qw\n", "holds no poses"),
        ("nan" + clean[3:], "pose 1 has no time"),
        (3 * "1 2 3 4 5 6 7\n", "7 a line"),
    ]:
        path.write_text(text)
        with pytest.raises(ValueError, match=f"a.txt: .*{cause}"):
            read_trajectory(path)
