"""`Explorer`: joins the controls, the computation and the views on one figure."""

import contextlib
import dataclasses
import io
import itertools
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.widgets import RectangleSelector

from ardepth.paper.response import LAM_LIMIT
from ardepth.runtime.atomic import atomic_write, destination
from ardepth.viz.explorer import layout, study
from ardepth.viz.explorer.controls import Controls
from ardepth.viz.explorer.layers import LayeredFigure
from ardepth.viz.explorer.pictures import Pictures
from ardepth.viz.explorer.plots import Plots
from ardepth.viz.explorer.readout import HINT, Readout
from ardepth.viz.explorer.settings import Settings
from ardepth.viz.explorer.subject import Subject, to_file

FORMATS = (".png", ".pdf", ".svg")
KEY_STEPS = {"left": -0.1, "right": 0.1}
_style = partial(matplotlib.style.context, ["default", layout.STYLE])


class Explorer:
    """The interactive view of one subject, on any matplotlib canvas.

    Attributes:
        figure: the matplotlib figure.
        outcome: what is shown: `.settings`, `.lam`, `.depth`, `.response` and `.scores`.
        selected: flat indices of the highlighted pixels.
    """

    def __init__(self, subject: Subject, settings: Settings, output: Path = Path()) -> None:
        self.subject, self.output = subject, output
        self.outcome = study.run(subject, settings)
        self.selected = np.zeros(0, int)
        self._wanted = settings
        self._shown: study.Outcome | None = None  # by the live artists
        self._settled: study.Outcome | None = None  # by the rest
        self._note = ""
        self._compiled = {self._program(settings)}
        with _style():
            self.figure = LayeredFigure(layout.SIZE, 100)
            FigureCanvasAgg(self.figure)
            self.plots = Plots(self.figure)
            self.pictures = Pictures(self.figure, self.outcome.trial)
            self.readout = Readout(self.figure)
            actions = {"Reset": self._reset, "Save": self._save_next}
            self.controls = Controls(self.figure, subject, self._request, actions)
            scatters = self.plots.coordinate, self.plots.agreement
            self._selectors = {ax: self._selector(ax) for ax in (*scatters, *self.pictures.axes)}
        self.figure.prepare, self.figure.live = self._prepare, self._live
        self.figure.canvas.mpl_connect("key_press_event", self._press)
        self.figure.canvas.mpl_connect("button_release_event", lambda _: self._redraw())
        self._prepare()

    def set(self, **changes: Any) -> study.Outcome:
        """Changes fields of `Settings`. On a ValueError the view stays as it was."""
        settings = dataclasses.replace(self._wanted, **changes)
        self.outcome = study.run(self.subject, settings, self.outcome)
        self._wanted, self._note = settings, ""
        self._redraw()
        return self.outcome

    def command(self) -> str | None:
        """The shell command for this view. Arrays from Python have none until `save` is called."""
        if self.subject.source is None:
            return None
        options = *self.subject.source, *self.outcome.settings.options()
        return shlex.join(["ardepth", "explore", *options])

    def save(self, path: str | Path) -> None:
        """Writes the view without its controls, and beside it the command as `<path>.txt`.

        Arrays that came from no file are written to `<path>.npz`, for the command to load.
        """
        path = Path(path)
        self.save_figure(path)
        if self.subject.source is None:
            self.subject = to_file(self.subject, Path(f"{path}.npz"))
        with atomic_write(f"{path}.txt") as temporary:
            temporary.write_text(f"{self.command()}\n", encoding="utf-8")

    def save_figure(self, path: Path) -> None:
        """Writes the view alone, in the format that `path` ends in."""
        if path.suffix.lower() not in FORMATS:
            raise ValueError(f"{path}: a figure's name must end in one of {', '.join(FORMATS)}")
        with atomic_write(path) as temporary:
            temporary.write_bytes(self.render(path.suffix[1:].lower()))

    def render(self, kind: str = "png") -> bytes:
        """The view without its controls, as the content of a file."""
        content = io.BytesIO()
        self._prepare()
        self._note = ""  # a warning about the result stays
        self.readout.tell(self.outcome.warning)
        hint = self.readout.hint
        hidden = [*self.controls.panel, hint] if hint.get_text() == HINT else self.controls.panel
        try:
            for artist in hidden:
                artist.set_visible(False)
            self.figure.savefig(content, format=kind, dpi=150, bbox_inches="tight")
        finally:
            for artist in hidden:
                artist.set_visible(True)
        return content.getvalue()

    def _request(self, **changes: Any) -> None:
        """Notes a control's change, which is computed at the next draw."""
        weighted = changes.get("data_weight") or changes.get("laplacian_weight")
        idle = {"response": weighted, "paper": False, "default": "lam" in changes}
        if idle[self._wanted.stage]:  # the control does nothing there; in the paper's, all work
            changes["stage"] = "paper"
        wanted = dataclasses.replace(self._wanted, **changes)
        if self._program(wanted) not in self._compiled:
            self._note = "working: the first use of a stage or a kind of prior compiles it"
            self.figure.canvas.draw()
            self.figure.canvas.flush_events()
        self._wanted, self._note = wanted, ""
        self._redraw()

    def _program(self, settings: Settings) -> tuple[str, str]:
        """Settings that agree in this run the same compiled code."""
        name = self.outcome.trial.case.choose("use_prior", settings)
        return settings.stage, self.subject.frame.priors[name].kind

    def _redraw(self) -> None:
        self.figure.canvas.draw_idle()

    def _prepare(self) -> None:
        """Brings the outcome, and then the artists, up to date."""
        if self._wanted != self.outcome.settings:
            try:
                self.outcome = study.run(self.subject, self._wanted, self.outcome)
            except ValueError as error:
                self._wanted, self._note = self.outcome.settings, f"not changed: {error}"
        outcome, shown, settled = self.outcome, self._shown, self._settled
        other_case = not settled or settled.trial.case is not outcome.trial.case
        other_trial = not settled or settled.trial is not outcome.trial
        # The sweep takes dozens of fits, so it waits until a slider is let go.
        settle = other_case or (other_trial and not self.controls.dragging)
        with _style() if settle else contextlib.nullcontext():
            if other_case:
                self.selected = self.selected[:0]
                self.pictures.show_case(outcome.trial.case)
            if settle or (shown and shown.trial.pixels.size != outcome.trial.pixels.size):
                self.pictures.show_anchors(outcome)
            if settle:
                self.plots.show_trial(outcome)
                self._settled = outcome
            if settle or shown is not outcome:
                self.plots.show(outcome, outdated=other_trial and not settle)
                self.pictures.show(outcome)
                self.readout.show(outcome)
        if settle or (shown and shown.settings.stage != outcome.settings.stage):
            self.figure.invalidate()
        self._shown = outcome
        self._compiled.add(self._program(outcome.settings))
        self.controls.show(outcome)
        self.plots.highlight(self.selected)
        self.pictures.highlight(self.selected)
        self.readout.tell(self._note or outcome.warning)

    def _live(self) -> list[Artist]:
        views = self.plots, self.pictures, self.readout, self.controls
        artists = [artist for view in views for artist in view.live]
        if self._settled and self._settled.trial.pixels.size != self.outcome.trial.pixels.size:
            artists = self.pictures.anchors + artists
        return artists + [a for selector in self._selectors.values() for a in selector.artists]

    def _selector(self, ax: Axes) -> RectangleSelector:
        props = {"facecolor": "white", "edgecolor": "black", "alpha": 0.5, "zorder": 7}
        return RectangleSelector(ax, lambda *_: self._boxed(ax), props=props)

    def _boxed(self, ax: Axes) -> None:
        """Removes the anchors in a box on a map, or selects the dots in a box on a scatter plot."""
        extents = self._selectors[ax].extents
        self._selectors[ax].clear()
        if ax in self.pictures.axes:
            left, right, top, bottom = np.ceil(extents).astype(int).clip(0).tolist()
            if left < right and top < bottom:
                self._request(remove=(*self._wanted.remove, (left, top, right, bottom)))
        else:
            self.selected = self.plots.pixels_within(ax, extents)

    def _press(self, event: Any) -> None:
        if event.key in KEY_STEPS:
            lam = self.outcome.lam if self._wanted.lam is None else self._wanted.lam
            lam = min(max(lam + KEY_STEPS[event.key], -LAM_LIMIT), LAM_LIMIT)
            self._request(lam=round(lam, 2))

    def _reset(self) -> None:
        self.selected = self.selected[:0]
        self._request(anchors=None, noise=0.0, remove=(), data_weight=None, laplacian_weight=None)

    def _save_next(self) -> None:
        folder = destination(self.output)
        paths = (folder / f"explorer-{n}.png" for n in itertools.count(1))
        try:
            path = next(p for p in paths if not any(folder.glob(f"{p.name}*")))
            self.save(path)
            self._note = f"saved {path}, with its command in {path.name}.txt"
        except (OSError, ValueError) as error:
            self._note = f"not saved: {error}"
