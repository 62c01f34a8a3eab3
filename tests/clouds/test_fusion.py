"""Views that disagree become one cloud, which is compared with the generated truth."""

import dataclasses

import numpy as np
import pytest
from scipy.spatial import KDTree

from ardepth.clouds.fusion import fuse
from ardepth.clouds.store import Store
from ardepth.clouds.surface import Surface
from ardepth.problem.camera import Camera, default_intrinsics
from ardepth.synthetic.layouts import FLOOR
from ardepth.synthetic.sequences import generate_sequence

SIZE = 90, 120


def facing_wall(depth, x=0.0, turned=False):
    """A view of a wall from (x, 0, 0), or back at it from (x, 0, 6.05)."""
    pose = np.diag([-1.0, 1, -1, 1]) if turned else np.eye(4)
    pose[:3, 3] = x, 0, 6.05 * turned
    camera = Camera(default_intrinsics(SIZE), from_world=np.linalg.inv(pose))
    return Surface.of(np.broadcast_to(depth, SIZE), camera)


@pytest.mark.parametrize("offset", [0, 5e6])
def test_a_room_is_one_layer_without_the_figure_that_walked_through(offset):
    errors = np.random.default_rng(0).normal(0, 0.03, 16)
    surfaces = []
    for shot, error in zip(
        generate_sequence(16, SIZE, moving=True, speed=2), errors - errors.mean(), strict=True
    ):
        shot.pose[:3, 3] += offset
        camera = Camera(shot.intrinsics, from_world=np.linalg.inv(shot.pose))
        surfaces.append(
            Surface.of(
                shot.depth * np.exp(error), camera, np.uint8(np.dstack([200 * shot.moving] * 3))
            )
        )
    points, normals, colours = fuse(lambda: surfaces)
    points = points - offset
    piled = np.concatenate([surface.cloud().points for surface in surfaces]) - offset
    assert len(points) < len(piled) / 5
    assert np.mean(colours[:, 0] > 100) < 0.002  # the figure covers a twentieth of each view

    def floor(points):
        return (
            (points[:, 1] > FLOOR - 0.2)
            & (np.abs(points[:, 0] + 0.2) < 0.3)
            & (np.abs(points[:, 2] - 4.3) < 0.5)
        )

    heights = points[floor(points), 1]
    assert heights.std() < piled[floor(piled), 1].std() / 3 and abs(heights.mean() - FLOOR) < 0.02
    assert np.median(normals[floor(points), 1]) < -0.99
    truth = [
        Surface.of(s.depth, Camera(s.intrinsics, from_world=np.linalg.inv(s.pose))).cloud().points
        for s in generate_sequence(4, SIZE, speed=8)
    ]
    assert np.mean(KDTree(points).query(np.concatenate(truth)[::10])[0] < 0.25) > 0.95


@pytest.mark.parametrize(
    "depths", [(3, 3.3), (3.3, 3), (3, 3, 3, 4.2), (4.2, 3, 3, 3, 3, 3, 3), (2, 3, 3), (3, 3, 2)]
)
def test_a_wall_is_never_doubled(depths):
    z = fuse(lambda: map(facing_wall, depths)).points[:, 2]
    assert len(z) > 0.9 * np.prod(SIZE) and np.ptp(z) < 0.01 and 2.99 < z[0] < 3.16


def test_surer_views_count_for_more():
    sure, unsure = facing_wall(3.0), facing_wall(3.2)
    unsure = dataclasses.replace(unsure, sigma=3 * sure.sigma)
    z = fuse(lambda: [unsure, sure]).points[:, 2]
    np.testing.assert_allclose(z, 3**0.9 * 3.2**0.1, rtol=1e-5)


def test_a_thin_wall_keeps_both_its_sides():
    points, normals, _ = fuse(lambda: [facing_wall(3.0), facing_wall(3.0, turned=True)] * 2)
    np.testing.assert_allclose(points[:, 2], np.where(normals[:, 2] < 0, 3, 3.05), rtol=1e-5)
    assert np.mean(normals[:, 2] < 0) == pytest.approx(0.5)


def test_a_long_walk_costs_the_same_at_every_step(monkeypatch):
    met, near_view = [], Store.near_view

    def counting(store, surface):
        met.append(len(index := near_view(store, surface)))
        return index

    monkeypatch.setattr(Store, "near_view", counting)
    points = fuse(lambda: (facing_wall(3.0, x) for x in range(60))).points
    assert max(met) < 3 * np.prod(SIZE)
    assert len(points) == pytest.approx(90 * (120 + 59 * 32), rel=0.05)  # a step shows 32 columns


def test_a_cloud_stops_growing_where_the_camera_returns():
    rng, views = np.random.default_rng(0), []
    for shot in generate_sequence(200, (45, 60), speed=8):
        camera = Camera(shot.intrinsics, from_world=np.linalg.inv(shot.pose))
        views.append(Surface.of(shot.depth * rng.lognormal(0, 0.04), camera))
    early, late = (len(fuse(lambda n=n: views[:n]).points) for n in (30, 200))
    assert 0.7 * early < late < 1.1 * early
