"""What a single view's cloud keeps, on shapes whose right answer is known."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import ardepth
from ardepth.clouds.selection import on_surface
from ardepth.clouds.surface import Surface
from ardepth.problem.camera import Camera, default_intrinsics
from ardepth.problem.lens import OpenCVLens

KITTI = Camera(np.array([[720, 0, 149.5], [0, 720, 60], [0, 0, 1.0]]))


def road(roll=0.0):
    """Flat ground 1.65 m below the camera, out to 100 m, and its normal."""
    v, u = np.indices((260, 300))
    down = np.cos(roll) * (v - 60) + np.sin(roll) * (u - 149.5)
    depth = np.where(down > 11.9, 720 * 1.65 / np.maximum(down, 1), 0)
    return np.float32(depth), -np.array([np.sin(roll), np.cos(roll), 0])


@pytest.mark.parametrize("blur", [0, 1, 3, 6])
@pytest.mark.parametrize("far", [3.0, 20.0])
def test_flying_pixels_go(blur, far):
    edge = gaussian_filter(np.tile(np.where(np.arange(300) < 150, 1.0, 1 / far), (9, 1)), blur)
    kept = (1 / edge)[on_surface(np.float32(1 / edge), 500)]
    assert np.minimum(np.abs(kept - 1), np.abs(kept / far - 1)).max() < 0.02 + 0.02 * blur
    assert kept.size > 0.9 * edge.size


@pytest.mark.parametrize("roll", [0, 0.2])
def test_a_road_stays_to_its_end_and_faces_up(roll):
    depth, up = road(roll)
    surface = Surface.of(depth, KITTI)
    np.testing.assert_array_equal(surface.keep[:, 30:-30], depth[:, 30:-30] > 0)
    cloud = surface.cloud()
    assert cloud.points[:, 2].max() > 95 and np.quantile(cloud.normals @ up, 0.001) > 0.999


def test_a_noisy_wall_and_a_thin_pole_stay():
    depth = 3 * np.random.default_rng(0).lognormal(0, 0.005, (200, 300))
    depth[:, 100:106] = 2
    keep = on_surface(np.float32(depth), 500)
    assert keep[:, 101:105].all() and keep[:, 110:].mean() > 0.99


def test_what_is_unsure_goes_unless_all_is():
    depth, sparse = np.full((120, 160), 10.0), np.zeros((120, 160))
    sparse[60::4, ::4] = 10
    sigma = np.full(depth.shape, 0.02)
    sigma[:40] = sigma[80:100] = 0.15
    keep = Surface.of(depth, KITTI, None, sigma, sparse).keep
    assert not keep[:40].any() and keep[40:].all()
    assert not Surface.of(1.3 * depth, KITTI, None, sigma, sparse).keep[80:100].any()
    assert Surface.of(depth, KITTI, None, sigma + 0.3, sparse).keep.all()


def test_a_sure_patch_goes_if_it_is_cut_off_from_the_measurements():
    depth, sparse = np.full((120, 160), 10.0), np.zeros((120, 160))
    sparse[60::4, ::4] = 10
    sigma = np.full(depth.shape, 0.02)
    sigma[20:40] = 0.15
    keep = Surface.of(depth, KITTI, None, sigma, sparse).keep
    assert not keep[:40].any() and keep[40:].all()
    assert Surface.of(depth, KITTI, None, sigma).keep[:20].all()
    sigma[20:40, :30] = 0.02  # a wall that rises from the measured ground
    assert Surface.of(depth, KITTI, None, sigma, sparse).keep[:20].all()


def test_a_reduced_fisheye_sees_the_same_wall():
    lens = OpenCVLens((0.05, 0.01, 0.0, 0.0), fisheye=True)
    camera = Camera(
        default_intrinsics((120, 160)) * [[0.6, 1, 1], [1, 0.6, 1], [1, 1, 1]], lens=lens
    )
    whole = Surface.of(np.full((120, 160), 2.0), camera)
    reduced = whole.reduced(6000)
    points = reduced.cloud().points
    assert reduced.camera.lens is None and 4000 < len(points) < 6000
    np.testing.assert_allclose(points[:, 2], 2, rtol=1e-5)
    np.testing.assert_allclose(points[:, 0].max(), whole.cloud().points[:, 0].max(), rtol=0.1)


@pytest.mark.parametrize("prior", ["depth_prior_marigold_v1", "disparity_prior_dpt_large"])
def test_a_real_street_has_a_road_and_no_sky(frames_dir, prior):
    frame = np.load(frames_dir / "kitti/drive0002_005_cam2.npz")
    truth, rgb = frame["depth"], frame["rgb"]
    sparse = truth * (np.random.default_rng(0).random(truth.shape) < 0.1)
    out = ardepth.complete(frame[prior], sparse, keep_zeros="marigold" in prior)
    camera = Camera(np.array([[720, 0, 608], [0, 720, 176], [0, 0, 1.0]]))
    surface = Surface.of(out.depth, camera, rgb, ardepth.uncertainty(out, sparse).sigma, sparse)
    sky = rgb[:80, 200:550].min(-1) > 240
    assert sky.sum() > 5000 and surface.keep[:80, 200:550][sky].mean() < 0.01
    assert surface.depth[surface.keep].max() < 1.25 * sparse.max()
    assert surface.keep[truth > 0].mean() > 0.9 and surface.keep[truth > 35].mean() > 0.6
