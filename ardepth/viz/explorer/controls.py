"""The explorer's sliders, choices and buttons."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.widgets import Button, RadioButtons, Slider

from ardepth.paper.completion import PAPER_WEIGHT
from ardepth.paper.response import LAM_LIMIT
from ardepth.viz.explorer import layout
from ardepth.viz.explorer.plots import space_lam_axis
from ardepth.viz.explorer.settings import MAX_NOISE, Stage
from ardepth.viz.explorer.study import Outcome
from ardepth.viz.explorer.subject import Subject
from ardepth.viz.linearity import ACCENT, BLUE, COORDINATES

SNAP = 0.03  # λ sticks to a mark within this distance
WEIGHT_EXPONENTS = (-7, 1)
_LONGEST_NAME = 20


class Controls:
    """Each control calls `change` with the settings that it stands for."""

    def __init__(
        self,
        figure: Figure,
        subject: Subject,
        change: Callable[..., None],
        actions: Mapping[str, Callable[[], Any]],
    ) -> None:
        self._figure, self._change = figure, change
        self.choices: dict[str, RadioButtons] = {}
        self.sliders: dict[str, Slider] = {}
        self.buttons: dict[str, Button] = {}
        self._names: dict[str, Sequence[str]] = {}
        self._most_anchors = 1

        self._add_lam_slider()
        first = len(figure.axes)
        self._add_button("Fit λ", layout.FIT_BUTTON, lambda: change(lam=None))
        lists = {
            "stage": ("Stage", get_args(Stage)),
            "use_prior": ("Prior", [*subject.frame.priors]),
            "pattern": ("Pattern", subject.patterns),
        }
        self._top = 0.99
        row = min(0.026, 0.56 / sum(len(names) + 2 for _, names in lists.values()))
        for field, (heading, names) in lists.items():
            self._add_choice(field, heading, names, row)
        self._add_slider("anchors", "Anchors", (0, 1), self._count)
        self._add_slider("noise", "Noise", (0, MAX_NOISE), lambda value: round(value, 3))
        for field, label in (("data_weight", "Data weight"), ("laplacian_weight", "Laplacian wt.")):
            self._add_slider(field, label, WEIGHT_EXPONENTS, lambda x: float(f"{10**x:.0e}"))
        for label, action in actions.items():
            self._add_button(label, self._next(0.037, gap=0.008), action)
        self.panel = figure.axes[first:]  # what a saved figure leaves out

    @property
    def live(self) -> list[Artist]:
        """The parts of the sliders that move."""
        parts = ((s.poly, s.valtext, *s.ax.lines) for s in self.sliders.values())
        return [artist for part in parts for artist in part]

    @property
    def dragging(self) -> bool:
        return any(slider.drag_active for slider in self.sliders.values())

    def show(self, outcome: Outcome) -> None:
        """Moves every control to what was computed."""
        settings, case = outcome.settings, outcome.trial.case
        self._most_anchors = max(case.order.size, 2)
        count = min(settings.anchors or case.order.size, case.order.size)
        positions = {
            "lam": (outcome.lam, f"{outcome.lam:.2f}".replace("-", "−")),
            "anchors": (math.log(count, self._most_anchors), f"{outcome.trial.pixels.size:,}"),
            "noise": (settings.noise, f"{100 * settings.noise:.1f}%"),
        }
        for field in ("data_weight", "laplacian_weight"):
            weight = settings.weights.get(field)
            exponent = math.log10(max(PAPER_WEIGHT if weight is None else weight, 1e-30))
            positions[field] = exponent, "auto" if weight is None else f"{weight:g}"
        for field, (position, text) in positions.items():
            slider = self.sliders[field]
            slider.eventson = False
            slider.set_val(min(max(position, slider.valmin), slider.valmax))
            slider.eventson = True
            slider.valtext.set_text(text)
        chosen = {field: case.choose(field, settings) for field in ("use_prior", "pattern")}
        for field, name in (chosen | {"stage": settings.stage}).items():
            radio = self.choices[field]
            radio.eventson = False
            radio.set_active(self._names[field].index(name))
            radio.eventson = True

    def _count(self, position: float) -> int | None:
        return None if position > 0.99 else round(self._most_anchors**position)

    def _next(self, height: float, gap: float) -> layout.Rectangle:
        """The next free place in the column."""
        self._top -= gap + height
        return layout.SIDE, self._top, layout.SIDE_WIDTH, height

    def _add_lam_slider(self) -> None:
        def snapped(lam: float) -> float:
            return next((mark for mark in COORDINATES if abs(lam - mark) < SNAP), round(lam, 2))

        ax = self._figure.add_axes(layout.LAM_SLIDER)
        slider = self._slide(ax, "lam", "Coordinate λ", (-LAM_LIMIT, LAM_LIMIT), snapped)
        slider.poly.set_visible(False)
        slider.label.set(fontweight="bold", fontsize=9.5)
        slider.valtext.set(fontweight="bold", fontsize=11, color=ACCENT)
        ax.lines[-1].set(markersize=12, markerfacecolor=ACCENT, markeredgecolor="white")
        space_lam_axis(ax)
        for tick, label in zip(ax.get_xticks(), ax.get_xticklabels(), strict=True):
            name = COORDINATES.get(tick)
            ax.vlines(tick, 0.1, 0.9 if name else 0.25, "black" if name else "0.5", lw=0.8)
            text = f"{label.get_text()} {name}" if name else label.get_text()
            ax.text(tick, 0, text, ha="center", va="top", fontweight="bold" if name else "normal")
        ax.set_ylim(0, 1)

    def _add_slider(
        self, field: str, label: str, limits: tuple[float, float], convert: Callable[[float], Any]
    ) -> None:
        ax = self._figure.add_axes(self._next(0.026, gap=0.028))
        slider = self._slide(ax, field, label, limits, convert)
        slider.label.set(position=(0, 1), ha="left", va="bottom")
        slider.valtext.set(position=(1, 1), ha="right", va="bottom")

    def _slide(
        self,
        ax: Axes,
        field: str,
        label: str,
        limits: tuple[float, float],
        convert: Callable[[float], Any],
    ) -> Slider:
        slider = Slider(ax, label, *limits, valfmt="%g", initcolor="none", color=BLUE)
        slider.drawon = False
        slider.on_changed(lambda value: self._change(**{field: convert(float(value))}))
        self.sliders[field] = slider
        return slider

    def _add_choice(self, field: str, heading: str, names: Sequence[str], row: float) -> None:
        left, bottom, width, height = self._next(row * (len(names) + 1), gap=row)
        ax = self._figure.add_axes((0, bottom, left + width, height), frame_on=False)
        ax.set_title(heading, loc="left", x=left / (left + width), y=1, pad=-2)
        radio = RadioButtons(
            ax,
            [_shorten(name) for name in names],
            useblit=False,
            activecolor=BLUE,
            label_props={"parse_math": [False]},
            radio_props={"s": 36},
        )
        radio.drawon = False
        for label in radio.labels:
            label.set_x(0.205)
            label.set_bbox({"pad": 3, "alpha": 0})  # so that a click between two rows counts
        radio.on_clicked(lambda _: self._change(**{field: names[radio.index_selected]}))
        self.choices[field], self._names[field] = radio, names

    def _add_button(self, label: str, place: layout.Rectangle, action: Callable[[], Any]) -> None:
        ax = self._figure.add_axes(place)
        self.buttons[label] = Button(ax, label, color="0.92", hovercolor="0.92", useblit=False)
        self.buttons[label].on_clicked(lambda _: action())


def _shorten(name: str) -> str:
    """Cuts the middle, since models of one family differ at the end."""
    return name if len(name) <= _LONGEST_NAME else f"{name[:9]}…{name[10 - _LONGEST_NAME :]}"
