"""Stores a growing cloud in blocks, so that the points near a view are found quickly."""

import numpy as np

from ardepth.clouds.surface import Surface
from ardepth.problem.camera import transform_points

BLOCK = 1024  # consecutive points that share a bounding box
BEHIND = 2  # a view ignores points beyond this many times its farthest depth
POINT = np.dtype(
    [
        ("position", "f8", 3),  # in the world, whose coordinates may be a survey's
        ("normal", "f4", 3),
        ("colour", "f4", 3),
        ("weight", "f4"),  # the sum of 1/σ²
        ("area", "f4"),  # of the surface that its pixel covered, in the view that added it
        ("lead", "i4"),  # views that saw it minus views that saw through it; < 0 is deleted
    ]
)


class Store:
    """An array of POINT records, with a bounding box for each BLOCK of them."""

    def __init__(self) -> None:
        self._all, self._count = np.zeros(0, POINT), 0
        self._boxes = np.zeros((0, 2, 3))  # the lowest and the highest corner

    @property
    def points(self) -> np.ndarray:
        return self._all[: self._count]

    def add(self, **fields: np.ndarray) -> None:
        new = np.zeros(len(fields["position"]), POINT)
        for name, values in fields.items():
            new[name] = values
        if self._count + len(new) > len(self._all):
            self.compact(spare=len(new))
        self._count += len(new)
        self.update(np.arange(self._count - len(new), self._count), new)

    def update(self, index: np.ndarray, points: np.ndarray) -> None:
        """Replaces the points at `index`, which rises, and widens their boxes to hold them."""
        self._all.put(index, points)
        starts = np.flatnonzero(np.diff(index // BLOCK, prepend=-1))
        blocks = index[starts] // BLOCK
        for corner, extreme in enumerate((np.minimum, np.maximum)):
            reached = extreme.reduceat(points["position"], starts)
            self._boxes[blocks, corner] = extreme(self._boxes[blocks, corner], reached)

    def compact(self, spare: int = 0) -> None:
        """Removes the deleted points, and makes room for at least `spare` more."""
        left = self.points[self.points["lead"] >= 0]
        self._count = len(left)
        self._all = np.zeros(len(left) + (spare and spare + len(left) // 2), POINT)
        self._boxes = np.tile([[np.inf], [-np.inf]], (len(self._all) // BLOCK + 1, 1, 3))
        self.update(np.arange(len(left)), left)

    def near_view(self, surface: Surface) -> np.ndarray:
        """The indices of the points whose blocks reach into the cone around a view."""
        camera, (height, width) = surface.camera, surface.depth.shape
        assert camera.from_world is not None
        low, high = self._boxes[: -(-self._count // BLOCK)].transpose(1, 0, 2)
        centres = transform_points((low + high) / 2, camera.from_world)
        radii = np.linalg.norm(high - low, axis=1) / 2 * np.linalg.norm(camera.from_world[0, :3])
        corners = [[-1, width, -1, width], [-1, -1, height, height], [1] * 4]
        off_axis = np.hypot(*np.linalg.solve(camera.matrix, corners)[:2]).max()
        opening = off_axis if camera.spherical else np.arctan(off_axis)
        reach = BEHIND * surface.depth.max(initial=0, where=surface.keep)
        reach /= 1 if camera.spherical else np.cos(opening)

        distances = np.linalg.norm(centres, axis=1)
        x, y, z = centres.T
        aside = np.hypot(x, y)
        angles = np.arctan2(aside, z)
        outside = distances * np.sin(np.clip(angles - opening, 0, np.pi / 2))
        blocks = np.flatnonzero((outside <= radii) & (distances - radii <= reach))
        index = (BLOCK * blocks[:, None] + np.arange(BLOCK)).ravel()
        return index[index < self._count]
