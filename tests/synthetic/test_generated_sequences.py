"""A generated sequence's depth, photos and poses must describe one world."""

import numpy as np
import pytest
from scipy import ndimage

from ardepth.synthetic.sequences import generate_sequence

SIZE = 120, 160


def seen_from(source, target):
    """Where `source`'s pixels fall in `target`, as (row, column), and their depth there."""
    v, u = np.indices(SIZE)
    rays = np.stack([u, v, np.ones(SIZE)], -1) @ np.linalg.inv(source.intrinsics).T
    move = np.linalg.inv(target.pose) @ source.pose
    points = (rays * source.depth[..., None]) @ move[:3, :3].T + move[:3, 3]
    u, v, z = np.moveaxis(points @ target.intrinsics.T, -1, 0)
    return np.stack([v / z, u / z]), z


@pytest.mark.parametrize("scene", ["room", "thin", "curved"])
def test_frames_agree_on_depth_and_texture_but_not_on_the_figure(scene):
    first, *_, last = generate_sequence(8, SIZE, scene=scene, moving=True)
    assert np.linalg.norm(first.pose[:3, 3] - last.pose[:3, 3]) > 0.2
    where, z = seen_from(first, last)
    depth, grey = (
        ndimage.map_coordinates(image, where, order=1, cval=np.nan)
        for image in (last.depth, last.rgb.mean(-1))
    )
    agree = np.abs(depth / z - 1) < 0.002
    assert agree[~first.moving & np.isfinite(depth)].mean() > 0.7
    assert first.moving.mean() > 0.02 and agree[first.moving].mean() < 0.05
    mine = first.rgb.mean(-1)
    beside = np.abs(mine - np.roll(mine, 2, 1))[agree].mean()
    assert np.abs(grey - mine)[agree].mean() < beside / 3


def test_the_prior_flickers_and_the_seed_fixes_everything():
    first, second = generate_sequence(2, SIZE, speed=0)
    np.testing.assert_array_equal(first.depth, second.depth)
    assert 0.01 < np.log(first.prior / second.prior).std() < 0.1
    again = next(generate_sequence(10**9, SIZE))
    assert again.prior.dtype == again.depth.dtype == np.float32 and not again.moving.any()
    np.testing.assert_array_equal(again.prior, first.prior)
    assert not np.array_equal(next(generate_sequence(1, SIZE, seed=1)).depth, first.depth)
