"""Matching finds the true depth of generated scenes, and declines where it cannot."""

import dataclasses
import functools

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, map_coordinates
from scipy.spatial.transform import Rotation

from ardepth.problem.camera import Camera
from ardepth.sequence.matching import confirmed, match, misalignment, sharpened
from ardepth.sequence.witness import Witness
from ardepth.synthetic.sequences import generate_sequence

pytest.importorskip("cv2")

SIZE, MIDDLE = (120, 160), 2


@functools.cache
def shots(moving=False, speed=5.0):
    return list(generate_sequence(5, SIZE, moving=moving, speed=speed))


def witness(camera, truth, grey, seed):
    """Its depth is off by up to 20%, in waves."""
    rng = np.random.default_rng(seed)
    v, u = np.indices(truth.shape)
    waves = np.sin(u / 25 + rng.uniform(0, 6)) * np.sin(v / 25 + rng.uniform(0, 6))
    at = np.unravel_index(rng.choice(np.flatnonzero(truth), 200, replace=False), truth.shape)
    points = np.float32([at[1], at[0], truth[at]])
    return Witness(camera, np.float32(truth * np.exp(0.2 * waves)), grey, points, error=0.08)


def views(**options):
    return [
        witness(Camera(s.intrinsics, SIZE, np.linalg.inv(s.pose)), s.depth, s.rgb[..., 1], seed)
        for seed, s in enumerate(shots(**options))
    ]


def matches(found):
    """The middle view's, confirmed by the others."""
    swept = [a._replace(depth=match(a, [b for b in found if b is not a])) for a in found]
    own = swept.pop(MIDDLE)
    return confirmed(own, [a for a in swept if a.depth is not None])


def errors(points, truth):
    return np.abs(points[2] / map_coordinates(truth, points[1::-1], order=1) - 1)


def assert_right(points, truth):
    assert points.shape[1] > 0.25 * truth.size / 4  # a quarter of the blocks
    assert np.median(errors(points, truth)) < 0.012
    assert np.mean(errors(points, truth) > 0.1) < 0.02


def test_matches_are_true_and_know_their_noise():
    points, truth = matches(views()), shots()[MIDDLE].depth
    assert_right(points, truth)
    assert 0.5 < np.mean(errors(points, truth) < points[3]) < 0.98


