"""Poses for frames that came without one, from the motion between their photos."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ardepth.sequence import steps
from ardepth.sequence.agreement import Link
from ardepth.sequence.motion import measure_motion
from ardepth.sequence.witness import Witness

HANDED_ON = 12  # the spacing, in pixels, of the depths passed to a frame without measurements
WORSE = 0.05  # the error of log depth that each such step adds

Load = Callable[[int], tuple[Witness, steps.Reading]]


class Pose(NamedTuple):
    from_world: np.ndarray
    track: int = 0  # 0 is the world of the poses that were given; each lost track starts another

    def given_to(self, witness: Witness) -> Witness:
        camera = dataclasses.replace(witness.camera, from_world=self.from_world)
        return witness._replace(camera=camera, track=self.track)


def moved_on(last: Pose | None, motion: np.ndarray | None, number: int) -> Pose:
    """The pose of frame `number`, which starts a track if its motion from `last` is not known."""
    if last is None or motion is None:
        return Pose(np.eye(4), number + 1)
    return Pose(motion @ last.from_world, last.track)


def stretches(numbers: list[int], has_depth: np.ndarray) -> list[list[int]]:
    """Splits the frames into runs that share their ends. No frame inside a run has measurements."""
    ends = sorted({0, *np.flatnonzero(has_depth).tolist(), len(numbers) - 1})
    return [numbers[first : last + 1] for first, last in pairwise(ends)]


def motions_along(stretch: list[int], load: Load) -> np.ndarray:
    """(N − 1, 4, 4): the motion from each frame to the next, and NaN where the track is lost.

    What cannot be reached from the first frame is tried from the last.
    """
    motions = np.full((len(stretch) - 1, 4, 4), np.nan)
    reached = 0
    for reached, motion in enumerate(_walk(stretch, load), 1):
        motions[reached - 1] = motion
    for back, motion in enumerate(_walk(stretch[reached:][::-1], load), 1):
        motions[-back] = np.linalg.inv(motion)
    return motions


def chained(
    numbers: list[int], given: dict[int, Pose], motions: dict[int, np.ndarray]
) -> dict[int, Pose]:
    """Every frame's pose, from the poses `given` and the `motions` between consecutive frames."""
    poses = dict(given)
    links = [(a, b, motions[b]) for a, b in pairwise(numbers) if b in motions]
    for a, b, motion in links + [(b, a, np.linalg.inv(m)) for a, b, m in reversed(links)]:
        if a in poses and b not in poses:
            poses[b] = moved_on(poses[a], motion, b)
    last = None
    for number in numbers:
        last = poses.setdefault(number, moved_on(last, motions.get(number), number))
    return poses


def _walk(numbers: Sequence[int], load: Load) -> Iterator[np.ndarray]:
    """The motion from each frame to the next, until the track is lost."""
    before = load(numbers[0])[0]
    for number in numbers[1:]:
        after, prior = load(number)
        if (motion := measure_motion(before, after)) is None:
            return
        yield motion
        if number != numbers[-1]:
            before = _handed_on(before, Pose(motion).given_to(after), prior)


def _handed_on(before: Witness, after: Witness, prior: steps.Reading) -> Witness:
    """`after` with a depth to track from: its own prior, fitted to the depth of `before`."""
    v, u = (HANDED_ON * a for a in np.nonzero(before.depth[::HANDED_ON, ::HANDED_ON]))
    points = np.stack([u, v, before.depth[v, u]], dtype=np.float32)
    lender = Pose(np.eye(4)).given_to(before._replace(points=points, noise=0.0))
    after = steps.together(after, prior, [Link(lender, 0.0, 1.0)])[0]
    return after._replace(error=before.error + WORSE)
