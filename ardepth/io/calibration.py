"""Reads intrinsics, poses and KITTI's calibration from the files of devices and data sets."""

import dataclasses
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.io.arrays import ARRAY_SUFFIXES, read_array, split_key
from ardepth.io.lenses import LensModel, make_lens
from ardepth.problem.camera import Camera, Shape
from ardepth.runtime.files import Unusable, read_text, reading

FIELD_SUFFIXES = (".json", ".yaml", ".yml")
MATRIX_SUFFIXES = (".txt", ".csv", ".pincam", *FIELD_SUFFIXES, *ARRAY_SUFFIXES)
KITTI_RAW = ("calib_cam_to_cam.txt", "calib_velo_to_cam.txt")
KITTI_CROP = (352, 1216)  # the depth benchmarks keep the bottom rows and the central columns
# KITTI's object and odometry files state no image size. Each day of recording has its own size,
# and its own cx, by which the size is looked up.
_KITTI_SIZES = {
    609.5593: (375, 1242),
    604.0814: (370, 1224),
    600.3891: (374, 1238),
    601.8873: (370, 1226),
    607.1928: (376, 1241),
}
_SPREADSHEET_ERRORS = r"DIV/0!|N/A|VALUE!|REF!|NUM!|NAME\?"  # after a #, these start no comment
_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")  # in OpenCV's order
_REALSENSE_MODELS = {"0": "none", "1": "opencv", "2": "opencv", "4": "opencv", "5": "fisheye"}
_FORMS = "fx fy cx cy; or width height fx fy cx cy; or the 9 numbers of K"
# What ROS, OpenCV's samples, Kalibr and OpenCalib call each field, in lower case and without "_".
_FIELDS = {
    "camera matrix": "cameramatrix|k|camk|mtx|intrinsics",
    "projection_matrix": "projectionmatrix|p",
    "distortion": "dist(ortion)?(coeff(icient)?s?)?|d|camdist",
    "model": "distortionmodel",
    "fisheye": "fisheye(model)?",
    "width": "(image)?width|imgdistw",
    "height": "(image)?height|imgdisth",
    "size": "resolution|imagesize",
}


def read_intrinsics(source: str | Path, lens: LensModel = "auto") -> Camera:
    """Reads a camera from a text, JSON, YAML or NumPy file, or from a typed "fx,fy,cx,cy".

    `lens` names the model of the file's distortion, or says that the image is "rectified".
    """
    path, key = split_key(source)
    if is_typed(source):
        try:
            return make_camera(parse_numbers(str(source)))
        except Unusable as error:
            raise ValueError(f"the intrinsics {source}: {error}") from None
    with reading(path, "a file of intrinsics"):
        if path.suffix.lower() in FIELD_SUFFIXES:
            return _named_camera(_read_fields(path), lens)
        return make_camera(_read_numbers(path, key, "K|intrinsics?"))


def is_typed(source: str | Path) -> bool:
    """Whether `source` is a list of numbers in place of a file's name."""
    return bool(re.fullmatch(r"[-\d.]+([, ]+[-\d.]+)+", str(source)))


def read_pose(path: str | Path) -> np.ndarray:
    """Reads a 4×4 rigid motion from a file of 12 or 16 numbers, given row by row."""
    path, key = split_key(path)
    with reading(path, "a 4×4 matrix"):
        if path.suffix.lower() in FIELD_SUFFIXES:
            numbers = _only_matrix(_read_fields(path))
        else:
            numbers = _read_numbers(path, key, "pose|extrinsics?")
        if numbers.size not in (12, 16):
            raise Unusable(f"holds {numbers.size} numbers, not a 3×4 or 4×4 matrix")
        return rigid(numbers.reshape(1, -1, 4))[0]


