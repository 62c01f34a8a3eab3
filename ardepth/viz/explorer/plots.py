"""The four plots of the linearity diagnostics."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.transforms import Bbox

from ardepth.evaluation.linearity import gain_curve, relative_depth
from ardepth.evaluation.metrics import absrel
from ardepth.viz import linearity as draw
from ardepth.viz.explorer.pictures import MAX_DOTS, highlight
from ardepth.viz.explorer.study import Outcome

NAMES = ("coordinate", "agreement", "gain", "sweep")


class Plots:
    """The four plots. The constructor draws their fixed parts, and `show` the parts that move."""

    def __init__(self, axes: list[Axes], outcome: Outcome) -> None:
        self.axes = self.coordinate, self.agreement, self.gain, self.sweep = axes
        self.scatters = {self.coordinate: "prior", self.agreement: "predicted"}
        self._trial, sampling = outcome.trial, outcome.sampling
        self._own = outcome.result.stage == "default"  # it has a response of its own
        self._moving: list[Artist] = []
        self._dots: dict[Axes, np.ndarray] = {}
        held_out = "measurements" if sampling.holds_out else "pixels"
        titles = ["Measurements in the coordinate", f"{sampling.sample.size:,} held-out {held_out}"]
        titles += ["Gain of the response", "Response error against λ"]
        for ax, title in zip(axes, titles, strict=True):
            ax.set_title(title, y=1)  # a given position is not searched for at every draw

        # These axes' ticks are redrawn at every step, and their labels need not be.
        self._ticks = self.coordinate.xaxis, self.coordinate.yaxis, self.agreement.xaxis
        prior = "prior, in its own units" if self._own else draw.PRIOR_LABEL
        labels = prior, "depth (m), spaced by λ", "predicted depth (m)"
        style: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        for axis, label in zip(self._ticks, labels, strict=True):
            axis.label.set_visible(False)
            axis.set_label_coords(0, 0)
            y = axis is self.coordinate.yaxis
            at, offset = ((0, 0.5), (-34, 0)) if y else ((0.5, 0), (0, -23))
            axis.axes.annotate(label, at, offset, "axes fraction", rotation=90 * y, **style)
        self.agreement.xaxis.set_major_locator(MaxNLocator(4))
        line, dashes = Line2D([], [], color=draw.ACCENT), Line2D([], [], color="k", ls="--", lw=0.8)
        self.coordinate.legend([line], ["the default's response" if self._own else "response"])
        self.agreement.legend([line, dashes], ["medians", "identity"])

        values = sampling.prior.values.flat[np.concatenate([sampling.sample, sampling.order])]
        self._gain_at = np.quantile(values, np.linspace(0.002, 0.998, 100))
        curves = [self._gain_curve(outcome)] * self._own
        if sampling.suits_paper:
            curves.append(gain_curve(self._trial.fitted, self._gain_at))
            draw.draw_gain(self.gain, *curves[-1], color="k", ls="--", lw=0.8)
            self.gain.legend([dashes], ["the paper's, with λ fitted"])
            self._draw_sweep(outcome)
        else:
            self.sweep.text(0.5, 0.5, "needs a positive prior", ha="center")
            self.sweep.set_axis_off()
        draw.draw_gain(self.gain, *np.zeros((2, 0)))
        depths = np.concatenate([sampling.truth.flat[sampling.sample], outcome.dots("prior")[2]])
        self.gain.set_xlim(*np.percentile(depths, [0, 99.8]) * (0.9, 1.1))
        gains = np.concatenate([gain for _, gain in curves])
        low, usual, high = np.percentile(gains[gains > 0] if any(gains > 0) else 1, [0, 90, 100])
        self.gain.set_ylim(max(low / 3, usual / 300), min(high * 3, usual * 30))
        self.gain.set_ylabel("dD/dP (m per unit of prior)")

    def show(self, outcome: Outcome) -> list[Artist]:
        """Draws what follows the sliders, and returns it."""
        for artist in self._moving:
            artist.remove()
        result, sampling = outcome.result, outcome.sampling
        pixels, prior, measured = (a[:MAX_DOTS] for a in outcome.dots("prior"))
        relative = result.relative(sampling.prior.values, pixels)
        coordinate = draw.draw_coordinate(
            self.coordinate, relative, measured, result.calibrated.flat[pixels], result.lam
        )
        _, predicted, true = outcome.dots("predicted")
        agreement = draw.draw_agreement(self.agreement, predicted, true, result.path, draw.BLUE)
        low, high = np.percentile(predicted[predicted > 0] if predicted.any() else true, [0, 99.5])
        left, right = self.agreement.get_xlim()
        self.agreement.set_xlim(min(left, 0.95 * low), max(right, 1.02 * high))
        self._moving = (
            coordinate + agreement + draw.draw_gain(self.gain, *self._gain_curve(outcome))
        )
        for ax, axis in self.scatters.items():
            self._dots[ax] = dots = np.ma.filled(ax.collections[0].get_offsets(), np.nan)
            chosen = np.isin(outcome.dots(axis)[0][:MAX_DOTS], outcome.selected)
            self._moving += highlight(ax, *dots[chosen].T)
        if self._own:  # its dots are placed by their calibrated depth
            x, ticks = self._dots[self.coordinate][:, 0], self.coordinate.get_xticks()
            labels = np.interp(ticks, np.sort(x), prior[np.argsort(x)])
            self.coordinate.set_xticks(ticks, [f"{label:.3g}" for label in labels])
        elif sampling.suits_paper:
            self._moving.append(self.sweep.axvline(result.lam, color=draw.ACCENT, linewidth=1.2))
        if outcome.trial is not self._trial:  # the sweep belongs to other measurements
            self._moving.append(self.sweep.axvspan(-20, 20, color="white", alpha=0.75, zorder=6))
        return [*self._moving, *self._ticks]

    def selection(self, ax: Axes, box: Bbox, outcome: Outcome) -> tuple | None:
        """`Settings.select` for the dots in a box of `ax`, in values that do not depend on λ."""
        inside = ((box.min <= self._dots[ax]) & (self._dots[ax] <= box.max)).all(axis=1)
        if not inside.any():
            return None
        x, y = (a[:MAX_DOTS][inside] for a in outcome.dots(self.scatters[ax])[1:])
        limits = np.array([x.min(), x.max(), y.min(), y.max()])
        limits += 1e-4 * np.abs(limits) * (-1, 1, -1, 1)  # more than the rounding takes away
        return self.scatters[ax], *(float(f"{limit:.5g}") for limit in limits)

    def _gain_curve(self, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
        if not self._own:
            return gain_curve(outcome.response, self._gain_at)
        x, depth = self._gain_at, np.asarray(outcome.response(self._gain_at))
        if outcome.sampling.suits_paper:  # in the units of the paper's, which is drawn beside it
            x = relative_depth(self._trial.fitted, x)
        x, first = np.unique(x[depth > 0], return_index=True)
        depth = depth[depth > 0][first]
        return (depth[1:] + depth[:-1]) / 2, np.abs(np.diff(depth) / np.diff(x))

    def _draw_sweep(self, outcome: Outcome) -> None:
        ax, sampling = self.sweep, outcome.sampling
        sweep, fitted = self._trial.sweep, self._trial.fitted
        ax.set_xscale("asinh", linear_width=1)
        ticks = (-10, -3, -1, 0, 1, 3, 10)
        ax.set_xticks(ticks, [f"{tick}".replace("-", "−") for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())
        draw.draw_sweep(ax, sweep.lam, sweep.absrel, sweep.feasible, "AbsRel (ratio)")
        marks: list[Any] = [("fitted", "k*", fitted.lam, fitted(sampling.prior.values))]
        marks += [("default's", "gD", outcome.lam, outcome.result.calibrated)] * self._own
        errors = [absrel(depth, sampling.truth, sampling.scored) for *_, depth in marks]
        for (label, style, lam, _), error in zip(marks, errors, strict=True):
            ax.plot(lam, error, style, ms=6, clip_on=False, label=label)
        least, most = np.nanpercentile(sweep.absrel, [0, 100])
        ax.set_ylim(0, 1.4 * max(min(most, 10 * least), *errors) + 1e-6)
        ax.legend(loc="lower right" if fitted.lam < 0 else "lower left")
