"""A moving rig before a slanted wall, and the files that it would record.

Everything is computed with OpenCV and SciPy, and nothing with ardepth.
"""

import io
import json
from functools import cache
from pathlib import Path

import av
import cv2
import laspy
import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

SHAPE, START = (192, 256), 1_700_000_000
K = np.array([[200.0, 0, 127], [0, 202, 96], [0, 0, 1]])
TYPED = "200,202,127,96"
DEPTH_K, DEPTH_SHAPE = np.array([[70.0, 0, 49], [0, 70, 41], [0, 0, 1]]), (80, 100)
BENT = np.array([-0.25, 0.08, 0.002, -0.003, 0.0])
WALL = np.array([0.08, 0.05, 0.3])  # its points p have WALL·p = 1
STORES = {1: get_typestore(Stores.ROS1_NOETIC), 2: get_typestore(Stores.LATEST)}
STORES[1].register(
    get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
)


def motion(turn, move):
    return np.block([[Rotation.from_rotvec(turn).as_matrix(), np.c_[move]], [np.eye(4)[3:]]])


SENSOR = motion([0.02, -0.05, 0.03], [0.1, -0.05, 0.02])  # from the depth camera to the photo's
LIDAR = motion([1.2, -1.2, 1.2], [0.1, -0.3, -0.2])  # likewise


def pose(time):
    return motion([0, 0.3 * time, 0], [0.5 * time, 0, 2.0 * time])


def row(matrix):
    return [*matrix[:3, 3], *Rotation.from_matrix(matrix[:3, :3]).as_quat()]


@cache
def _rays(matrix, shape, lens):
    matrix, lens = np.reshape(matrix, (3, 3)), np.array(lens)
    pixels = np.indices(shape, float)[::-1].reshape(2, -1).T
    exact = {"criteria": (cv2.TERM_CRITERIA_COUNT, 30, 0)}
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
    rays = undistort(pixels[:, None], matrix, lens, R=None, P=None, **exact)[:, 0]
    return np.c_[rays, np.ones(len(rays))].reshape(*shape, 3)


def points(to_world, matrix=K, shape=SHAPE, lens=None):
    """What each pixel sees, in the camera's frame."""
    rays = _rays(tuple(matrix.flat), shape, tuple(0 * BENT if lens is None else lens))
    return rays * (1 - WALL @ to_world[:3, 3]) / (rays @ to_world[:3, :3].T @ WALL)[..., None]


def depth(time, lens=None):
    return points(pose(time), lens=lens)[..., 2]


def world(time):
    seen = points(pose(time), DEPTH_K, DEPTH_SHAPE).reshape(-1, 3)
    return seen @ pose(time)[:3, :3].T + pose(time)[:3, 3]


def scan(time):
    lidar = pose(time) @ LIDAR
    return np.float32((world(time) - lidar[:3, 3]) @ lidar[:3, :3])


def photo(time, lens=None):
    """Red is nearness, so that a toy network gives a prior; green tells the time."""
    red = np.clip(900 / depth(time, lens) - 160, 1, 255)
    return np.dstack([red, np.full(SHAPE, 20 + 200 * time), np.full(SHAPE, 90)]).astype(np.uint8)


def millimetres(values):
    return np.uint16(np.rint(1000 * values))


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def encoded(pixels, kind):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def save_trajectory(path, start=START, times=None, offset=0):
    times = np.arange(-0.1, 0.6, 0.03) if times is None else times
    rows = np.array([[start + time, *row(pose(time))] for time in times])
    rows[:, 1:4] += offset
    np.savetxt(path, rows, "%.6f", header="timestamp tx ty tz qx qy qz qw")


def save_las(path, xyz, **fields):
    header = laspy.LasHeader(point_format=6)
    header.offsets, header.scales = xyz.min(0), np.full(3, 1e-4)
    file = laspy.LasData(header)
    file.x, file.y, file.z = xyz.T
    for name, values in fields.items():
        file[name] = values
    file.write(path)


def save_video(path, photos, rate=10, **options):
    with av.open(str(path), "w", options=options) as file:
        height, width = photos[0].shape[:2]
        size = {"height": height, "width": width, "bit_rate": 10**7}
        stream = file.add_stream("mpeg4", rate, {"bf": "2", "g": "12"}, **size)
        for pixels in photos:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(stream.encode())


