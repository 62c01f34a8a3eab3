"""Pictures of one case: Figures 2, 3 and 5, from what `examples` saved."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from ardepth.evaluation.linearity import median_path, trend_error
from ardepth.viz import linearity, maps
from paper_repro.results import label
from paper_repro.studies import COORDINATES

Example = Mapping[str, np.ndarray]
WIDTH = 10.0
ERROR_LIMIT = 15.0


def linearity_panels(example: Example) -> Figure:
    """The same pixels in each coordinate, then in metres, beside the scene and the λ sweep."""
    figure = Figure(figsize=(WIDTH, 4.9), layout="constrained")
    figure.suptitle(str(example["title"]))
    top, bottom = figure.subplots(2, len(COORDINATES) + 1, width_ratios=[1, 1, 1, 1, 1.15])
    truth = example["truth"]
    scale, measured = maps.depth_scale(truth), truth.ravel()[example["pixels"]]
    colours = maps.DEPTH_COLOURS(scale(measured))
    for i, name in enumerate(COORDINATES):
        lam, predicted = float(example["lam"][i]), example["predicted"][i]
        linearity.draw_coordinate(top[i], example["relative"], measured, predicted, lam, colours)
        top[i].set_title(f"{name}, λ = {lam:.3g}\nPearson {example['pearson'][i]:.4f}")
        path = median_path(predicted, measured, merge=True)
        linearity.draw_agreement(bottom[i], predicted, measured, path, colours)
        bottom[i].set_title(f"trend {trend_error(path):.1f} cm, MAE {example['mae'][i]:.3f} m")
        top[i].set_xlabel("prior, spaced by λ")
        if i:
            top[i].set_ylabel("")
            bottom[i].set_ylabel("")
    maps.draw_depth(top[-1], truth, scale)
    top[-1].set_axis_off()
    top[-1].set_title("true depth: the points' colours")
    lams, errors, feasible = (example[f"sweep_{field}"] for field in ("lam", "mae", "feasible"))
    linearity.draw_sweep(bottom[-1], lams, errors, feasible, "held-out MAE (m)")
    bottom[-1].plot(
        example["lam"][-1], example["mae"][-1], "o", color=linearity.ACCENT, label="adaptive fit"
    )
    bottom[-1].set_title("error against λ")
    top[0].lines[0].set_label("fitted line (above), median path (below)")
    keyed = [top[0].lines[0], bottom[0].lines[0], bottom[-1].lines[-1], *bottom[-1].patches[:1]]
    figure.legend(handles=keyed, loc="outside lower center", ncols=4, frameon=False)
    return figure


def paired_maps(example: Example) -> Figure:
    """Depth, error and shaded normals for each method, beside the truth and the measurements."""
    truth, depths, intrinsics = example["truth"], example["depths"], example["intrinsics"]
    count, shape = len(depths) + 1, truth.shape[0] / truth.shape[1]
    strips = shape < 0.5  # such as KITTI's, which get a row for each method and not a column
    rows, columns = (count, 3) if strips else (3, count)
    height = rows * 0.88 * WIDTH / columns * shape + (1.8 if strips else 0.9)
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(str(example["title"]))
    axes = figure.subplots(rows, columns)
    top, middle, bottom = axes.T if strips else axes
    scale = maps.depth_scale(truth)
    for i, depth in enumerate([truth, *depths]):
        depth_image = maps.draw_depth(top[i], depth, scale)
        maps.draw_normals(bottom[i], depth, intrinsics)
    maps.draw_image(middle[0], np.ones((*truth.shape, 3)))
    maps.draw_measurements(middle[0], example["sparse"], scale).set_sizes([1.2])
    name_method, name_map = (Axes.set_ylabel, Axes.set_title)[:: 1 if strips else -1]
    name_method(top[0], "Truth and\nmeasurements", fontsize=7)
    for ax, name in [(top, "depth"), (middle, "input, error"), (bottom, "shaded normals")]:
        name_map(ax[0], name)
    for i, method in enumerate(example["methods"]):
        error_image = maps.draw_error(middle[i + 1], depths[i], truth, ERROR_LIMIT)
        scores = f"{example['mae'][i]:.3f} m, {example['nmed'][i]:.1f}°"
        name_method(top[i + 1], f"{label(method)}\n{scores}", fontsize=7)
    place: dict = {"pad": 0.01, "aspect": 20 if strips else 12}
    place["location"] = "bottom" if strips else "right"
    bar = figure.colorbar(depth_image, ax=top, label="m", **place)
    ticks = bar.ax.xaxis if strips else bar.ax.yaxis
    ticks.set(major_locator=LogLocator(subs=(1, 2, 3, 5)), minor_locator=NullLocator())
    ticks.set_major_formatter("{x:g}")
    figure.colorbar(error_image, ax=middle, label="%, red is too far", **place)
    for ax in figure.axes:
        ax.spines[:].set_visible(False)
    return figure
