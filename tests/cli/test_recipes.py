"""Each command of docs/recipes.md as it stands, on generated recordings, with a toy network."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pycolmap
import pytest
from PIL import Image
from pypcd4 import PointCloud

import ardepth
from ardepth import cli
from ardepth.captures import read_views
from ardepth.io.clouds import read_cloud
from ardepth.io.maps import read_map
from ardepth.priors import Prior
from tests.captures import rig

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"(?m)^ardepth .*", PAGE.replace("\\\n", ""))
SOME = np.random.default_rng(0).random(rig.SHAPE) < 0.01
TIMES = (0, 0.1)


def model(rgb):
    return Prior(rgb[..., 0] + 1.0, "disparity")


def save_yaml(path, matrix, shape, lens=(0, 0, 0, 0, 0)):
    Path(path).write_text(
        f"image_width: {shape[1]}\nimage_height: {shape[0]}\ndistortion_model: plumb_bob\n"
        f"camera_matrix:\n  data: {matrix.ravel().tolist()}\n"
        f"distortion_coefficients:\n  data: {np.ravel(lens).tolist()}\n"
    )


def save_realsense(raw):
    """As the SDK lays a recording out."""
    with rig.Recorder("realsense.bag") as bag:
        depth, colour = "/device_0/sensor_0/Depth_0", "/device_0/sensor_1/Color_0"
        bag.messages.append((0, "/file_version", bag.make("std_msgs/UInt32", 3)))
        unit = bag.make("std_msgs/Float32", 0.00025)
        bag.messages.append((0, "/device_0/sensor_0/option/Depth_Units/value", unit))
        for stream, matrix in ((depth, np.eye(4)), (colour, rig.SENSOR)):
            bag.messages.append((0, f"{stream}/tf/0", bag.transform(matrix)))
        bag.info(f"{depth}/info/camera_info", "", rig.DEPTH_K, rig.DEPTH_SHAPE)
        bag.info(f"{colour}/info/camera_info", "")
        bag.image(f"{depth}/image/data", 0, "0", rig.millimetres(4 * raw), "mono16")
        bag.image(f"{colour}/image/data", 0, "0", rig.photo(0), "rgb8")


def save_colmap(folder):
    Path(folder).mkdir(parents=True)
    v, u = np.nonzero(SOME)
    seen = " ".join(
        f"{x + 0.5} {y + 0.5} {i + 1}" for i, (x, y) in enumerate(zip(u, v, strict=True))
    )
    xyz = rig.points(np.eye(4))[SOME]
    Path(folder, "cameras.txt").write_text("1 PINHOLE 256 192 200 202 127.5 96.5\n")
    Path(folder, "images.txt").write_text(f"1 1 0 0 0 0 0 0 1 0.png\n{seen}\n")
    lines = (f"{i + 1} {x} {y} {z} 0 0 0 0.1 1 {i}\n" for i, (x, y, z) in enumerate(xyz))
    Path(folder, "points3D.txt").write_text("".join(lines))
    pycolmap.Reconstruction(folder).write_binary(folder)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for i, time in enumerate(TIMES):
            sparse = rig.millimetres(rig.depth(time) * SOME)
            for name in (f"color/{i}", f"image_2/{i}", f"tum/rgb/{rig.START + time:.6f}"):
                rig.save(f"{name}.png", rig.photo(time))
            rig.save(f"depth/{i}.png", sparse)
            rig.save(f"tum/depth/{rig.START + time + 0.01:.6f}.png", 5 * sparse)
            for name in ("velodyne", "calib"):
                Path(name).mkdir(exist_ok=True)
            np.pad(rig.scan(time), [(0, 0), (0, 1)]).tofile(f"velodyne/{i}.bin")
            lines = {"P2": np.c_[rig.K, np.zeros(3)], "Tr": rig.LIDAR[:3]}
            text = "".join(f"{k}: {' '.join(map(str, v.flat))}\n" for k, v in lines.items())
            Path(f"calib/{i}.txt").write_text(text)
        raw = rig.points(rig.SENSOR, rig.DEPTH_K, rig.DEPTH_SHAPE)[..., 2]
        pictures = {"photo.png": rig.photo(0), "photo.jpg": rig.photo(0)}
        pictures |= {"raw.png": rig.photo(0, rig.BENT), "tof.png": rig.millimetres(raw)}
        pictures["depth.png"] = rig.millimetres(np.where(SOME, rig.depth(0), 9))
        for name, pixels in (pictures | {"confidence.png": np.uint8(1 + SOME)}).items():
            rig.save(name, pixels)
        Path("frame.pincam").write_text("256 192 200 202 127 96")
        np.savetxt("K.txt", rig.K)
        np.savetxt("tof_to_camera.txt", rig.SENSOR)
        np.savetxt("lidar_to_camera.txt", rig.LIDAR)
        np.savetxt("poses.txt", [rig.pose(time).ravel() for time in TIMES])
        save_yaml("tum/camera.yaml", rig.K, rig.SHAPE)
        save_yaml("tof.yaml", rig.DEPTH_K, rig.DEPTH_SHAPE)
        save_yaml("camera.yaml", rig.K, rig.SHAPE, rig.BENT)
        PointCloud.from_xyz_points(rig.scan(0)).save("scan.pcd")
        rig.save_las("site.laz", rig.world(0))
        rig.save_trajectory("tum/groundtruth.txt")
        rig.save_video("clip.mp4", [rig.photo(time) for time in TIMES])
        rig.save_transforms("scene", TIMES)
        rig.record_robot("drive.bag", count=1)
        rig.record_robot("drive", count=2)
        save_realsense(raw)
        save_colmap("scene/sparse/0")
        shutil.copytree("scene/sparse", "scene/colmap/sparse")
    return folder


@pytest.fixture(autouse=True)
def here(recordings, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(recordings, tmp_path / "copy"))
    monkeypatch.setattr("ardepth.captures.capture.load_model", lambda name: model)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda c: re.search(r"--depth (\S+)", c)[1])
def test_recipe(command, monkeypatch):
    monkeypatch.setattr(sys, "argv", words := shlex.split(command))
    with pytest.raises(SystemExit) as end:
        cli.main()
    assert not end.value.code
    output = Path(words[words.index("-o") + 1])
    maps = [output] if output.is_file() else sorted(output.rglob("*.[np][pn][yg]"))
    assert maps
    for time, path in zip(TIMES, maps, strict=False):
        depth = read_map(path) / (
            5000 if "tum" in command else 1000 if path.suffix == ".png" else 1
        )
        depth *= (
            1000 / 256 if "--output-scale" in command else 1e-3 if "nerfstudio" in command else 1
        )
        if "3dgs" in command:
            scale = json.loads((output / "depth_params.json").read_text())["0"]["scale"]
            depth = 2**16 / (scale * read_map(path))
        truth = rig.depth(time, rig.BENT if re.search("drive|raw.png", command) else None)
        assert np.abs(depth / truth - 1).mean() < 0.004
    if "--preview" in command:
        path = Path(words[words.index("--preview") + 1])
        with Image.open(next(path.glob("*.png"), path)) as preview:
            assert preview.n_frames == len(maps) if path.suffix == ".gif" else preview.width > 1000
    if "--cloud" in command:
        clouds = sorted(Path("clouds").glob("*.ply")) or [words[words.index("--cloud") + 1]]
        for path in clouds if "--pose" in command else clouds[:1]:  # the first pose is the world's
            assert np.abs(read_cloud(path) @ rig.WALL - 1).mean() < 0.004


def test_a_bag_becomes_a_nerfstudio_scene_also_when_it_resumes():
    for skipped in ([False, False], [True, False]):
        outcomes = ardepth.complete_files(depth="drive", output="out", format="nerfstudio")
        assert [outcome.skipped for outcome in outcomes] == skipped
        for time, view in zip(TIMES, read_views(depth="out"), strict=True):
            assert np.abs(view.sparse / rig.depth(time, rig.BENT) - 1).mean() < 0.004
            np.testing.assert_array_equal(view.rgb, rig.photo(time, rig.BENT))
            np.testing.assert_allclose(view.camera.lens.coefficients, rig.BENT)
            np.testing.assert_allclose(view.camera.matrix, rig.K)
            np.testing.assert_allclose(
                view.camera.from_world @ rig.pose(time), np.eye(4), atol=1e-5
            )
        max(Path("out/images").iterdir()).unlink()
    with pytest.raises(ValueError, match="would overwrite the input"):
        ardepth.complete_files(depth="scene/transforms.json", output="scene/.", format="nerfstudio")
