"""ROS's tf tree, which holds each coordinate frame's pose in its parent over time."""

from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ardepth.io.trajectories import Trajectory
from ardepth.runtime.files import Unusable


class TransformTree:
    """A bag's tree of coordinate frames. Add every transform before looking any up."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._rows: dict[str, array] = defaultdict(lambda: array("d"))
        self._links: dict[str, Trajectory] = {}

    def add(self, child: str, parent: str, time: float | None, motion: Sequence[float]) -> None:
        """Adds a transform as tx, ty, tz, qx, qy, qz, qw. Without a `time`, it is static."""
        if time is None:
            self._rows[child] = array("d", (0, *motion))
            self._parents[child] = parent
        elif self._parents.setdefault(child, parent) == parent:  # as in tf, a frame has one parent
            self._rows[child].extend((time, *motion))

    def fix(self, child: str, parent: str, pose: np.ndarray) -> None:
        """Adds a static link as a matrix."""
        self._parents[child], self._links[child] = parent, Trajectory(pose[None])

    def connect(self, source: str, target: str) -> str:
        """The nearest common ancestor of two frames. Raises if they have none."""
        shared = [frame for frame in self._ancestry(source) if frame in self._ancestry(target)]
        if not shared:
            frames = ", ".join(sorted({*self._parents, *self._parents.values()}))
            held = f"its frames are {frames}" if frames else "it has no /tf or /tf_static"
            raise Unusable(
                f"has no transform from the measurements' frame '{source}' to the photo's "
                f"'{target}' ({held}): give it with --extrinsics"
            )
        return shared[0]

    def world(self, frame: str) -> str | None:
        """The root of `frame`'s tree, or None if `frame` does not move relative to it."""
        *below, root = self._ancestry(frame)
        return root if any(self._link(child).times is not None for child in below) else None

    def pose(self, frame: str, ancestor: str, time: float) -> np.ndarray | None:
        """The motion from `frame` to `ancestor`, if every link between them is known at `time`."""
        pose, ancestry = np.eye(4), self._ancestry(frame)
        for link in map(self._link, ancestry[: ancestry.index(ancestor)]):
            step = link.poses[0] if link.times is None else link.at(time)
            if step is None:
                return None
            pose = step @ pose
        return pose

    def between(self, source: str, then: float, target: str, now: float) -> np.ndarray:
        """The motion from `source` at the time `then` to `target` at the time `now`.

        It includes the rig's own motion between those times, if tf knows that.
        """
        for ancestor in (self._ancestry(source)[-1], self.connect(source, target)):
            start, end = self.pose(source, ancestor, then), self.pose(target, ancestor, now)
            if start is not None and end is not None:
                return np.linalg.solve(end, start)
        raise Unusable(f"has no transform from '{source}' to '{target}' at {now:.3f} s")

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame]
        while frames[-1] in self._parents and self._parents[frames[-1]] not in frames:
            frames.append(self._parents[frames[-1]])
        return frames

    def _link(self, child: str) -> Trajectory:
        """A frame's poses in its parent. If they never change, they count as static.

        ROS 1 repeats static transforms on /tf.
        """
        if child not in self._links:
            rows = np.frombuffer(self._rows[child]).reshape(-1, 8)
            link = Trajectory.of_rows(rows)
            static = (rows[:, 1:] == rows[0, 1:]).all()
            self._links[child] = Trajectory(link.poses[:1]) if static else link
        return self._links[child]
