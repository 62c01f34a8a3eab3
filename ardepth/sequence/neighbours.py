"""Finds the frames of a capture that are likely to show the same surfaces."""

import numpy as np
from scipy.spatial import KDTree

BY_POSE = 12  # neighbours chosen by pose, among the frames that have measurements
BY_ORDER = 3  # neighbours on each side in the frames' order, measured or not


class Neighbours:
    """An index of views. Two are close if both their cameras and their look-at points are."""

    def __init__(self, from_world: np.ndarray, tracks: np.ndarray, depths: np.ndarray) -> None:
        """`depths` holds each frame's median depth, or 0 if it has no measurements."""
        self._measured = np.flatnonzero(depths > 0)
        reach = np.median(depths[self._measured]) if self._measured.size else 1
        to_world = np.linalg.inv(from_world)
        centre, axis = to_world[:, :3, 3] / reach, to_world[:, :3, 2]
        # The order decides between frames of a camera that stands still.
        order = 1e-5 * np.arange(len(tracks))
        self._places = np.c_[centre, centre + axis, order, 1e6 * tracks]
        self._tree = KDTree(self._places[self._measured])

    def of(self, number: int) -> list[int]:
        """The numbers of a frame's neighbours, closest first."""
        count, place = len(self._places), self._places[number]
        distance, nearest = self._tree.query(place, BY_POSE + 1)
        found = {*self._measured[nearest[np.isfinite(distance)]].tolist()}
        found |= {*range(max(number - BY_ORDER, 0), min(number + BY_ORDER + 1, count))}
        return sorted(found - {number}, key=lambda i: np.linalg.norm(self._places[i] - place))
