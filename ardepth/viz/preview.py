"""One picture to judge a completed frame by: what went in, beside what came out."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ardepth.problem.measurements import reduce_measurements
from ardepth.runtime.atomic import atomic_write
from ardepth.viz.maps import depth_scale, draw_anchors, draw_depth, draw_image

SIDE = 640  # pixels along a panel's longer side, at most
DOTS = 0.03  # measurements that cover less of their map than this are drawn as dots


def draw_preview(
    view: np.ndarray, sparse: np.ndarray, depth: np.ndarray, rejected: np.ndarray, title: str
) -> Figure:
    """The photo or prior `view`, the measurements (`rejected` ones in red), and the depth."""
    step = -(-max(depth.shape) // SIDE)
    view, depth = view[::step, ::step], depth[::step, ::step]
    height, width = depth.shape
    count = np.count_nonzero(sparse)
    sparse = reduce_measurements(sparse, depth.shape)
    scale = depth_scale(depth)

    wide, aspect = width > 2 * height, np.clip(height / width, 0.1, 2)
    size = (8, 21 * aspect + 1.3) if wide else (14, 4.2 * aspect + 0.8)
    figure = Figure(size, layout="constrained")
    first, second, third = axes = figure.subplots(*((3, 1) if wide else (1, 3)))
    draw_image(first, view, cmap="gray")
    if np.mean(sparse > 0) < DOTS:
        draw_depth(second, np.zeros(sparse.shape), scale)
        draw_anchors(second, sparse, scale)
    else:
        draw_depth(second, sparse, scale)
    rows, columns = (
        (index + 0.5) * new / old - 0.5
        for index, new, old in zip(np.nonzero(rejected), sparse.shape, rejected.shape, strict=True)
    )
    marker = 5 if rows.size < 200 else 1
    second.plot(columns, rows, "x", color="red", markersize=marker, scalex=False, scaley=False)
    second.set_aspect(height / width * sparse.shape[1] / sparse.shape[0])
    bar = figure.colorbar(draw_depth(third, depth, scale), ax=axes, shrink=0.8, aspect=30)
    ticks = np.geomspace(*bar.mappable.get_clim(), 5)
    bar.set_ticks(list(ticks), labels=[f"{tick:.4g}" for tick in ticks])
    bar.minorticks_off()
    first.set_title("Photo" if view.ndim == 3 else "Prior")
    second.set_title(f"{count:,} measurements, {rows.size:,} set aside (red)")
    third.set_title("Completed depth (grey: none)")
    figure.suptitle(title, parse_math=False)
    return figure


def save_preview(path: Path, figure: Figure) -> None:
    """Writes the picture atomically."""
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=100)
