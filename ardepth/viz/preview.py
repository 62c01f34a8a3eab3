"""One picture to judge a completed frame by: what went in, beside what came out."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ardepth.problem.measurements import reduce_measurements
from ardepth.runtime.atomic import atomic_write
from ardepth.viz.maps import DEPTH_COLOURS, depth_label, depth_scale, draw_depth, draw_image

SIDE = 640  # pixels along a panel's longer side, at most
DOTS = 0.15  # measurements that cover less of their map than this are drawn as dots
_OVERLAY = DEPTH_COLOURS.with_extremes(bad=(0, 0, 0, 0))


def draw_preview(
    view: np.ndarray,
    sparse: np.ndarray,
    depth: np.ndarray,
    rejected: np.ndarray,
    title: str,
    prior: np.ndarray | None = None,
) -> Figure:
    """Draws four panels: the measurements, the `rejected` ones, the prior and the depth.

    `view` is the background of the first two: the photo, or else the prior.
    """
    step = -(-max(depth.shape) // SIDE)
    view, prior, depth = (
        a[::step, ::step] for a in (view, view if prior is None else prior, depth)
    )
    height, width = depth.shape
    count, scale = np.count_nonzero(sparse), depth_scale(depth)
    sparse = reduce_measurements(sparse, depth.shape)

    aspect = np.clip(height / width, 0.1, 2)
    grid, side = ((4, 1), 11) if aspect < 0.4 else ((1, 4), 4) if aspect > 1.2 else ((2, 2), 6.4)
    figure = Figure(
        (grid[1] * side + 1, grid[0] * (side * aspect + 0.4) + 0.4), layout="constrained"
    )
    first, second, third, fourth = axes = figure.subplots(*grid).ravel()
    grey = view.mean(2) if view.ndim == 3 else view  # a photo's colours would be taken for depths
    for ax, strength in ((first, 0.7), (second, 0.5)):
        draw_image(ax, grey, cmap="gray", alpha=strength)
        ax.set_autoscale_on(False)
    if np.mean(sparse > 0) < DOTS:
        u, v = _positions(sparse > 0, depth.shape)
        size = np.clip(6000 / max(u.size, 1), 3, 30)
        first.scatter(u, v, size, sparse[sparse > 0], cmap=_OVERLAY, norm=scale, linewidths=0)
    else:
        whole = -0.5, width - 0.5, height - 0.5, -0.5
        style = {"cmap": _OVERLAY, "norm": scale, "extent": whole, "interpolation": "nearest"}
        draw_image(first, np.ma.masked_less_equal(sparse, 0), alpha=0.6, **style)
    u, v = _positions(rejected, depth.shape)
    second.plot(
        u, v, "x" if u.size < 200 else ".", color="red", markersize=6 if u.size < 200 else 1
    )
    draw_image(third, _ranks(prior, depth) if prior.ndim == 2 else prior, cmap=DEPTH_COLOURS)
    bar = figure.colorbar(draw_depth(fourth, depth, scale), ax=axes, shrink=0.8, aspect=40)
    ticks = np.geomspace(*bar.mappable.get_clim(), 5)
    bar.set_ticks(list(ticks), labels=[depth_label(tick) for tick in ticks])
    bar.minorticks_off()
    first.set_title(f"{count:,} measurements over the {'photo' if view.ndim == 3 else 'prior'}")
    second.set_title(f"{u.size:,} set aside (red)")
    third.set_title("Prior, coloured by rank")
    fourth.set_title("Completed depth (grey: none)")
    figure.suptitle(title, parse_math=False)
    return figure


def _positions(mask: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """The columns and rows of a mask's cells, in an image of size `shape`."""
    axes = zip(np.nonzero(mask), shape, mask.shape, strict=True)
    return [(index + 0.5) * new / old - 0.5 for index, new, old in axes][::-1]


def _ranks(prior: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The ranks of the prior's values, oriented to rise with depth, as a prior has no units."""
    known = np.isfinite(prior) & (depth > 0)
    ranks = np.searchsorted(np.sort(prior[known]), prior).astype(float)
    rising = np.sum((ranks[known] - ranks[known].mean()) * np.log(depth[known])) >= 0
    return np.where(known, ranks if rising else -ranks, np.nan)


def save_preview(path: Path, figure: Figure) -> None:
    """Writes the picture atomically."""
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=100)
