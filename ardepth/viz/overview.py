"""The method at a glance, on one frame with true depth."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, ScalarFormatter

from ardepth.evaluation.frames import Frame
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import Observation
from ardepth.viz.maps import depth_scale, draw_depth, draw_error, draw_image, draw_measurements

ERROR_LIMIT = 15.0


def draw_overview(
    frame: Frame,
    prior: np.ndarray,
    observation: Observation,
    responses: Mapping[str, Callable],
    stages: dict[str, np.ndarray],
    title: str,
) -> Figure:
    """The inputs, the `responses` and the last stage's depth, above each stage's error."""
    figure = Figure(figsize=(14, 6.4), layout="constrained")
    figure.suptitle(title, fontsize=14)
    top, bottom = figure.subfigures(2, squeeze=False)[:, 0]
    measured, relative, fitted, completed = top.subplots(1, 4)
    sparse, scored = observation
    scale = depth_scale(frame.depth)

    if frame.rgb is not None:
        draw_image(measured, frame.rgb, alpha=0.55)
    draw_measurements(measured, sparse, scale)
    measured.set_title(f"In: {np.count_nonzero(sparse):,} measurements")
    draw_depth(relative, prior, depth_scale(prior))
    relative.set_title("In: a prior, in an unknown coordinate")
    _draw_responses(fitted, prior, sparse, responses)
    bar = top.colorbar(draw_depth(completed, [*stages.values()][-1], scale), label="depth (m)")
    bar.set_ticks(LogLocator(subs=(1, 2, 5)))
    bar.formatter = ScalarFormatter()
    bar.minorticks_off()
    completed.set_title("Out: dense metric depth")

    axes = bottom.subplots(1, len(stages), squeeze=False)[0]
    for ax, (name, depth) in zip(axes, stages.items(), strict=True):
        image = draw_error(ax, depth, frame.depth, ERROR_LIMIT)
        ax.set_title(f"{name}\nAbsRel {absrel(depth, frame.depth, scored):.4f}")
    bottom.colorbar(image, ax=axes, label="depth error (%); red is too far", extend="both")
    return figure


def _draw_responses(
    ax: Axes, prior: np.ndarray, sparse: np.ndarray, responses: Mapping[str, Callable]
) -> None:
    measured = (sparse > 0) & (prior > 0)
    ax.scatter(prior[measured], sparse[measured], 6, "0.6", linewidths=0, label="measurements")
    values = np.linspace(prior[measured].min(), prior[measured].max(), 200)
    for name, response in responses.items():
        depth = np.ma.masked_less_equal(response(values), 0)
        ax.plot(values, depth, label=name)
    ax.set(xlabel="prior", ylabel="depth (m)", title="The response maps one to the other")
    ax.legend(frameon=False, fontsize=9)
