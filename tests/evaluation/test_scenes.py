import numpy as np
import pytest
from scipy.special import boxcox

from ardepth.evaluation.scenes import SCENES, generate_scene
from ardepth.problem.camera import default_intrinsics
from ardepth.synthetic.priors import simulate_prior
from ardepth.synthetic.raycast import box, cast, ellipsoid, plane


def test_cast_points_lie_on_their_shapes():
    size = (41, 61)
    camera = default_intrinsics(size)
    shapes = [plane((0, 1, 0), 1.5), ellipsoid((-1, 0, 4), (1, 1, 1)), box((1.5, 0, 5), (1, 1, 2))]
    depth, labels = cast(shapes, size, camera, np.eye(3))
    rows, columns = np.indices(size)
    points = (
        np.stack([columns, rows, 0 * rows + 1], -1) @ np.linalg.inv(camera).T * depth[..., None]
    )
    np.testing.assert_allclose(points[labels == 0][:, 1], 1.5, rtol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(points[labels == 1] - (-1, 0, 4), axis=1), 1, 1e-4)
    np.testing.assert_allclose(
        np.abs((points[labels == 2] - (1.5, 0, 5)) * (2, 2, 1)).max(1), 1, 1e-4
    )
    assert set(labels.flat) == {0, 1, 2, 3} and not depth[labels == 3].any()


@pytest.mark.parametrize("kind", SCENES)
def test_scenes_are_labelled_and_the_same_at_every_size(kind):
    small, large = (generate_scene(kind, size, seed=2) for size in [(45, 61), (135, 183)])
    assert "simulated" in small.name and list(small.priors) == ["simulated"]
    assert small.rgb.shape == (45, 61, 3) and (small.depth == 0).any() == (kind == "outdoor")
    assert np.isclose(large.depth[1::3, 1::3], small.depth, rtol=1e-3).mean() > 0.995
    np.testing.assert_array_equal(small.priors["simulated"].values > 0, small.depth > 0)


@pytest.mark.parametrize("lam", [-1.0, 0.0, 2.0])
def test_the_simulated_prior_is_affine_in_its_coordinate_apart_from_its_errors(lam):
    depth = generate_scene("room", (96, 128)).depth

    def misfit(**errors):
        settings = {"drift": 0, "object_offset": 0, "softness": 0} | errors
        prior = simulate_prior(depth, lam=lam, **settings)
        return 1 - np.corrcoef(boxcox(prior.ravel(), lam), boxcox(depth.ravel(), lam))[0, 1]

    assert misfit() < 1e-8
    assert min(misfit(drift=0.04), misfit(object_offset=0.03), misfit(softness=3)) > 1e-4