def save_transforms(folder, times):
    frames = []
    for i, time in enumerate(times):
        save(f"{folder}/images/{i}.png", photo(time))
        save(
            f"{folder}/depth/{i}.png",
            millimetres(depth(time) * (np.indices(SHAPE).sum(0) % 7 == 0)),
        )
        right, down, forward, place = pose(time).T
        frames.append(
            {"file_path": f"./images/{i}.png", "depth_file_path": f"depth/{i}.png"}
            | {"transform_matrix": np.c_[right, -down, -forward, place].tolist()}
        )
    fields = {"fl_x": 200, "fl_y": 202, "cx": 127.5, "cy": 96.5, "w": 256, "h": 192}
    Path(folder, "transforms.json").write_text(json.dumps(fields | {"frames": frames}))


class Recorder:
    """Writes a ROS 1 bag, or a ROS 2 folder with an SQLite or an MCAP file, in a `with` block."""

    def __init__(self, path, storage="MCAP"):
        self.version = 1 if str(path).endswith(".bag") else 2
        self.store, self.messages = STORES[self.version], []
        self.path, self.plugin = path, rosbag2.StoragePlugin[storage]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.version == 1:
            writer, pack = rosbag1.Writer(self.path), self.store.serialize_ros1
        else:
            writer = rosbag2.Writer(self.path, version=9, storage_plugin=self.plugin)
            pack = self.store.serialize_cdr
        connections = {}
        with writer:
            for time, topic, message in sorted(self.messages, key=lambda m: m[0]):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=self.store)
                writer.write(
                    connections[topic], START * 10**9 + round(time * 1e9), pack(message, kind)
                )

    def make(self, kind, *values):
        return self.store.types[kind.replace("/", "/msg/")](*values)

    def header(self, time, frame):
        stamp = self.make(
            "builtin_interfaces/Time", *divmod(START * 10**9 + round(time * 1e9), 10**9)
        )
        return self.make("std_msgs/Header", *[0] * (self.version == 1), stamp, frame)

    def add(self, topic, time, frame, kind, *values, delay=0.0, skew=0.0):
        message = self.make(f"sensor_msgs/{kind}", self.header(time + skew, frame), *values)
        self.messages.append((time + delay, topic, message))

    def image(self, topic, time, frame, pixels, encoding, **timing):
        rows = np.pad(
            np.ascontiguousarray(pixels).reshape(len(pixels), -1).view("u1"), [(0, 0), (0, 8)]
        )
        layout = *pixels.shape[:2], encoding, pixels.dtype.byteorder == ">", rows.shape[1]
        self.add(topic, time, frame, "Image", *layout, rows.ravel(), **timing)

    def compressed(self, topic, time, frame, form, data):
        self.add(topic, time, frame, "CompressedImage", form, np.frombuffer(data, "u1"))

    def cloud(self, topic, time, frame, xyz, **timing):
        fields = [
            self.make("sensor_msgs/PointField", n, 4 + 4 * i, 7, 1) for i, n in enumerate("xyz")
        ]
        data = np.pad(xyz, [(0, 0), (1, 1)], constant_values=7).view("u1").ravel()
        layout = 1, len(xyz), fields, False, 20, data.size
        self.add(topic, time, frame, "PointCloud2", *layout, data, True, **timing)

    def info(self, topic, frame, matrix=K, shape=SHAPE, lens=0 * BENT, rectified=None):
        projection = np.c_[matrix if rectified is None else rectified, np.zeros(3)].ravel()
        whole = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        values = "plumb_bob", lens, matrix.ravel(), np.eye(3).ravel(), projection, 0, 0, whole
        self.add(topic, 0, frame, "CameraInfo", *shape, *values)

    def transform(self, matrix):
        move = self.make("geometry_msgs/Vector3", *row(matrix)[:3])
        turn = self.make("geometry_msgs/Quaternion", *row(matrix)[3:])
        return self.make("geometry_msgs/Transform", move, turn)

    def tf(self, parent, child, matrix, time=None):
        step = self.transform(matrix)
        link = self.make(
            "geometry_msgs/TransformStamped", self.header(time or 0, parent), child, step
        )
        topic = "/tf_static" if time is None else "/tf"
        self.messages.append((time or 0, topic, self.make("tf2_msgs/TFMessage", [link])))


def record_robot(path, storage="MCAP", count=3, skew=0.0, tf=True):
    """A distorted camera, and a LiDAR that fires 30 ms later and arrives 250 ms late."""
    with Recorder(path, storage) as bag:
        bag.info("/camera/camera_info", "camera", lens=BENT)
        for time in np.arange(count) / 10:
            bag.image("/camera/image_raw", time, "camera", photo(time, BENT)[..., ::-1], "bgr8")
            bag.cloud(
                "/lidar/points", time + 0.03, "/lidar", scan(time + 0.03), delay=0.25, skew=skew
            )
        if tf:
            bag.tf("camera", "lidar", LIDAR)
            for time in np.arange(-0.05, count / 10, 0.02):
                bag.tf("odom", "camera", pose(time), time)