def rigid(matrices: np.ndarray) -> np.ndarray:
    """Returns (N, 3, 4) or (N, 4, 4) matrices as 4×4, and raises if one is not a rigid motion."""
    poses = np.tile(np.eye(4), (len(matrices), 1, 1))
    poses[:, : matrices.shape[1]] = np.where(np.isfinite(matrices), matrices, np.nan)
    turns = np.nan_to_num(poses[:, :3, :3])
    square = np.isclose(turns @ turns.mT, np.eye(3), atol=0.01).all((1, 2))
    for good, cause in (
        (
            np.isclose(poses[:, 3], [0, 0, 0, 1], atol=1e-4).all(1),
            "its last row is not 0 0 0 1: is the matrix transposed?",
        ),
        (
            square & (np.linalg.det(turns) > 0) & np.isfinite(poses).all((1, 2)),
            "is not a rotation and a translation",
        ),
    ):
        if not good.all():
            raise Unusable(f"pose {good.argmin() + 1}: " * (len(poses) > 1) + cause)
    poses[:, 3] = 0, 0, 0, 1  # an inverse in float32 leaves rounding errors there
    return poses


def read_kitti_calibration(path: str | Path, camera: int = 2, velodyne: bool = True) -> Camera:
    """Reads a rectified camera and its pose relative to the Velodyne. Camera 2 is left colour.

    `path` is an object or odometry calibration file, or the raw data's folder or either file in it.
    Without `velodyne`, the pose is from camera 0, whose poses the odometry benchmark gives.
    """
    with reading(path, "a KITTI calibration") as path:
        raw = path.is_dir() or path.name in KITTI_RAW
        folder = path if path.is_dir() else path.parent
        fields: dict[str, str] = {}
        for file in [folder / name for name in KITTI_RAW] if raw else [path]:
            with reading(file, "a KITTI calibration"):
                fields |= re.findall(r"(?m)^\s*(\w+)\s*:(.*)", read_text(file))

        def matrix(name: str, rows: int, columns: int) -> np.ndarray:
            numbers = parse_numbers(fields.get(name, ""))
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
        from_scan = from_scan if velodyne else np.eye(4)[:3]
        intrinsics = make_camera(projection[:, :3].ravel()).matrix
        from_scan[:, 3] += np.linalg.solve(intrinsics, projection[:, 3])  # the stereo baseline
        return Camera(intrinsics, shape, np.vstack([from_scan, [0, 0, 0, 1]]))


def crop_kitti(camera: Camera, shape: Shape) -> Camera:
    """Adjusts `camera` to KITTI's standard crop if `shape` is that crop's size."""
    full = camera.shape or _KITTI_SIZES.get(round(camera.matrix[0, 2], 4))
    if shape != KITTI_CROP or not full or full not in _KITTI_SIZES.values():
        return camera
    matrix = camera.matrix.copy()
    matrix[:2, 2] -= (full[1] - shape[1]) // 2, full[0] - shape[0]
    return dataclasses.replace(camera, matrix=matrix, shape=shape)


def _read_numbers(path: Path, key: str | None, usual: str) -> np.ndarray:
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return read_array(path, key, usual).astype(float).ravel()
    return parse_numbers(read_text(path))


def parse_numbers(text: str) -> np.ndarray:
    """All numbers in a text, as a flat array."""
    lines = split_lines(text).items()
    return np.array([value for number, cells in lines for value in as_numbers(cells, number)])


def as_numbers(cells: Iterable[str], line: int) -> list[float]:
    """The cells' values. `line` is their line number, for the error message."""
    try:
        return [float(cell) for cell in cells]
    except ValueError as error:
        raise Unusable(f"must hold only numbers (line {line}: {error})") from None


def split_lines(text: str) -> dict[int, list[str]]:
    """Each line's cells, by line number. Comments and titles above the numbers are skipped."""
    text = re.sub(rf"#(?!{_SPREADSHEET_ERRORS}).*", "", text).replace("−", "-")
    # A title starts with a letter, and does not go on with a row of numbers.
    title = re.match(r'([\s,;"]*(?!.*([ \t,;"]+-?\d[-+\d.e]*){7})[^\W\d].*\n)*', text)
    assert title
    text = text[title.end() :]
    if ";" in text or re.search(r'\d,\d+[ \t]+[-\d]|"-?\d+,\d+"', text):  # commas do not separate
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    lines = enumerate(text.split("\n"), 1 + title[0].count("\n"))
    return {n: cells for n, line in lines if (cells := re.findall(r'[^\s,;"\[\]]+', line))}


