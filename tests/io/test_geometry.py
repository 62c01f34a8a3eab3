import dataclasses
import json

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from ardepth.io.calibration import read_intrinsics, read_kitti_calibration, read_pose
from ardepth.io.cameras import project_points
from ardepth.io.clouds import read_cloud, write_cloud
from ardepth.io.resample import resize_prior
from ardepth.io.scans import hidden_points, read_scan
from ardepth.problem.camera import Camera
from ardepth.problem.measurements import Measurements, reduce_measurements

K = np.array([[50.5, 0, 31.5], [0, 52, 23.25], [0, 0, 1]])
SHAPE = (48, 64)


def test_projection_equals_a_loop():
    points = np.random.default_rng(0).normal([0, 0, 1], 1, (40_000, 3))
    expected = np.zeros(SHAPE, np.float32)
    for point in sorted(points, key=lambda point: -point[2]):
        u, v = np.round((K @ point)[:2] / point[2]).astype(int)
        if point[2] > 0 and 0 <= u < 64 and 0 <= v < 48:
            expected[v, u] = point[2]
    junk = [[np.nan, 0, 1], [0, 0, 0], [np.inf, 0, 1], [0, 0, np.inf]]
    np.testing.assert_array_equal(project_points(np.vstack([points, junk]), K, SHAPE), expected)


def test_resizing_a_camera_keeps_its_corners():
    large = Camera(K, SHAPE).resized((360, 480)).matrix
    corners = np.array([[-0.5, -0.5, 1], [63.5, 47.5, 1]]).T
    np.testing.assert_allclose(
        (large @ np.linalg.solve(K, corners))[:2].T, [[-0.5, -0.5], [479.5, 359.5]]
    )


@pytest.mark.parametrize("offset", [1, 5e6])
def test_a_cloud_lies_on_its_plane_in_the_world_with_its_colours(tmp_path, offset):
    v, u = np.indices(SHAPE)
    rays = np.stack([u, v, np.ones(SHAPE)], -1) @ np.linalg.inv(K).T
    depth = 2 / (rays @ [0.2, 0.3, 1])
    depth[10:20, 10:20] = 0
    rgb = np.stack([u, v, u + v], -1).astype(np.uint8)
    turn = Rotation.from_rotvec([0.3, -0.2, 1])
    pose = np.block([[turn.as_matrix(), np.full((3, 1), offset)], [np.eye(4)[3:]]])
    count = write_cloud(tmp_path / "a.ply", depth, Camera(K, from_world=np.linalg.inv(pose)), rgb)
    red, green, *_ = trimesh.load(tmp_path / "a.ply").colors.T
    at = green, red
    assert count == np.count_nonzero(depth)
    expected = turn.apply(rays[at] * depth[at][:, None]) + offset
    np.testing.assert_allclose(read_cloud(tmp_path / "a.ply"), expected, rtol=0, atol=1e-5)


def test_bad_clouds(tmp_path):
    path = tmp_path / "a.ply"
    path.write_bytes(trimesh.PointCloud(np.ones((9, 3))).export(file_type="ply", encoding="ascii"))
    assert read_scan(path).shape == (9, 3)
    text = path.read_text()
    for damaged, cause in [
        (text[:-40], "cut short"),
        (text.replace("vertex 9", "vertex 9000000000"), "limit"),
        (text.replace("vertex 9", "vertex 0"), "no points"),
        (text.replace("float z", "float w"), "x, y and z"),
    ]:
        path.write_text(damaged)
        with pytest.raises(ValueError, match=f"a.ply: .*{cause}"):
            read_scan(path)


