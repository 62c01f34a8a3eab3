"""One view's depth map as points with colours and normals."""

import dataclasses
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ardepth.clouds.selection import (
    changes,
    is_gentler,
    is_sure,
    on_surface,
    span_of,
    without_specks,
)
from ardepth.problem.camera import Camera, transform_points

BAND = 2**15  # pixels converted at a time, so that they stay in the cache
ASSUMED_SIGMA = 0.03  # of log depth, for a map that comes without an estimate


class Cloud(NamedTuple):
    """A point cloud with normals, and colours if there are any."""

    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3), of unit length, on the side that was seen
    colours: np.ndarray | None  # (N, 3) uint8


@dataclasses.dataclass(frozen=True)
class Surface:
    """One view's depth map, with what is needed to make points of it. All share one size."""

    camera: Camera
    depth: np.ndarray  # (H, W) float32; 0 where there is none
    sigma: np.ndarray  # (H, W) standard deviation of log depth
    keep: np.ndarray  # (H, W), the pixels that belong in a cloud
    rgb: np.ndarray | None = None  # (H, W, 3) uint8

    @classmethod
    def of(
        cls,
        depth: ArrayLike,
        camera: Camera,
        rgb: np.ndarray | None = None,
        sigma: ArrayLike | None = None,
        sparse: ArrayLike | None = None,
    ) -> Surface:
        """Makes a surface without the flying pixels and, given `sigma`, the uncertain ones.

        `sparse` holds the measurements behind the depth, at any size.
        """
        depth = np.asarray(depth, np.float32)
        if rgb is not None and (rgb.shape != (*depth.shape, 3) or rgb.dtype != np.uint8):
            raise ValueError(f"rgb must be {(*depth.shape, 3)} uint8, not {rgb.shape} {rgb.dtype}")
        depth = np.where((depth > 0) & (depth < np.inf), depth, 0)
        camera = camera.resized(depth.shape)
        keep = on_surface(depth, camera.matrix[0, 0])
        if sigma is None:
            sigma = np.full_like(depth, ASSUMED_SIGMA)
        elif (sigma := np.asarray(sigma, np.float32)).shape != depth.shape:
            raise ValueError(f"sigma must be {depth.shape}, as the depth is, not {sigma.shape}")
        else:
            keep &= is_sure(depth, sigma, np.asarray([[0]] if sparse is None else sparse))
            keep = without_specks(keep, camera.matrix[0, 0])
        return cls(camera, depth, sigma, keep, rgb)

    def cloud(self) -> Cloud:
        """The kept pixels, in the world's frame if the camera has a pose, else in the camera's."""
        height, width = self.depth.shape
        step = max(BAND // width, 8 * span_of(self.camera.matrix[0, 0]))
        bands = [self._band(np.s_[top : top + step]) for top in range(0, height, step)]
        points, normals, colours = zip(*bands, strict=True)
        rgb = None if self.rgb is None else np.concatenate(colours)
        return Cloud(np.concatenate(points), np.concatenate(normals), rgb)

    def _band(self, rows: slice) -> Cloud:
        points, normals = self.oriented_points(rows)
        keep = (self.keep[rows] & np.isfinite(points[0])).ravel()  # a lens may give a corner no ray
        points, normals = (maps.reshape(3, -1).compress(keep, 1).T for maps in (points, normals))
        if self.camera.from_world is not None:
            to_world = np.linalg.inv(self.camera.from_world)
            points, normals = transform_points(points, to_world), turned(normals, to_world)
        colours = None if self.rgb is None else self.rgb[rows].reshape(-1, 3).compress(keep, 0)
        return Cloud(points, normals, colours)

    def oriented_points(self, rows: slice = np.s_[:]) -> tuple[np.ndarray, np.ndarray]:
        """These rows' points and normals in the camera's frame, as (3, H, W) maps."""
        span, (first, end, _) = span_of(self.camera.matrix[0, 0]), rows.indices(len(self.depth))
        top = max(first - span, 0)
        depth = self.depth[top : end + span]
        depth = np.where(depth > 0, depth, np.float32("nan"))
        points = _back_project(self.camera, depth, top)
        down, across = (
            np.where(is_gentler(*changes(depth, span, axis)), *changes(points, span, axis + 1))
            for axis in (0, 1)
        )
        points, (a, b, c), (x, y, z) = (
            m[:, first - top : end - top] for m in (points, down, across)
        )
        normals = _unit(np.stack([b * z - c * y, c * x - a * z, a * y - b * x]))
        alone = ~np.isfinite(normals[0])  # a point without neighbours faces the camera
        normals[:, alone] = -_unit(points[:, alone])
        return points, normals

    def reduced(self, most_pixels: int) -> Surface:
        """A copy with at most about `most_pixels` pixels, and a camera without lens distortion."""
        (height, width), camera = self.depth.shape, self.camera
        step = int(np.ceil(np.sqrt(self.depth.size / most_pixels)))
        matrix = camera.matrix / np.array([[step], [step], [1]])
        shape = -(-height // step), -(-width // step)
        camera = dataclasses.replace(camera, matrix=matrix, shape=shape)
        at: tuple = np.s_[::step, ::step]
        stretch = np.ones(shape, np.float32)
        if camera.lens:
            camera = _covering(camera)
            assert camera.shape
            rays = _back_project(camera, np.ones(camera.shape, np.float32))
            u, v, z = (a.reshape(camera.shape) for a in self.camera.project(rays.reshape(3, -1).T))
            inside = (z > 0) & (u > -0.5) & (u < width - 0.5) & (v > -0.5) & (v < height - 0.5)
            at = tuple(np.rint(np.where(inside, a, 0)).astype(int) for a in (v, u))
            stretch = np.divide(
                inside, np.where(inside, z, 1), dtype=np.float32
            )  # from depth to distance
        rgb = None if self.rgb is None else self.rgb[at]
        keep = self.keep[at] & (stretch > 0)
        return Surface(camera, self.depth[at] * stretch, self.sigma[at], keep, rgb)


def _covering(camera: Camera) -> Camera:
    """A spherical camera that sees all that `camera` does, which may be a fisheye."""
    assert camera.shape
    rays = _back_project(camera, np.ones(camera.shape, np.float32)).reshape(3, -1).T
    focal = camera.matrix[0, 0]
    sphere = Camera(np.diag([focal, focal, 1]), None, camera.from_world, spherical=True)
    u, v, _ = sphere.project(rays[np.isfinite(rays[:, 0])])
    sphere.matrix[:2, 2] = -u.min(), -v.min()
    return dataclasses.replace(sphere, shape=(int(np.ptp(v)) + 1, int(np.ptp(u)) + 1))


def _back_project(camera: Camera, depth: np.ndarray, top: int = 0) -> np.ndarray:
    points = camera.back_project(depth, np.ones(depth.shape, bool), top)
    return points.T.astype(np.float32, copy=False).reshape(3, *depth.shape)


def _unit(vectors: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return vectors / np.sqrt(np.einsum("i...,i...->...", vectors, vectors))


def turned(normals: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Rotates (N, 3) normals by `matrix`, which may also scale, and normalises them."""
    return _unit(np.einsum("ij,nj->in", matrix[:3, :3].astype(np.float32), normals)).T
