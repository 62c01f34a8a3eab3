"""Reads times from files' names, pairs two sensors by time, and finds each frame's pose."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ardepth.io.trajectories import Trajectory
from ardepth.runtime.files import FileError

# The default --max-gap is half the faster sensor's frame period, kept within these seconds.
LEAST_GAP, MOST_GAP = 0.02, 0.05
_PER_SECOND = {10: 1, 13: 10**3, 16: 10**6, 19: 10**9}  # by the digits of a Unix time

Times = Sequence[float] | np.ndarray
# An order that a trajectory's lines may follow: its length, and each frame's place in it.
Numbering = tuple[int, Mapping[str, int]]


def time_of(name: str) -> float | None:
    """The seconds in a name: a number with a fraction, or a Unix time in s, ms, µs or ns."""
    for number in re.findall(r"\d+(?:\.\d+)?", name)[::-1]:
        if "." in number:
            return float(number)
        if len(number) in _PER_SECOND and number[0] in "12":
            return int(number) / _PER_SECOND[len(number)]
    return None


def times_of(names: Iterable[str]) -> list[float]:
    """The time in each name, or an empty list if any name has none."""
    times = [*map(time_of, names)]
    return [] if None in times else [time for time in times if time is not None]


def number_of(name: str) -> int | None:
    """The frame number in a name: its last whole number, unless it holds a time."""
    numbers = re.findall(r"\d+", name)
    return int(numbers[-1]) if numbers and time_of(name) is None else None


def pair_times(first: Times, second: Times, max_gap: float | None) -> tuple[dict[int, int], float]:
    """Pairs two lists of times, closest pairs first, and uses each time at most once.

    It returns a map from indices of `first` to indices of `second`, and the largest gap allowed.
    """
    a, b = np.asarray(first, float), np.asarray(second, float)
    if max_gap is None:
        steps = [np.median(np.diff(np.sort(times))) for times in (a, b) if len(times) > 1]
        max_gap = float(np.clip(min(steps, default=np.inf) / 2, LEAST_GAP, MOST_GAP))
    order = np.argsort(b, kind="stable")
    near = order[np.clip(np.searchsorted(b[order], a)[:, None] + [-1, 0], 0, len(b) - 1)]
    gaps = np.abs(b[near] - a[:, None])
    pairs: dict[int, int] = {}
    taken = set()
    for index in np.argsort(gaps, None, kind="stable")[: np.count_nonzero(gaps <= max_gap + 1e-6)]:
        if (i := int(index // 2)) not in pairs and (j := int(near.flat[index])) not in taken:
            pairs[i] = j
            taken.add(j)
    return dict(sorted(pairs.items())), max_gap


def never_meet(name: str, times: Times, other: str, other_times: Times) -> str:
    """The message for two sensors that could not be paired by time."""
    (a, b), (c, d) = ((min(each), max(each)) for each in (times, other_times))
    spans = f"{name} run from {a:.3f} to {b:.3f} s, and {other} from {c:.3f} to {d:.3f} s"
    if max(a, c) - min(b, d) > 1:
        return f"the clocks never overlap: {spans}"
    return f"no times are close enough to pair (see --max-gap): {spans}"


def assign_poses(
    path: Path | str,
    trajectory: Trajectory,
    names: Sequence[str],
    times: Mapping[str, float],
    numberings: Sequence[Numbering],
) -> dict[str, np.ndarray | None]:
    """Finds each frame's pose: by time if both have times, and otherwise by number or order."""
    clock, count = trajectory.times, len(trajectory.poses)
    if clock is not None and not (clock % 1).any() and clock[-1] < 10**9:  # frame numbers
        numbers = [number_of(name) for name in names]
        if not any(total == count for total, _ in numberings) and None not in numbers:
            lines = dict(zip(clock.tolist(), trajectory.poses, strict=True))
            if any(number in lines for number in numbers):
                return {name: lines.get(n) for name, n in zip(names, numbers, strict=True)}
    elif clock is not None and times:
        if clock[0] > 10**11:  # Unix times in a smaller unit
            clock = clock / _PER_SECOND.get(len(str(int(clock[0]))), 1)
        timed = Trajectory(trajectory.poses, clock)
        poses = {name: timed.at(times[name]) if name in times else None for name in names}
        if all(pose is None for pose in poses.values()):
            raise FileError(path, never_meet("its poses", clock, "the frames", [*times.values()]))
        return poses
    for total, places in numberings:
        if total == count:
            return {
                name: trajectory.poses[places[name]] if name in places else None for name in names
            }
    totals = " or ".join(dict.fromkeys(str(total) for total, _ in numberings))
    cause = "it has no times" if clock is None else "the frames' names are not times"
    raise FileError(
        path, f"holds {count} poses for {totals} frames, and {cause}: give one line for each frame"
    )
