"""Intrinsics, poses and KITTI's calibration, from the files that devices and data sets give."""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np

from ardepth.io.arrays import ARRAY_SUFFIXES, read_array, split_key
from ardepth.problem.camera import Camera, Shape
from ardepth.runtime.files import Unusable, read_text, reading

MATRIX_SUFFIXES = (".txt", ".csv", ".json", ".pincam", *ARRAY_SUFFIXES)
KITTI_RAW = ("calib_cam_to_cam.txt", "calib_velo_to_cam.txt")
KITTI_CROP = (352, 1216)  # the depth benchmarks keep the bottom rows and the central columns
# Object and odometry files state no size, but the principal point's column tells the day's.
_KITTI_SIZES = {
    609.5593: (375, 1242),
    604.0814: (370, 1224),
    600.3891: (374, 1238),
    601.8873: (370, 1226),
    607.1928: (376, 1241),
}
_FORMS = "fx fy cx cy; or width height fx fy cx cy; or the 9 numbers of K"


def read_intrinsics(source: str | Path) -> Camera:
    """A camera from a text, JSON or NumPy file, or from numbers typed as "fx,fy,cx,cy"."""
    path, key = split_key(source)
    if is_typed(source):
        try:
            return _camera(_numbers(str(source)))
        except Unusable as error:
            raise ValueError(f"the intrinsics {source}: {error}") from None
    with reading(path, "a file of intrinsics"):
        if path.suffix.lower() == ".json":
            return _camera(_json_intrinsics(json.loads(read_text(path))))
        return _camera(_read_numbers(path, key, "K|intrinsics?"))


def is_typed(source: str | Path) -> bool:
    """Whether `source` is a list of numbers in place of a file's name."""
    return bool(re.fullmatch(r"[-\d.]+([, ]+[-\d.]+)+", str(source)))


def read_pose(path: str | Path) -> np.ndarray:
    """A 4×4 rigid motion from the 12 or 16 numbers of a file, row by row."""
    path, key = split_key(path)
    with reading(path, "a 4×4 matrix"):
        numbers = _read_numbers(path, key, "pose|extrinsics?")
        if numbers.size not in (12, 16):
            raise Unusable(f"holds {numbers.size} numbers, not a 3×4 or 4×4 matrix")
        pose = _padded(numbers.reshape(-1, 4))
        if not np.allclose(pose[3], [0, 0, 0, 1], atol=1e-6):
            raise Unusable("its last row is not 0 0 0 1: is the matrix transposed?")
        rotation = pose[:3, :3]
        rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01)
        if not (rigid and np.linalg.det(rotation) > 0 and np.isfinite(pose).all()):
            raise Unusable("is not a rotation and a translation")
        return pose


def read_kitti_calibration(path: str | Path, camera: int = 2) -> Camera:
    """A rectified camera and its pose from the Velodyne; `camera` 2 is the left colour one.

    `path` is an object or odometry calibration file, or the raw data's folder or either file in it.
    """
    with reading(path, "a KITTI calibration") as path:
        raw = path.is_dir() or path.name in KITTI_RAW
        folder = path if path.is_dir() else path.parent
        fields: dict[str, str] = {}
        for file in [folder / name for name in KITTI_RAW] if raw else [path]:
            with reading(file, "a KITTI calibration"):
                fields |= re.findall(r"(?m)^\s*(\w+)\s*:(.*)", read_text(file))

        def matrix(name: str, rows: int, columns: int) -> np.ndarray:
            numbers = _numbers(fields.get(name, ""))
            if numbers.size != rows * columns:
                raise Unusable(f"has no line {name}: with {rows * columns} numbers")
            return numbers.reshape(rows, columns)

        shape = None
        if raw:
            projection = matrix(f"P_rect_0{camera}", 3, 4)
            from_scan = matrix("R_rect_00", 3, 3) @ np.c_[matrix("R", 3, 3), matrix("T", 3, 1)]
            shape = tuple(int(side) for side in matrix(f"S_rect_0{camera}", 1, 2)[0, ::-1])
        else:
            projection = matrix(f"P{camera}", 3, 4)
            from_scan = (
                matrix("Tr", 3, 4)
                if "Tr" in fields
                else matrix("R0_rect", 3, 3) @ matrix("Tr_velo_to_cam", 3, 4)
            )
        intrinsics = _camera(projection[:, :3].ravel()).matrix
        from_scan[:, 3] += np.linalg.solve(intrinsics, projection[:, 3])  # the stereo baseline
        return Camera(intrinsics, shape, _padded(from_scan))