def _read_fields(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        return json.loads(read_text(path))
    import yaml

    # OpenCV's first line is not YAML. This loader builds only text, so it ignores every tag.
    documents = yaml.load_all(re.sub(r"%YAML.*", "", read_text(path)), yaml.BaseLoader)
    return next(filter(None, documents), {})


def _leaves(fields: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the names and values in nested fields. A matrix yields its field `data`."""
    if not isinstance(fields, dict):
        yield name, fields
    elif isinstance(fields.get("data"), list):
        yield name, fields["data"]
    else:
        for name, value in fields.items():
            yield from _leaves(value, name)


def _only_matrix(fields: Any) -> np.ndarray:
    lists = [(name, np.array(v, object)) for name, v in _leaves(fields) if isinstance(v, list)]
    found = [(name, values) for name, values in lists if values.size in (12, 16) or not name]
    if len(found) != 1:
        held = " and ".join(name for name, _ in found) or "none"
        raise Unusable(f"must hold one 3×4 or 4×4 matrix, but holds {held}")
    return found[0][1].astype(float).ravel()


def _named_camera(fields: dict, lens: LensModel) -> Camera:
    leaves = [(name.lower().replace("_", ""), value) for name, value in _leaves(fields)]

    def field(what: str, default: Any = ()) -> Any:
        found = [value for name, value in leaves if re.fullmatch(_FIELDS[what], name)]
        if any(value != found[0] for value in found):
            raise Unusable(f"has more than one {what}: keep one camera in the file")
        return found[0] if found else default

    coefficients, model = field("distortion"), ""
    if not field("camera matrix"):
        # ORB-SLAM puts "Camera." or "Camera1." before each name.
        single = {re.sub(r"^camera1?\.", "", name.lower()): fields[name] for name in fields}
        camera = make_camera(_single_intrinsics(single))
        if not coefficients:
            coefficients, model = _single_distortion(single)
    else:
        camera = make_camera(np.array(field("camera matrix"), float).ravel())
        size = field("size") or [field("width", 0), field("height", 0)]
        width, height = (int(float(side)) for side in size)
        camera = Camera(camera.matrix, (height, width) if width and height else None)
    if lens == "rectified":
        if not (projection := np.array(field("projection_matrix"), float)).any():
            return camera
        return Camera(make_camera(projection.reshape(3, 4)[:, :3].ravel()).matrix, camera.shape)
    flagged = {"1": "fisheye", "true": "fisheye", "0": "opencv", "false": "opencv"}
    model = field("model", "") or flagged.get(str(field("fisheye")).lower(), model)
    if not coefficients:
        return camera
    found = make_lens(np.array(coefficients, float), model if lens == "auto" else lens)
    return dataclasses.replace(camera, lens=found)


def _single_distortion(fields: dict) -> tuple[list, str]:
    """The coefficients and the lens model, from RealSense's `coeffs` or from k1, k2 and so on."""
    if "coeffs" in fields:  # the model is the SDK's name or number
        model = str(fields.get("model", "")).removeprefix("distortion.")
        return fields["coeffs"], _REALSENSE_MODELS.get(model, model)
    given = [name for name in _TERMS if name in fields]
    if given == ["k1", "k2", "k3", "k4"]:  # only a fisheye has these four alone
        return [fields[name] for name in given], "fisheye"
    terms = _TERMS if {*given} & {*_TERMS[5:]} else _TERMS[:5]
    return [fields.get(name, 0) for name in terms] if given else [], "opencv"


def _single_intrinsics(fields: dict) -> np.ndarray:
    """The intrinsics from fields fx, fy, cx and cy (or ppx and ppy), or from Open3D's matrix."""
    if "intrinsic_matrix" in fields:
        values = [fields["intrinsic_matrix"][i] for i in (0, 4, 6, 7)]
    else:
        values = [fields.get(name, fields.get(f"pp{name[1]}")) for name in ("cx", "cy")]
        values = [fields.get("fx"), fields.get("fy"), *values]
    if None in values:
        raise Unusable(
            "needs camera_matrix, intrinsic_matrix, or fx, fy, cx and cy (or ppx and ppy)"
        )
    return np.array(
        [fields[name] for name in ("width", "height") if name in fields] + values, float
    )


def make_camera(numbers: np.ndarray) -> Camera:
    """A camera from (fx, fy, cx, cy), from (width, height, fx, fy, cx, cy), or from a flat K."""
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
