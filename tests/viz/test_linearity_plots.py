import numpy as np
import pytest
from matplotlib.figure import Figure

from ardepth.problem.camera import default_intrinsics
from ardepth.viz import linearity, maps


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("lam", [-9.0, -1.0, 2.0])
def test_an_exact_response_is_straight_and_the_ticks_keep_their_units(ax, lam):
    relative = np.linspace(0.5, 2, 200)
    depth = 3 * (0.7 * relative**lam + 0.3) ** (1 / lam)
    points, line = linearity.draw_coordinate(ax, relative, depth, depth, lam)
    x, y = np.asarray(points.get_offsets()).T
    np.testing.assert_allclose(np.interp(x, *line.get_data()), y, atol=1e-9)
    labels = [float(label.get_text()) for label in ax.get_yticklabels()]
    assert len(labels) >= 3
    np.testing.assert_allclose(np.interp(ax.get_yticks(), y, depth), labels, rtol=0.02)


def test_each_infeasible_run_is_shaded(ax):
    feasible = np.array([False, True, True, False, False])
    linearity.draw_sweep(ax, np.arange(-2.0, 3), np.ones(5), feasible, "AbsRel")
    assert [(p.get_x(), p.get_width()) for p in ax.patches] == [(-2, 0.5), (0.5, 1.5)]


def test_a_floor_is_lit_more_than_a_ceiling(ax):
    rows = np.arange(40.0)[:, None] + np.zeros((1, 40))
    image = maps.draw_normals(ax, 20 / np.abs(rows - 19.5), default_intrinsics((40, 40)))
    shading = image.get_array()
    assert shading[30, 20] > 0.8 and shading[10, 20] < 0.2 and shading.mask[0].all()