@pytest.mark.parametrize("order", ["little", "big"])
def test_a_mesh_of_mixed_polygons_from_windows(tmp_path, order):
    points, mark = np.random.default_rng(0).random((5, 3)), "<" if order == "little" else ">"
    lines = ["ply", f"format binary_{order}_endian 1.0", "comment é", "element vertex 5"]
    lines += [f"property double {axis}" for axis in "xyz"] + ["property ushort intensity"]
    lines += ["element face 2", "property list uchar uchar vertex_indices", "end_header", ""]
    vertices = b"".join(point.astype(f"{mark}f8").tobytes() + b"ab" for point in points)
    faces = bytes([3, 0, 1, 2, 4, 1, 2, 3, 4])
    (tmp_path / "a.ply").write_bytes("\r\n".join(lines).encode("cp1252") + vertices + faces)
    np.testing.assert_array_equal(read_cloud(tmp_path / "a.ply"), points)


@pytest.mark.parametrize("count", [600, 34_680])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_bin_file_is_read_at_its_own_width_or_refused(samples_dir, tmp_path, count, shuffled):
    [nuscenes] = (samples_dir / "nuscenes").iterdir()
    kitti = samples_dir / "kitti_scan/velodyne/000001.bin"
    path, rng = tmp_path / "a.bin", np.random.default_rng(0)
    for source, width in ((nuscenes, 5), (kitti, 4)):
        whole = np.fromfile(source, "<f4").reshape(-1, width)
        np.testing.assert_array_equal(read_scan(source), whole[:, :3])
        rows = (rng.permutation(whole) if shuffled else whole)[:count]
        more = np.c_[rows[:, :4], np.float32(rng.random((count, 4)) * [64, 0.1, 255, 0])]
        for columns in (4, 5):
            more[:, :columns].tofile(path)
            np.testing.assert_array_equal(read_scan(path), rows[:, :3])
        others = [more[:, :columns] for columns in (3, 6, 7, 8)]
        for other in (*others, np.float64(more[:, :4]), np.float64(more[:, :3]), rows.ravel()[:-1]):
            other.tofile(path)
            with pytest.raises(ValueError, match="a.bin: .* neither KITTI's"):
                read_scan(path)


def test_each_sigma_stays_with_its_measurement():
    rng = np.random.default_rng(0)
    u, v, depth = np.float32(rng.uniform([-2, -2, 1], [9, 7, 5], (200, 3)).T)
    found = [Measurements((6, 8), u, v, depth)]
    for size in ((3, 4), (18, 24), (5, 8)):
        grid = np.float32(rng.uniform(1, 5, size) * (rng.random(size) < 0.5))
        found.append(Measurements.of_grid(grid, (6, 8)))
    for plain in found:
        noisy = dataclasses.replace(plain, sigma=0.1 / (1 + plain.depth))
        depth = noisy.depth_map()
        np.testing.assert_allclose(noisy.sigma_map(), 0.1 / (1 + depth) * (depth > 0), rtol=1e-6)
    cells = Measurements.of_grid(np.float32([[0, 2], [3, 0]]), (6, 8)).listed()
    assert (cells.u.tolist(), cells.v.tolist(), cells.footprint) == ([5.5, 1.5], [1, 4], (3, 4))


def test_only_points_behind_a_surface_are_hidden():
    rng = np.random.default_rng(0)
    floor = np.tile(300 / np.arange(10, 250.0)[:, None], (1, 320))
    sparse = np.where(rng.random(floor.shape) < 0.1, floor, 0)
    assert not hidden_points(sparse).any()
    board = np.zeros(floor.shape, bool)
    board[40:140, 100:220] = True
    front = board & (rng.random(floor.shape) < 0.15)
    hidden = hidden_points(np.where(front, 1, sparse))
    behind = board & ~front & (sparse > 0)
    assert hidden[behind].mean() > 0.9 and not hidden[front].any()
    assert hidden[~board].sum() < 0.01 * np.count_nonzero(sparse[~board])


def test_holes_in_a_prior_do_not_bleed():
    prior = np.full((6, 8), 5, np.float32)
    prior[2:4, 4:] = np.nan
    np.testing.assert_allclose(resize_prior(prior, (18, 24)), np.kron(prior, np.ones((3, 3))), 1e-6)
    np.testing.assert_allclose(resize_prior(prior, (3, 4)), prior[::2, ::2], 1e-6)


