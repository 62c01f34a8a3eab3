"""Carries out the user's actions, in the same way for every display.

A display passes each action to `Session.handle`, then shows `state` and the explorer's figure.
"""

import base64
import io
import itertools
import logging
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from PIL import Image

from ardepth.paper.response import LAM_LIMIT
from ardepth.runtime.atomic import destination
from ardepth.viz.explorer import plots, words
from ardepth.viz.explorer.app import Explorer
from ardepth.viz.explorer.controls import controls
from ardepth.viz.explorer.pictures import window
from ardepth.viz.explorer.settings import MAX_ZOOM, STAGES_OF_VIEW

SLIP = 0.05  # inches: a box with a shorter side is a click
SMALLEST = (10, 4)  # inches
ZOOM_STEP = 1.25
LAM_KEYS = {"left": -0.1, "right": 0.1}
PAN_KEYS = {"a": (-1, 0), "d": (1, 0), "w": (0, -1), "s": (0, 1)}


class Session:
    """Actions are the `on_` methods. Positions are fractions of the figure, from its lower left."""

    def __init__(self, explorer: Explorer) -> None:
        self.explorer, self.board = explorer, explorer.figure
        self.busy = False  # True during a user's action, and False during a script's call
        self._first = explorer.outcome.settings
        self._note = ""
        self._pointer = np.full(2, -1.0)  # in pixels
        self._drag: tuple[Axes, np.ndarray, Any] | None = None  # panel, start, zoom if it pans
        self._drawn: tuple = ()

    def handle(self, action: str, *arguments: Any) -> None:
        """Carries out one action. If it fails, a note says so and the view stays as it was."""
        self.busy = True
        try:
            getattr(self, f"on_{action}")(*arguments)
        except (ValueError, OSError) as error:
            self._note = f"not done: {error}"
        except Exception as error:
            logging.getLogger(__name__).exception("the explorer's %s failed", action)
            self._note = f"not done: {error!r}"
        finally:
            self.busy = False

    def state(self) -> dict[str, Any]:
        """All that a display shows besides the figure."""
        pointed = {"readout": "", "help": words.HINT}
        self.handle("describe", pointed)
        outcome, note = self.explorer.outcome, self._note or words.warning(self.explorer.outcome)
        return pointed | {
            "controls": {name: control._asdict() for name, control in controls(outcome).items()},
            "scores": [(*score, words.HELP[score[0]]) for score in words.scores(outcome).items()],
            "caption": words.caption(outcome),
            "note": note[:1].upper() + note[1:],
            "command": self.explorer.command() or "Press Save to get this view's command.",
            "outdated": self.board.outdated,
        }

    def needs_drawing(self) -> bool:
        """Whether the figure has changed since this was last asked."""
        board, before = self.board, self._drawn
        self._drawn = board.outcome, board.outdated, *board.bbox.size, *board.band.get_bbox().bounds
        return self._drawn != before

    def reply(self, actions: list[list]) -> dict[str, Any]:
        """For a web page: the state after `actions`, with the figure if that has changed."""
        for action in actions:
            self.handle(*action)
        frame: dict[str, str] = {}
        if self.needs_drawing():
            self.handle("encode", frame)
        return self.state() | frame

    def on_describe(self, pointed: dict[str, str]) -> None:
        """What is under the pointer."""
        ax, outcome = self._panel(), self.explorer.outcome
        if ax and (picture := self.board.pictures.get(ax)):
            pixel = picture.pixel_at(_position(ax, self._pointer), outcome.depth.shape)
            pointed["readout"] = words.readout(outcome, pixel)
            pointed["help"] = f"{words.HELP[picture.name]} {words.ON_MAPS}"
        elif ax and self.board.plots:
            pointed["help"] = words.HELP[plots.NAMES[self.board.plots.axes.index(ax)]]

    def on_encode(self, frame: dict[str, str]) -> None:
        """Draws the figure as a JPEG, which is several times as fast to encode as a PNG."""
        canvas: Any = self.board.canvas
        canvas.draw()
        pixels, jpeg = np.asarray(canvas.buffer_rgba()), io.BytesIO()
        image = Image.frombuffer("RGBX", pixels.shape[1::-1], pixels, "raw", "RGBX", 0, 1)
        image.save(jpeg, "jpeg", quality=92, subsampling=0)
        frame["figure"] = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"

    def on_size(self, width: float, height: float, pixel_ratio: float) -> None:
        """A figure too small for its labels is drawn larger, and the page shrinks it."""
        size = np.clip([width, height], 200, 4000) / 100
        size *= max(1, *(SMALLEST / size))
        self.board.set(dpi=100 * np.clip(pixel_ratio, 1, 2), size_inches=size)
        self.board.waiting, self._drag, self._drawn = False, None, ()

    def on_pick(self, name: str, index: int) -> None:
        control = controls(self.explorer.outcome)[name]
        self._change(**{name: control.stops[index]})
        self.board.waiting = control.kind == "slider"

    def on_rest(self) -> None:
        self.board.waiting = False

    def on_button(self, name: str) -> None:
        if name == "fit":
            self._change(lam=None)
        elif name == "undo":
            self._change(remove=self.explorer.outcome.settings.remove[:-1])
        elif name == "reset":
            self._set(**vars(self._first))
        else:
            folder = destination(self.explorer.output)
            paths = (folder / f"explorer-{n}.png" for n in itertools.count(1))
            path = next(p for p in paths if not any(folder.glob(f"{p.name}*")))
            self.explorer.save(path)
            self._note = f"saved {path}, with its command in {path.name}.txt"

    def on_key(self, key: str) -> None:
        centre, size, factor = self._zoom()
        if key in LAM_KEYS:
            lam = np.clip(self.explorer.outcome.lam + LAM_KEYS[key], -LAM_LIMIT, LAM_LIMIT)
            self._change(lam=round(float(lam), 2))
        elif key in PAN_KEYS:
            self._zoom_to(centre + size * PAN_KEYS[key] / 8, factor)
        elif key in ("+", "=", "-", "0"):
            self._zoom_to(centre, factor * {"0": 0, "-": 1 / ZOOM_STEP}.get(key, ZOOM_STEP))

    def on_press(self, x: float, y: float, pans: bool) -> None:
        self._drag = None
        self.on_move(x, y)
        scatters = self.board.plots.scatters if self.board.plots else {}
        if (ax := self._panel()) and (ax in self.board.pictures or ax in scatters):
            pans = pans and ax in self.board.pictures
            self._drag = ax, self._pointer, self._zoom() if pans else None

    def on_move(self, x: float, y: float) -> None:
        self._pointer = self.board.transFigure.transform((x, y))
        self.board.band.set_bounds(0, 0, 0, 0)
        if self._drag:
            ax, start, zoom = self._drag
            if zoom:
                centre, size, factor = zoom
                moved = (self._pointer - start) * (1, -1) / ax.bbox.size
                self._zoom_to(centre - size * moved, factor)
            elif box := self._box(ax, start):
                self.board.band.set_bounds(*box.bounds)

    def on_release(self, x: float, y: float) -> None:
        self.on_move(x, y)
        drag, self._drag = self._drag, None
        self.board.band.set_bounds(0, 0, 0, 0)
        if not drag or drag[2] or drag[0] not in self.board.axes:
            return
        ax, outcome, box = drag[0], self.explorer.outcome, self._box(*drag[:2])
        box = box and box.transformed(ax.transData.inverted())
        if self.board.plots and ax in self.board.plots.scatters:
            self._set(select=box and self.board.plots.selection(ax, box, outcome))
        elif box:
            low, high = np.ceil([box.min, box.max]).astype(int).clip(0)
            if all(low < high):
                self._set(remove=(*outcome.settings.remove, (*low, *high)))

    def on_double(self, x: float, y: float) -> None:
        """Enlarges a map, or leaves the enlarged one."""
        self._drag = None
        self.on_move(x, y)
        if (ax := self._panel()) and (picture := self.board.pictures.get(ax)):
            settings = self.explorer.outcome.settings
            view = "overview" if settings.view == picture.name else picture.name
            self._set(view=view, stage=picture.stage or settings.stage)

    def on_scroll(self, x: float, y: float, steps: float) -> None:
        """Zooms, and keeps the pixel under the pointer where it is."""
        self.on_move(x, y)
        if (ax := self._panel()) and ax in self.board.pictures:
            (centre, _, factor), fixed = self._zoom(), _position(ax, self._pointer)
            new = np.clip(factor * ZOOM_STEP ** np.clip(steps, -8, 8), 1, MAX_ZOOM)
            self._zoom_to(fixed + (centre - fixed) * factor / new, new)

    def _change(self, **changes: Any) -> None:
        """Applies `changes`. If they would have no effect, it switches the stage or the view."""
        stage, view = self.explorer.outcome.settings.stage, self.explorer.outcome.settings.view
        weighted = changes.get("data_weight") or changes.get("laplacian_weight")
        if {"response": weighted, "default": "lam" in changes}.get(stage):
            changes["stage"] = "paper"
        if "stage" in changes and changes["stage"] not in STAGES_OF_VIEW.get(view, words.STAGES):
            changes["view"] = "overview"
        self._set(**changes)

    def _set(self, **changes: Any) -> None:
        self.explorer.set(**changes)
        self._note = ""

    def _panel(self) -> Axes | None:
        return next((ax for ax in self.board.axes if ax.bbox.contains(*self._pointer)), None)

    def _box(self, ax: Axes, start: np.ndarray) -> Bbox | None:
        box = Bbox(np.sort([start, self._pointer.clip(ax.bbox.min, ax.bbox.max)], axis=0))
        return box if min(box.size) >= SLIP * self.board.dpi else None

    def _zoom(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The centre and the size of the visible part, and its factor."""
        outcome = self.explorer.outcome
        low, high = window(outcome.depth.shape, zoom := outcome.settings.zoom)
        return (low + high) / 2 - 0.5, high - low, zoom[2] if zoom else 1

    def _zoom_to(self, centre: np.ndarray, factor: float) -> None:
        zoom = np.round([*centre, min(factor, MAX_ZOOM)], 2).tolist()
        self._set(zoom=tuple(zoom) if zoom[2] > 1 else None)


def _position(ax: Axes, pointer: np.ndarray) -> np.ndarray:
    return ax.transData.inverted().transform(pointer)