def crop_kitti(camera: Camera, shape: Shape) -> Camera:
    """The camera of KITTI's standard crop, if `shape` is that; else `camera` itself."""
    full = camera.shape or _KITTI_SIZES.get(round(camera.matrix[0, 2], 4))
    if shape != KITTI_CROP or not full or full not in _KITTI_SIZES.values():
        return camera
    matrix = camera.matrix.copy()
    matrix[:2, 2] -= (full[1] - shape[1]) // 2, full[0] - shape[0]
    return dataclasses.replace(camera, matrix=matrix, shape=shape)


def _padded(matrix: np.ndarray) -> np.ndarray:
    return np.vstack([matrix, np.eye(4)[len(matrix) :]])


def _read_numbers(path: Path, key: str | None, usual: str) -> np.ndarray:
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return read_array(path, key, usual).astype(float).ravel()
    return _numbers(read_text(path))


def _numbers(text: str) -> np.ndarray:
    """Numbers between spaces, commas, semicolons or brackets, after any title; # is a comment."""
    text = re.sub(r"#.*", "", text)
    text = re.sub(r"\A(\s*[^\W\d].*\n)+", "", text)
    if ";" in text or re.search(r"\d,\d+[ \t]+[-\d]", text):  # commas are not what separates
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    try:
        return np.array(re.findall(r'[^\s,;"\[\]]+', text), float)
    except ValueError as error:
        raise Unusable(f"must hold only numbers ({error})") from None


def _json_intrinsics(fields: dict) -> np.ndarray:
    """RealSense's fx, fy, ppx and ppy (or cx and cy), or Open3D's column-major matrix."""
    fields = {name.lower(): value for name, value in fields.items()}
    if "intrinsic_matrix" in fields:
        values = [fields["intrinsic_matrix"][i] for i in (0, 4, 6, 7)]
    else:
        values = [fields.get(name, fields.get(f"pp{name[1]}")) for name in ("cx", "cy")]
        values = [fields.get("fx"), fields.get("fy"), *values]
    if None in values:
        raise Unusable("needs fx, fy, cx and cy (or ppx and ppy), or intrinsic_matrix")
    return np.array(
        [fields[name] for name in ("width", "height") if name in fields] + values, float
    )


def _camera(numbers: np.ndarray) -> Camera:
    shape = None
    if numbers.size == 6 and (numbers[:2] >= 1).all() and not (numbers[:2] % 1).any():
        shape, numbers = (int(numbers[1]), int(numbers[0])), numbers[2:]
    if numbers.size == 4:
        fx, fy, cx, cy = numbers
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    elif numbers.size == 9:
        matrix = numbers.reshape(3, 3)
        matrix = matrix.T if matrix[2, :2].any() else matrix  # MATLAB and ARKit store it transposed
    elif numbers.size == 16:  # ScanNet pads it
        matrix = numbers.reshape(4, 4)[:3, :3]
    else:
        raise Unusable(f"holds {numbers.size} numbers, which are not {_FORMS}")
    pinhole = not np.tril(matrix, -1).any() and matrix[2, 2] == 1
    if not (pinhole and np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        raise Unusable(f"is not a pinhole camera with positive focal lengths: give {_FORMS}")
    return Camera(matrix, shape)
