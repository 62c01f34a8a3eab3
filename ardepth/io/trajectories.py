"""Reads a camera's poses over time, as in TUM's and KITTI's files, and interpolates them."""

import dataclasses
import re
import statistics
from functools import cached_property
from pathlib import Path

import numpy as np

from ardepth.io.arrays import ARRAY_SUFFIXES, read_array, split_key
from ardepth.io.calibration import FIELD_SUFFIXES, as_numbers, read_pose, rigid, split_lines
from ardepth.runtime.files import Unusable, read_text, reading

HELD = 0.1  # the most seconds for which the first or last pose is used beyond its time
# Tracking counts as lost in a gap that is both this many usual steps and this many seconds long.
LOST_STEPS, LOST_SECONDS = 5, 0.5
_COLUMNS = ["t|.*time.*", *(f"(t_?|p.*)?{a}" for a in "xyz"), *(f"(q|ori).*{a}" for a in "xyzw")]
_FORMS = "TUM's time tx ty tz qx qy qz qw, or a 3×4 or 4×4 matrix row by row"


@dataclasses.dataclass(frozen=True)
class Trajectory:
    """A series of poses, with their times if those are known."""

    poses: np.ndarray  # (N, 4, 4)
    times: np.ndarray | None = None  # (N,) seconds, rising

    @classmethod
    def of_rows(cls, rows: np.ndarray) -> Trajectory:
        """Makes a trajectory from rows of time, tx, ty, tz, qx, qy, qz, qw. The rows are sorted."""
        times, first = np.unique(rows[:, 0], return_index=True)
        return cls(from_quaternions(rows[first, 1:]), times)

    def at(self, time: float) -> np.ndarray | None:
        """The interpolated pose at `time`, or None if the trajectory has a gap or has ended."""
        from scipy.spatial.transform import Rotation

        assert self.times is not None
        after = int(np.searchsorted(self.times, time))
        ends = [max(after - 1, 0), min(after, len(self.times) - 1)]
        (start, end), (first, second) = self.times[ends], self.poses[ends]
        if not 0 < end - start <= max(LOST_STEPS * self._step, LOST_SECONDS):
            gaps = np.abs(self.times[ends] - time)
            return self.poses[ends[gaps.argmin()]] if gaps.min() <= min(self._step, HELD) else None
        share = (time - start) / (end - start)
        turn = Rotation.from_matrix(first[:3, :3].T @ second[:3, :3]).as_rotvec()
        pose = first + share * (second - first)
        pose[:3, :3] = first[:3, :3] @ Rotation.from_rotvec(share * turn).as_matrix()
        return pose

    @cached_property
    def _step(self) -> float:
        assert self.times is not None
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else HELD


def from_quaternions(rows: np.ndarray) -> np.ndarray:
    """(N, 4, 4) motions from rows of tx, ty, tz, qx, qy, qz, qw."""
    from scipy.spatial.transform import Rotation

    unit = (np.abs(np.linalg.norm(rows[:, 3:], axis=1) - 1) < 0.02) & np.isfinite(rows).all(1)
    if not unit.all():
        raise Unusable(f"pose {unit.argmin() + 1} is not a translation and a unit quaternion")
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = Rotation.from_quat(rows[:, 3:]).as_matrix(), rows[:, :3]
    return poses


def read_trajectory(source: str | Path) -> Trajectory:
    """Reads one pose per line, with or without a time. A file of one matrix gives one pose."""
    path, key = split_key(source)
    if path.suffix.lower() in FIELD_SUFFIXES:
        return Trajectory(read_pose(source)[None])
    with reading(path, "a pose or a trajectory"):
        if path.suffix.lower() in ARRAY_SUFFIXES:
            rows = np.atleast_2d(read_array(path, key, "poses?|extrinsics?")).astype(float)
            rows = rows.reshape(len(rows), -1)
        else:
            rows = _read_rows(read_text(path))
        width = rows.shape[1]
        if width in (8, 13, 17) and not np.isfinite(rows[:, 0]).all():
            raise Unusable(f"pose {np.isfinite(rows[:, 0]).argmin() + 1} has no time")
        if width == 8:
            return Trajectory.of_rows(rows)
        if width in (13, 17):
            times, first = np.unique(rows[:, 0], return_index=True)
            return Trajectory(rigid(rows[first, 1:].reshape(len(first), -1, 4)), times)
        if width in (12, 16):
            return Trajectory(rigid(rows.reshape(len(rows), -1, 4)))
        if rows.size in (12, 16):
            return Trajectory(rigid(rows.reshape(1, -1, 4)))
        if width == 4 and len(rows) % 4 == 0:  # 4×4 matrices, one below the other
            return Trajectory(rigid(rows.reshape(-1, 4, 4)))
        raise Unusable(f"holds {rows.size} numbers, {width} a line, which are not {_FORMS}")


def _read_rows(text: str) -> np.ndarray:
    if not (lines := split_lines(text)):
        raise Unusable("holds no poses")
    widths = [len(cells) for cells in lines.values()]
    usual = statistics.mode(widths)
    columns = _named_columns(text, usual)
    if sum(widths) in (12, 16) and widths != [8, 8] and not columns:  # one pose, in any layout
        return np.array([[x for line, cells in lines.items() for x in as_numbers(cells, line)]])
    for line, width in zip(lines, widths, strict=True):
        if width != usual:
            raise Unusable(f"line {line} has {width} numbers, not {usual}: is it cut short?")
    columns = columns or [*range(usual)]  # a header's other columns may hold text
    return np.array([as_numbers((cells[i] for i in columns), n) for n, cells in lines.items()])


def _named_columns(text: str, width: int) -> list[int]:
    """The indices of TUM's eight columns if a header names them all, and otherwise none."""
    for line in text[:4000].lower().split("\n"):
        names = re.findall(r'[^\s,;#%"]+', re.sub(r"\[.*?]|\(.*?\)", "", line))
        found = [[i for i, name in enumerate(names) if re.fullmatch(c, name)] for c in _COLUMNS]
        if len(names) == width and all(found):
            return [columns[0] for columns in found]
    return []
