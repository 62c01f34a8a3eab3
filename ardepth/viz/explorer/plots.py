"""The explorer's upper row: the linearity diagnostics."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from ardepth.evaluation.linearity import gain_curve, relative_depth
from ardepth.viz import linearity as draw
from ardepth.viz.explorer import layout
from ardepth.viz.explorer.highlight import Highlight
from ardepth.viz.explorer.layers import replace
from ardepth.viz.explorer.study import Outcome

MAX_DOTS = 6000
_LEGEND: dict[str, Any] = {
    "handlelength": 1.4,
    "borderaxespad": 0.2,
    "labelspacing": 0.2,
    "frameon": False,
}


def space_lam_axis(ax: Axes) -> None:
    """Gives the three usual coordinates room, and still reaches the limits of λ."""
    ax.set_xscale("asinh", linear_width=1)
    ticks = (-10, -5, -2, -1, 0, 1, 2, 5, 10)
    ax.set_xticks(ticks, [f"{tick}".replace("-", "−") for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())


class Plots:
    """Anchors in the coordinate, held-out agreement, the gain, and error against λ."""

    def __init__(self, figure: Figure) -> None:
        axes = [figure.add_axes(layout.plot(column)) for column in range(4)]
        self.coordinate, self.agreement, self.gain, self.sweep = axes
        titles = "Anchors in the coordinate", "", "Gain of the response", "Response error against λ"
        for ax, title in zip(axes, titles, strict=True):
            ax.set_title(title, y=1)  # a given position is not searched for at every draw
        space_lam_axis(self.sweep)
        # The first plot's ticks are redrawn at every step, and its labels need not be.
        for axis in (self.coordinate.xaxis, self.coordinate.yaxis):
            axis.label.set_visible(False)
            axis.set_label_coords(0, 0)
        style: dict[str, Any] = {
            "xycoords": "axes fraction",
            "textcoords": "offset points",
            "ha": "center",
            "va": "center",
        }
        self.coordinate.annotate(draw.PRIOR_LABEL, (0.5, 0), (0, -23), **style)
        self.coordinate.annotate(draw.DEPTH_LABEL, (0, 0.5), (-34, 0), rotation=90, **style)
        self._cursor = self.sweep.axvline(0, color=draw.ACCENT, linewidth=1.2)
        self._veil = self.sweep.axvspan(-20, 20, color="white", alpha=0.75, zorder=6)
        self._highlights = {ax: Highlight(ax) for ax in axes[:2]}
        self._points: dict[Axes, tuple[np.ndarray, np.ndarray]] = {}  # pixels and positions
        self._steady: list[Artist] = []
        self._moving: list[Artist] = []

    @property
    def live(self) -> list[Artist]:
        ticks = self.coordinate.xaxis, self.coordinate.yaxis
        return [*self._moving, *ticks, self._cursor, self._veil, *self._highlights.values()]

    def show_trial(self, outcome: Outcome) -> None:
        """Draws what depends on the anchors alone, and fixes the axes for every λ."""
        trial, case = outcome.trial, outcome.trial.case
        sweep, lam = trial.sweep, float(trial.fitted.lam)
        values = case.prior.values.flat[np.concatenate([case.sample, case.order])]
        measured = np.concatenate([case.measured, case.sparse.flat[case.order]])
        self._gain_at = np.quantile(values, np.linspace(0.002, 0.998, 100))
        depth, gain = gain_curve(trial.fitted, self._gain_at)
        name = f"fitted λ = {lam:.2f}".replace("-", "−")
        error = np.interp(lam, sweep.lam, sweep.absrel)
        artists = [
            *draw.draw_gain(self.gain, depth, gain, color="black", ls="--", lw=0.8, label=name),
            *draw.draw_sweep(self.sweep, sweep.lam, sweep.absrel, sweep.feasible, "AbsRel (ratio)"),
            *self.sweep.plot(lam, error, "k*", markersize=8, clip_on=False, label="fitted"),
        ]
        replace(self._steady, artists)
        low, typical, high = np.nanpercentile(gain, [0, 50, 100])
        self.gain.set_ylim(max(low / 3, typical / 100), min(high * 3, typical * 100))
        self.gain.set_xlim(*np.percentile(measured, [0, 99.8]) * (0.9, 1.1))
        self.gain.set_ylabel("dD/dP (m per unit of prior)")
        least, most = np.nanpercentile(sweep.absrel, [0, 100])
        self.sweep.set_ylim(0, 1.4 * min(most, 10 * least) + 1e-6)
        self.gain.legend(loc="upper left", **_LEGEND)
        corner: Any = "lower right" if lam < 0 else "lower left"
        self.sweep.legend(loc=corner, **_LEGEND | {"frameon": True, "edgecolor": "none"})
        held_out = "pixels" if case.subject.has_truth else "anchors"
        self.agreement.title.set_text(f"{case.sample.size:,} held-out {held_out}")
        line = Line2D([], [], color=draw.ACCENT)
        identity = Line2D([], [], color="black", ls="--", lw=0.8)
        labels = [f"medians ({case.bin_width:g} m bins)", "identity"]
        self.agreement.legend([line, identity], labels, loc="upper left", **_LEGEND)
        self.coordinate.legend([line], ["fitted line"], loc="upper left", **_LEGEND)

    def show(self, outcome: Outcome, *, outdated: bool) -> None:
        """Draws what follows λ. `outdated` fades the sweep, which belongs to other anchors."""
        trial, case, response = outcome.trial, outcome.trial.case, outcome.response
        anchors = trial.pixels[:MAX_DOTS]
        coordinate = draw.draw_coordinate(
            self.coordinate,
            relative_depth(response, case.prior.values.flat[anchors]),
            trial.sparse.flat[anchors],
            outcome.calibrated.flat[anchors],
            outcome.lam,
        )
        predicted = outcome.depth.flat[case.sample]
        agreement = draw.draw_agreement(
            self.agreement, predicted, case.measured, outcome.path, draw.BLUE
        )
        gain = draw.draw_gain(self.gain, *gain_curve(response, self._gain_at))
        replace(self._moving, coordinate + agreement + gain)
        for ax, pixels in ((self.coordinate, anchors), (self.agreement, case.sample)):
            (dots,) = ax.collections
            self._points[ax] = pixels, np.ma.filled(dots.get_offsets(), np.nan)
        self._cursor.set_xdata([outcome.lam] * 2)
        self._veil.set_visible(outdated)

    def pixels_within(self, ax: Axes, extents: tuple[float, float, float, float]) -> np.ndarray:
        """Flat indices of the pixels whose dots lie in (left, right, bottom, top) of `ax`."""
        pixels, positions = self._points[ax]
        (x, y), (left, right, bottom, top) = positions.T, extents
        return pixels[(left <= x) & (x <= right) & (bottom <= y) & (y <= top)]

    def highlight(self, selected: np.ndarray) -> None:
        for ax, (pixels, positions) in self._points.items():
            self._highlights[ax].mark(*positions[np.isin(pixels, selected)].T)
