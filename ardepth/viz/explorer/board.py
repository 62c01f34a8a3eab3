"""The figure: where the panels go, and redrawing only what moves."""

import io
import math
import textwrap
from typing import Any, cast

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ardepth.viz.explorer import pictures, plots, words
from ardepth.viz.explorer.study import Outcome

SIZE = (12.0, 6.0)  # all lengths here are in inches, of 100 screen pixels each
LEGEND, TITLE, BAR = 0.26, 0.26, 0.56  # room below all maps, above each, and beside each
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "legend.fontsize": 7.5,
    "legend.loc": "upper left",
    "legend.edgecolor": "none",
    "legend.labelspacing": 0.2,
    "legend.handlelength": 1.4,
}


class Board(Figure):
    """The figure of `outcome`. It caches the parts that stay still, and draws the rest on top.

    Attributes:
        waiting: a slider is moving, so the slow curve of error against λ is faded, not redone.
        band: the box that is being dragged, in pixels.
    """

    def __init__(self, outcome: Outcome, dpi: float = 100) -> None:
        super().__init__(SIZE, dpi, facecolor="white", layout=cast(Any, "none"))
        FigureCanvasAgg(self)
        self.outcome, self.waiting = outcome, False
        self.plots: plots.Plots | None = None
        self.pictures: dict[Axes, pictures.Picture] = {}
        self.band = Rectangle((0, 0), 0, 0, facecolor="white", edgecolor="black", alpha=0.5)
        self._built: tuple = ()
        self._shown: Outcome | None = None
        self._trial, self._kept = outcome.trial, None

    @property
    def outdated(self) -> bool:
        """Whether something is waiting for a slider to rest."""
        return self.waiting and bool(self.plots) and self._trial is not self.outcome.trial

    def draw(self, renderer: Any) -> None:
        with matplotlib.style.context(["default", STYLE]):
            # Saving draws more than once, and may crop the figure in between.
            saving = self.canvas.is_saving() or not isinstance(renderer, RendererAgg)
            live = [] if saving and self._shown is self.outcome else self.arrange()
            if saving:
                return super().draw(renderer)
            if self._kept is None:
                for artist in live:
                    artist.set_visible(False)
                super().draw(renderer)
                for artist in live:
                    artist.set_visible(True)
                self._kept = renderer.copy_from_bbox(self.bbox)
            renderer.restore_region(self._kept)
            for artist in sorted(live, key=Artist.get_zorder):
                artist.draw(renderer)
            if self.band.get_width():
                self.band.draw(renderer)

    def arrange(self) -> list[Artist]:
        """Brings every artist up to date, and returns those that move."""
        outcome, settings = self.outcome, self.outcome.settings
        self._shown = outcome
        if not self.waiting and settings.view == "overview":
            self._trial = outcome.trial
        key = outcome.sampling, self._trial, settings.stage, settings.view, *self.bbox.size
        if key != self._built:
            self._built, self._kept = (), None
            self._build()
            self._built = key
        live = [artist for picture in self.pictures.values() for artist in picture.show(outcome)]
        return live + (self.plots.show(outcome) if self.plots else [])

    def _build(self) -> None:
        for ax in self.axes:
            self.delaxes(ax)
        outcome, (width, height) = self.outcome, self.get_size_inches()
        shown, overview = pictures.maps_of(outcome.settings), outcome.settings.view == "overview"
        aspect = outcome.depth.shape[1] / outcome.depth.shape[0]
        room = (0.56 if overview else 1) * height - LEGEND

        def add(left: float, bottom: float, wide: float, high: float) -> Axes:
            return self.add_axes((left / width, bottom / height, wide / width, high / height))

        def map_width(columns: int) -> float:
            rows = math.ceil(len(shown) / columns)
            return min(width / columns - BAR, aspect * (room / rows - TITLE))

        columns = max((2, 3) if outcome.compared else range(1, len(shown) + 1), key=map_width)
        if outcome.compared and columns == 2:  # a column for each method, instead of a row
            shown.sort(key=lambda one: one[0])
        wide, rows = map_width(columns), math.ceil(len(shown) / columns)
        high = wide / aspect
        top = LEGEND + rows * (high + TITLE)
        top += 0 if overview else (height - top) / 2
        self.pictures = {}
        for index, (name, stage) in enumerate(shown):
            row, column = divmod(index, columns)
            left = (column + 0.5) * width / columns - (wide + BAR) / 2 + 0.06
            ax = add(left, top - (row + 1) * (high + TITLE), wide, high)
            self.pictures[ax] = pictures.Picture(ax, name, stage, outcome)
        keys = pictures.legend()
        self.legends.clear()
        self.legend(keys.values(), keys, loc="lower center", ncols=len(keys), borderaxespad=0)
        self.plots = None
        if overview:
            size = width / 4 - 0.74, height - top - 0.72
            axes = [add(i * width / 4 + 0.62, top + 0.46, *size) for i in range(len(plots.NAMES))]
            self.plots, self._trial = plots.Plots(axes, outcome), outcome.trial


def render(outcome: Outcome, kind: str) -> bytes:
    """The content of a file that shows `outcome` under its caption, scores and warning."""
    scores = "      ".join(map(" ".join, words.scores(outcome).items()))
    lines = words.caption(outcome), scores, words.warning(outcome)
    header = "\n".join(textwrap.fill(line, 160) for line in lines if line)
    board, content = Board(outcome, dpi=150), io.BytesIO()
    with matplotlib.style.context(["default", STYLE]):
        board.text(0.01, 1.01, header, size=9.5, va="bottom", linespacing=1.6, parse_math=False)
        board.arrange()
        board.savefig(content, format=kind, bbox_inches="tight")
    return content.getvalue()
