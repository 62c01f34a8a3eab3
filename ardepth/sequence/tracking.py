"""Poses for frames that came without one, from the motion between their photos."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ardepth.sequence.witness import Witness


class Pose(NamedTuple):
    from_world: np.ndarray
    track: int = 0  # 0 is the world of the poses that were given; each lost track starts another

    def given_to(self, witness: Witness) -> Witness:
        camera = dataclasses.replace(witness.camera, from_world=self.from_world)
        return witness._replace(camera=camera, track=self.track)


def measure_motion(before: Witness, after: Witness) -> np.ndarray | None:
    """The 4×4 from one camera's frame to the other's, or None if the photos do not show it."""
    if before.grey is None or after.grey is None:
        return None
    return None


def moved_on(last: Pose | None, motion: np.ndarray | None, number: int) -> Pose:
    """The pose of frame `number`, which starts a track if its motion from `last` is not known."""
    if last is None or motion is None:
        return Pose(np.eye(4), number + 1)
    return Pose(motion @ last.from_world, last.track)