def test_a_resized_prior_is_not_shifted():
    ramp = np.tile(np.arange(8, dtype=np.float32), (6, 1))
    expected = (np.arange(60) + 0.5) / 7.5 - 0.5
    np.testing.assert_allclose(resize_prior(ramp, (45, 60))[9, 4:-4], expected[4:-4], atol=1e-5)


def test_reducing_measurements_invents_no_depth_and_loses_no_lone_point():
    dense = np.random.default_rng(0).uniform(1, 9, (9, 12)).astype(np.float32)
    np.testing.assert_array_equal(reduce_measurements(dense, (3, 4)), dense[1::3, 1::3])
    for row, column in np.ndindex(9, 12):
        lone, expected = np.zeros((9, 12)), np.zeros((4, 5))
        lone[row, column] = expected[int((row + 0.5) * 4 / 9), int((column + 0.5) * 5 / 12)] = 2
        np.testing.assert_array_equal(reduce_measurements(lone, (4, 5)), expected)


FIELDS = {"width": 64, "height": 48}


@pytest.mark.parametrize(
    ("name", "text", "shape"),
    [
        ("k.txt", "# K\n50.5 0 31.5\n0 52 23.25\n0 0 1\n", None),
        ("k.txt", "[[50.5, 0, 0], [0, 52, 0], [31.5, 23.25, 1]]", None),
        ("k.csv", "fx;fy;cx;cy\r\n50,5;52;31,5;23,25\r\n", None),
        ("k.pincam", "64 48 50.5 52 31.5 23.25", SHAPE),
        ("k.json", json.dumps(FIELDS | {"fx": 50.5, "fy": 52, "ppx": 31.5, "ppy": 23.25}), SHAPE),
        ("k.json", json.dumps(FIELDS | {"intrinsic_matrix": K.T.ravel().tolist()}), SHAPE),
    ],
)
def test_intrinsics(tmp_path, name, text, shape):
    (tmp_path / name).write_text(text)
    camera = read_intrinsics(tmp_path / name)
    assert (camera.matrix == K).all() and camera.shape == shape


@pytest.mark.parametrize("typed", ["50,52,31", "-50,52,31,23", "1,2,3,4,5,6,7,8,9"])
def test_bad_intrinsics(typed):
    with pytest.raises(ValueError, match="fx fy cx cy"):
        read_intrinsics(typed)


def test_bad_poses(tmp_path):
    pose = np.eye(4)
    pose[:3, 3] = 1
    for matrix, cause in (
        (pose.T, "transposed"),
        (pose * [2, 2, 2, 1], "rotation"),
        (K, "9 numbers"),
    ):
        np.savetxt(tmp_path / "pose.txt", matrix)
        with pytest.raises(ValueError, match=f"pose.txt: .*{cause}"):
            read_pose(tmp_path / "pose.txt")


@pytest.mark.parametrize("camera", [2, 3])
def test_kitti_calibrations_give_the_devkits_projection(samples_dir, tmp_path, camera):
    path = samples_dir / "kitti_scan/calib/000001.txt"
    rows = {
        line.split()[0]: np.array(line.split()[1:], float)
        for line in path.read_text().strip().splitlines()
    }
    to_camera = rows["R0_rect:"].reshape(3, 3) @ rows["Tr_velo_to_cam:"].reshape(3, 4)
    expected = rows[f"P{camera}:"].reshape(3, 4) @ np.vstack([to_camera, [0, 0, 0, 1]])
    odometry = {f"P{camera}": rows[f"P{camera}:"], "Tr": to_camera.ravel()}
    (tmp_path / "calib.txt").write_text(
        "".join(f"{k}: {' '.join(map(str, v))}\n" for k, v in odometry.items())
    )
    raw = samples_dir / "kitti_raw_calib"  # of the same day
    for source in (path, tmp_path / "calib.txt", raw, raw / "calib_velo_to_cam.txt"):
        found = read_kitti_calibration(source, camera)
        np.testing.assert_allclose(found.matrix @ found.from_world[:3], expected, atol=1e-6)