def test_exposure_and_a_missing_photo_do_not_matter():
    found = views()
    found[1] = found[1]._replace(grey=found[1].grey // 2)
    found[4] = found[4]._replace(grey=None)
    assert_right(matches(found), shots()[MIDDLE].depth)


def test_a_surface_that_the_prior_missed_is_found():
    found, patch = views(), np.s_[80:104, 64:96]
    found[MIDDLE].depth[patch] *= 1.6
    depth = match(found[MIDDLE], found[:MIDDLE] + found[MIDDLE + 1 :])
    ratio = depth[42:50, 34:46] / shots()[MIDDLE].depth[84:100:2, 68:92:2]
    assert np.median(np.abs(ratio - 1)) < 0.03


def test_holes_stay_empty():
    found = views()
    for view in found:
        view.depth[:40] = 0
    points = matches(found)
    assert points[1].min() > 39.5
    assert np.median(errors(points, shots()[MIDDLE].depth)) < 0.012


def test_a_moving_figure_gets_no_wrong_matches():
    shot, points = shots(moving=True)[MIDDLE], matches(views(moving=True))
    inner = binary_erosion(shot.moving, iterations=2)
    wrong = inner[np.intp(points[1]), np.intp(points[0])] & (errors(points, shot.depth) > 0.2)
    assert inner.sum() > 400
    assert points.shape[1] > 1000
    assert 4 * wrong.sum() < 0.02 * inner.sum()


def test_spherical_views_of_different_sizes():
    """The inside of a ball with a wavy pattern, whose depth follows from the equation of a ray."""
    waves = np.random.default_rng(0).normal(0, 4, (40, 3))
    found, truths = [], []
    for seed, height in enumerate([96, 104, 96, 104, 96]):
        shape, focal, centre = (height, 2 * height), height / np.pi, 0.3 * (seed - 2)
        down, across = (np.indices(shape) + 0.5 - np.reshape(shape, (2, 1, 1)) / 2) / focal
        rays = np.stack(
            [np.sin(across) * np.cos(down), np.sin(down), np.cos(across) * np.cos(down)], -1
        )
        truth = np.sqrt((centre * rays[..., 0]) ** 2 + 9 - centre**2) - centre * rays[..., 0]
        pattern = np.sin((truth[..., None] * rays + [centre, 0, 0]) @ waves.T + np.arange(40))
        from_world = np.eye(4)
        from_world[0, 3] = -centre
        matrix = np.array([[focal, 0, height - 0.5], [0, focal, height / 2 - 0.5], [0, 0, 1]])
        camera = Camera(matrix, shape, from_world, spherical=True)
        grey = np.uint8(np.clip(128 + 8 * pattern.sum(-1), 0, 255))
        found.append(witness(camera, truth, grey, seed))
        truths.append(truth)
    assert_right(matches(found), truths[MIDDLE])


def turned(view, angle):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([angle, 0, 0]).as_matrix()
    camera = dataclasses.replace(view.camera, from_world=turn @ view.camera.from_world)
    return view._replace(camera=camera)


def test_misalignment_is_the_error_of_the_poses_in_pixels():
    own, other = views()[MIDDLE : MIDDLE + 2]
    assert misalignment(own, other)[0] < 0.25
    off = turned(other, 1.5 / other.camera.matrix[1, 1])
    assert misalignment(own, off)[0] == pytest.approx(1.5, abs=0.3)


def test_nothing_is_matched_where_it_would_not_help():
    own, *others = views()
    assert match(own, others) is not None
    assert match(own, [turned(other, 0.015) for other in others]) is None  # rough poses
    assert match(own, [own] * 4) is None  # a camera that stands still
    assert match(own._replace(error=0.001), others) is None  # a dense sensor
    assert match(own._replace(grey=None), others) is None
    assert match(own._replace(depth=0 * own.depth), others) is None
    assert match(own, []) is None
    own, *others = (a._replace(depth=s.depth) for a, s in zip(views(), shots(), strict=True))
    assert match(own, others) is None  # depths that agree already


def test_matches_that_the_measurements_contradict_are_dropped():
    swept = [a._replace(depth=s.depth[::2, ::2]) for a, s in zip(views(), shots(), strict=True)]
    own = swept.pop(MIDDLE)
    assert confirmed(own, swept).size
    assert not confirmed(own._replace(points=own.points * [[1], [1], [1.1]]), swept).size
    assert not confirmed(own, [a._replace(depth=1.1 * a.depth) for a in swept]).size


def test_a_soft_edge_moves_towards_the_edge_in_the_photo():
    v, u = np.indices(SIZE)
    truth, grey = np.where(u < 80, 2.0, 3.0), np.uint8(np.where(u < 80, 60, 180))
    soft = np.float32(np.interp(u, [76, 88], [2, 3]) * (v >= 10))
    v, u = (a[::2, ::2][:, np.r_[:38, 40:80]].ravel() for a in (v, u))  # without the rim
    points = np.float32([u + 0.5, v + 0.5, truth[v, u], 0 * u + 0.01])
    own = views()[0]._replace(depth=soft, grey=grey)
    depth = sharpened(own, points)
    assert not depth[:10].any()
    assert np.abs(depth - truth)[10:].mean() < 0.7 * np.abs(soft - truth)[10:].mean()
    sharp = own._replace(depth=np.float32(truth), grey=0 * grey)
    np.testing.assert_allclose(sharpened(sharp, points), truth, rtol=0.01)
    points[3] = 0.2
    np.testing.assert_allclose(sharpened(own, points), soft, rtol=0.01)
