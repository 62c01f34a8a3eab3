import numpy as np

from ardepth.viz.preview import draw_preview


def test_a_preview_in_millimetres_has_plain_ticks_and_a_grey_photo():
    depth = np.tile(np.repeat([1000.0, 16000], 20), (30, 1))
    photo = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    figure = draw_preview(photo, depth, depth, depth < 0, "", depth)
    ticks = [label.get_text() for label in figure.axes[-1].get_yticklabels()]
    assert ticks == ["1000", "2000", "4000", "8000", "16000"]
    assert figure.axes[0].images[0].get_array().ndim == 2
