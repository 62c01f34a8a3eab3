"""Reads a ROS bag as a capture: photos and measurements paired by time, cameras and poses."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.captures.cameras import read_camera
from ardepth.captures.capture import Reader, fail
from ardepth.captures.folder import FolderCapture
from ardepth.captures.measurements import Stored, stored_cloud
from ardepth.captures.timing import never_meet, pair_times
from ardepth.captures.topics import Topic, choose_topics, find_info, list_topics
from ardepth.io.ros import messages
from ardepth.io.ros.bag import Bag, Key, find_bag
from ardepth.io.ros.transforms import TransformTree
from ardepth.io.trajectories import from_quaternions
from ardepth.problem.camera import Camera, Shape
from ardepth.problem.view import View
from ardepth.runtime.files import FileError, Unusable, reading

MILLIMETRES = 1000  # ROS's unit of 16-bit depth
SAME_CAMERA = 0.5  # pixels by which the intrinsics of aligned depth may differ from the photo's


class BagCapture(FolderCapture):
    """The frames of a ROS bag. Opening it reads the bag once, for the times and the transforms."""

    def find_frames(self) -> None:
        sources, self.path = self.sources, Path(self.sources.depth)
        if sources.rgb and Path(sources.rgb) != self.path:
            raise ValueError("a bag holds its own photos: choose them with --rgb-topic, not --rgb")
        sources.refuse(("calibration", "confidence"), "a bag")
        self.shared, self._tree = find_bag(self.path), TransformTree()
        with Bag(self.path) as bag, reading(self.path, "a ROS bag"):
            topics = choose_topics(list_topics(bag), sources.rgb_topic, sources.depth_topic)
            self._photo, self._depth = topics
            self._camera = None if sources.intrinsics else self._read_camera(bag, self._photo)
            self._sensor = self._read_camera(bag, self._depth)
            scale, max_gap = self._read_realsense(bag) if bag.realsense else (MILLIMETRES, None)
            photos, depths = self._index(bag)
            self._check_geometry()
            cloud = self._depth.kind == "cloud"
            self._integer = not cloud and "16" in messages.encoding(self._depth.first)
            if self._integer:
                sources = dataclasses.replace(sources, depth_scale=sources.depth_scale or scale)
            self.sources = dataclasses.replace(sources, rgb=None)
            self._pair(photos, depths, max_gap if sources.max_gap is None else sources.max_gap)
        self.summary = f"Bag: photos from {self._photo.name}, depth from {self._depth.name}"
        if not sources.pose and (world := self._tree.world(self._photo.frame)):
            poses = {
                n: self._tree.pose(self._photo.frame, world, self.times[n]) for n in self.frames
            }
            if any(pose is not None for pose in poses.values()):
                self.poses, self.summary = poses, f"{self.summary}, posed in '{world}'"
            else:
                self.notes.append(f"tf has no pose in '{world}' at the time of any photo")

    def has_cameras(self) -> bool:
        return bool(self._camera or self.sources.intrinsics)

    def has_photos(self) -> bool:
        return True

    def readers(self, names: Sequence[str]) -> Iterator[Reader]:
        with Bag(self.path) as bag:
            for name, found in zip(names, bag.fetch([self._keys[n] for n in names]), strict=True):
                if isinstance(found, FileError):
                    yield partial(fail, found)
                else:
                    yield partial(self._decode, name, *found)

    def _read_camera(self, bag: Bag, topic: Topic) -> Camera | None:
        if topic.kind == "cloud":
            return stored_cloud(messages.read_points(topic.first), aligned=True).camera
        lens = self.sources.lens if topic is self._photo else "auto"
        info, rectified = find_info(bag, topic), topic.rectified and lens == "auto"
        return info and messages.read_camera(info, rectified or lens == "rectified", lens)

    def _read_realsense(self, bag: Bag) -> tuple[float, float | None]:
        """Adds the SDK's transforms to the tree. Returns its depth scale and its frame period."""
        scale, period = float(MILLIMETRES), None
        for name in bag.topics("Transform"):  # each leads from a reference stream to its own
            stream, _, reference = name.partition("/tf/")
            [inverse] = from_quaternions(np.array([messages.motion(bag.first(name))]))
            self._tree.fix(stream, f"reference {reference}", np.linalg.inv(inverse))
        sensor = self._depth.frame.rpartition("/")[0]
        for name in bag.topics("Float32"):
            if name.lower().replace("_", " ") == f"{sensor}/option/depth units/value".replace(
                "_", " "
            ):
                scale = float(f"{1 / bag.first(name).data:.6g}")
        if (name := f"{self._depth.frame}/info") in bag.types and bag.first(name).fps:
            period = 1 / bag.first(name).fps
        return scale, period

    def _index(self, bag: Bag) -> list[dict[int, Key]]:
        """Finds each photo's and each depth message's key, by time in ns, and fills the tf tree."""
        keys: dict[str, dict[int, Key]] = {self._photo.name: {}, self._depth.name: {}}
        tf = [t for t in bag.topics("TFMessage", "tfMessage") if t.endswith(("/tf", "/tf_static"))]

        def time(key: Key, message: Any) -> int:
            return (self.sources.clock == "stamp" and messages.stamp(message)) or key.recorded

        try:
            for key, message in bag.messages([*keys, *tf]):
                if key.topic in keys:
                    keys[key.topic].setdefault(time(key, message), key)
                    continue
                for link in message.transforms:
                    seconds = None if key.topic.endswith("static") else time(key, link) / 1e9
                    child, parent = link.child_frame_id.lstrip("/"), messages.frame_of(link)
                    self._tree.add(child, parent, seconds, messages.motion(link.transform))
        except FileError as error:
            if not all(keys.values()):
                raise
            self.errors.append(f"{error}; only the frames before that are read")
        return [dict(sorted(keys[topic.name].items())) for topic in (self._photo, self._depth)]

    def _check_geometry(self) -> None:
        """Finds whether the depth is aligned with the photo. If not, it must be projectable."""
        sources, photo, depth, sensor = self.sources, self._photo, self._depth, self._sensor
        moved = bool(sources.extrinsics or sources.depth_intrinsics) or photo.frame != depth.frame
        if sensor and self._camera and self._camera.shape and sensor.shape:
            matrix = sensor.resized(self._camera.shape).matrix
            moved |= not np.allclose(matrix, self._camera.matrix, 0, SAME_CAMERA)
        self._aligned = not moved and (depth.kind != "cloud" or bool(sensor))
        needs_camera = not self._aligned or sources.pose
        if needs_camera and not (self._camera or sources.intrinsics):
            raise Unusable(f"has no calibrated camera_info for {photo.name}: give --intrinsics")
        if self._aligned:
            return
        if depth.kind != "cloud" and not (sensor or sources.depth_intrinsics):
            raise Unusable(
                f"has no calibrated camera_info for {depth.name}, which is not aligned with the "
                "photo: give --depth-intrinsics"
            )
        if not sources.extrinsics:
            self._tree.connect(depth.frame, photo.frame)

    def _pair(self, photos: dict[int, Key], depths: dict[int, Key], max_gap: float | None) -> None:
        stamps, keys = [*photos], [*depths.values()]
        photo_times, depth_times = ([time / 1e9 for time in each] for each in (photos, depths))
        pairs, gap = pair_times(depth_times, photo_times, max_gap)
        if not pairs:
            cause = never_meet(self._depth.name, depth_times, self._photo.name, photo_times)
            hint = "; --clock recorded pairs by the time of arrival" * (
                self.sources.clock == "stamp"
            )
            raise Unusable(cause + hint)
        self.count_pairs(len(pairs), len(depths), len(photos), self._photo.name, gap)
        self._keys, self._measured, places = {}, {}, {}
        partners = {j: i for i, j in pairs.items()}
        for j in range(len(photos)) if self.sources.every_photo else sorted(partners):
            name = f"{stamps[j] // 10**9}.{stamps[j] % 10**9:09}"
            self._keys[name], places[name], self.times[name] = (
                [photos[stamps[j]]],
                j,
                photo_times[j],
            )
            if j in partners:
                self._keys[name].append(keys[partners[j]])
                self._measured[name] = depth_times[partners[j]]
            else:
                self.unmeasured.add(name)
        self.numberings = [
            (len(photos), places),
            (len(places), {n: i for i, n in enumerate(places)}),
        ]
        self.pair([*places], ("prior",), "not in the bag")

    def _decode(self, name: str, photo: Any, depth: Any = None) -> View:
        with reading(self.path, f"a bag with photos on {self._photo.name}"):
            cloud = self._photo.kind == "cloud"
            rgb = messages.read_points(photo).photo() if cloud else messages.read_colour(photo)
            if rgb is None:
                raise Unusable(f"{self._photo.name} is not an organised cloud with colours")
        return self.read(name, (rgb, 1), partial(self._measure, depth))

    def _measure(self, message: Any, name: str, shape: Shape) -> View:
        sources = self.frames[name]
        camera = read_camera(sources, shape, self._camera)
        with reading(self.path, f"a bag with depth on {self._depth.name}"):
            if message is None:
                stored = Stored(np.zeros(0, np.uint16 if self._integer else np.float32), "points")
            elif self._depth.kind == "cloud":
                stored = stored_cloud(messages.read_points(message), self._aligned)
            else:
                sensor = None if self._aligned else self._sensor
                stored = Stored(messages.read_depth(message), "map", sensor=sensor)
            if camera and message and not (self._aligned or sources.extrinsics):
                frames = (
                    self._depth.frame,
                    self._measured[name],
                    self._photo.frame,
                    self.times[name],
                )
                camera = dataclasses.replace(camera, from_world=self._tree.between(*frames))
        view = self.locate(name, stored, shape, camera)
        if view.camera and not self.poses and not sources.pose:  # the bag has no poses
            view = dataclasses.replace(
                view, camera=dataclasses.replace(view.camera, from_world=None)
            )
        return view
