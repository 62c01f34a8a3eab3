"""PCD, LAS and LAZ files."""

import numpy as np
import pytest
from pypcd4 import Encoding, PointCloud

from ardepth.captures import read_views
from ardepth.io.pcd import read_pcd
from ardepth.io.scans import read_scan
from ardepth.priors import Prior
from tests.captures import rig

POINTS = np.random.default_rng(0).random((50, 3))
SURVEY = POINTS + [600_000, 5_400_000, 300]
HEADER = (
    "# .PCD v0.7\nVERSION 0.7\nFIELDS i x y z rgb\nSIZE 4 4 4 4 4\nTYPE F F F F F\n"
    "COUNT 2 1 1 1 1\nWIDTH 25\nHEIGHT 2\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 50\nDATA ascii\n"
)


@pytest.mark.parametrize("colour", ["16744448", "2.3463969e-38"])
def test_text_keeps_survey_precision_and_colour(tmp_path, colour):
    lines = [f"7 7  {x:.4f}\t{y:.4f} {z:.4f} {colour} \n" for x, y, z in SURVEY]
    (tmp_path / "a.pcd").write_text(HEADER + "".join(lines), newline="\r\n")
    np.testing.assert_allclose(read_scan(tmp_path / "a.pcd"), SURVEY, rtol=0, atol=1e-4)
    assert (read_pcd(tmp_path / "a.pcd").photo() == [255, 128, 0]).all()


@pytest.mark.parametrize("form", ["ascii", "binary", "binary_compressed", "las", "laz"])
def test_whole_and_cut_files(tmp_path, form):
    if form.startswith("la"):
        classes = np.where(np.arange(52) < 50, 2, [7, 18] * 26)
        rig.save_las(
            path := tmp_path / f"a.{form}", np.r_[SURVEY, SURVEY[:2]], classification=classes
        )
    else:
        cloud = PointCloud.from_points(SURVEY, [*"xyz"], 3 * [np.float64])
        cloud.save(path := tmp_path / "a.pcd", Encoding(form))
    np.testing.assert_allclose(read_scan(path), SURVEY, rtol=0, atol=1e-4)
    for lost in (120, 500):
        path.write_bytes(path.read_bytes()[:-lost])
        with pytest.raises(ValueError, match=f"{path.name}: is cut short"):
            read_scan(path)


def test_real_files(samples_dir):
    las, laz = (read_scan(samples_dir / f"las/simple.{suffix}") for suffix in ("las", "laz"))
    assert (las == laz).all() and las.min(0).tolist() == pytest.approx(
        [635619.85, 848899.7, 406.59]
    )
    counts = {"car6": 10031, "colored_cloud": 1000, "lamppost": 1771}
    assert {name: len(read_scan(samples_dir / f"pcd/{name}.pcd")) for name in counts} == counts
    path = samples_dir / "pcd/table_scene_mug_stereo_textured.pcd"
    [view] = read_views(depth=path, model=lambda rgb: Prior(rgb[..., 0], "depth"))
    points = read_pcd(path).points[view.sparse > 0]
    np.testing.assert_allclose(
        view.camera.back_project(view.sparse, view.sparse > 0), points, atol=1e-3
    )
