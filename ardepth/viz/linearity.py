"""Plots of the linearity diagnostics. Each draws on the caller's Axes and returns its artists."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator
from scipy.special import boxcox, inv_boxcox

from ardepth.evaluation.linearity import MedianPath

# From Okabe and Ito's palette, which stays distinct under colour blindness.
ACCENT, BLUE, GREY = "#D55E00", "#0072B2", "0.45"
COORDINATES = {-1.0: "disparity", 0.0: "log", 1.0: "depth"}
PRIOR_LABEL, DEPTH_LABEL = "prior (relative depth), spaced by λ", "measured depth (m), spaced by λ"


def draw_points(ax: Axes, x: np.ndarray, y: np.ndarray, colours: Any = GREY) -> Artist:
    """Dots that shrink as they get more. `colours` is one colour, or one for each."""
    size = np.clip(6000 / max(len(x), 1), 3, 20)
    return ax.scatter(x, y, size, color=colours, linewidths=0, rasterized=True)


def draw_coordinate(
    ax: Axes,
    relative: np.ndarray,
    measured: np.ndarray,
    predicted: np.ndarray,
    lam: float,
    colours: Any = GREY,
) -> list[Artist]:
    """Measured depth against the prior with both axes spaced by T_λ, and the fitted line.

    `relative` is the prior as relative depth, and `predicted` a fit in this coordinate at the same
    points, 0 where it has no depth. The ticks keep their own units. The points' artist comes first.
    """
    x_unit, y_unit = float(np.median(relative)), float(np.median(measured))
    x, y = boxcox(relative / np.float64(x_unit), lam), boxcox(measured / np.float64(y_unit), lam)
    ends = np.flatnonzero(predicted > 0)
    ends = ends[[x[ends].argmin(), x[ends].argmax()]] if ends.size else ends
    points = draw_points(ax, x, y, colours)
    line = ax.plot(
        x[ends], boxcox(predicted[ends] / y_unit, lam), color=ACCENT, label="fitted line"
    )
    ax.set_xlim(_tick_coordinate(ax.xaxis, x, x_unit, lam))
    ax.set_ylim(_tick_coordinate(ax.yaxis, y, y_unit, lam))
    ax.set_xlabel(PRIOR_LABEL)
    ax.set_ylabel(DEPTH_LABEL)
    return [points, *line]


def draw_agreement(
    ax: Axes, predicted: np.ndarray, measured: np.ndarray, path: MedianPath, colours: Any = GREY
) -> list[Artist]:
    """Measured against predicted depth, with the median path and identity. The points come first.

    The limits follow `measured` alone, so they are the same for every prediction.
    """
    limits = _padded(measured.min(), np.percentile(measured, 99.8))
    artists = [
        draw_points(ax, np.where(predicted > 0, predicted, np.nan), measured, colours),
        *ax.plot(limits, limits, color="black", linewidth=0.8, linestyle="--", label="identity"),
        *ax.plot(*path, color=ACCENT, linewidth=1.8, label="median path"),
    ]
    ax.set(xlim=limits, ylim=limits, xlabel="predicted depth (m)", ylabel="measured depth (m)")
    return artists


def draw_gain(ax: Axes, depth: np.ndarray, gain: np.ndarray, **style: Any) -> list[Artist]:
    """A `gain_curve`, on a logarithmic axis; `style` goes to `Axes.plot`."""
    if ax.get_yscale() != "log":
        ax.set(yscale="log", xlabel="depth (m)", ylabel="gain dD/dP (m per unit of prior)")
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
        ax.yaxis.set_major_formatter("{x:g}")
    style.setdefault("color", ACCENT)
    return [*ax.plot(depth, gain, **style)]


def draw_sweep(
    ax: Axes, lams: np.ndarray, errors: np.ndarray, feasible: np.ndarray, label: str
) -> list[Artist]:
    """An error, named by `label`, against increasing λ, with the infeasible range shaded."""
    artists: list[Artist] = [*ax.plot(lams, errors, color=BLUE)]
    edges = np.concatenate([lams[:1], (lams[1:] + lams[:-1]) / 2, lams[-1:]])
    changes = np.flatnonzero(np.diff(np.concatenate([[True], feasible, [True]])))
    for i, span in enumerate(edges[changes].reshape(-1, 2)):
        artists.append(ax.axvspan(*span, color="0.88", lw=0, label=None if i else "infeasible"))
    for lam, name in COORDINATES.items():
        artists += [
            ax.axvline(lam, color=GREY, linewidth=0.6, linestyle=":"),
            ax.annotate(
                name, (lam, 0.98), xycoords=ax.get_xaxis_transform(), rotation=90,
                ha="right", va="top", color=GREY, fontsize="small",
            ),
        ]  # fmt: skip
    ax.set(xlim=(lams[0], lams[-1]), xlabel="coordinate λ (no unit)", ylabel=label)
    return artists


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = 0.05 * (high - low) or 0.05
    return low - margin, high + margin


def _tick_coordinate(axis: Axis, z: np.ndarray, unit: float, lam: float) -> tuple[float, float]:
    """Labels an axis of z = T_λ(value / unit) with round values, and returns its limits."""
    low, high = z.min(), z.max()
    values = unit * inv_boxcox(low + (high - low) * np.array([0.04, 0.35, 0.65, 0.96]), lam)
    digits = int(np.clip(np.ceil(1.5 - np.log10(max(1 - values[0] / values[-1], 1e-6))), 2, 5))
    values = np.unique([float(f"{value:.{digits}g}") for value in values])
    axis.set_ticks(boxcox(values / unit, lam), [f"{value:g}" for value in values])
    return _padded(low, high)
