"""`Explorer` holds the frame that is explored and the current settings, and saves the view."""

import dataclasses
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ardepth.runtime.atomic import atomic_write
from ardepth.viz.explorer.board import Board, render
from ardepth.viz.explorer.settings import Settings
from ardepth.viz.explorer.study import NotPositive, Outcome
from ardepth.viz.explorer.subject import Subject, to_file

FORMATS = (".png", ".pdf", ".svg")


class Explorer:
    """The explorer's state: one frame, and the current view of it.

    Attributes:
        outcome: what is shown: `.settings`, `.lam`, `.depth`, `.response`, `.scores`, and
            `.selected`, the flat indices of the highlighted pixels.
        figure: the matplotlib figure of its plots and maps.
    """

    def __init__(self, subject: Subject, settings: Settings, output: Path = Path()) -> None:
        self.subject, self.output = subject, output
        try:
            self.outcome = Outcome(subject, settings)
        except NotPositive:
            if settings.stage != "response":
                raise
            self.outcome = Outcome(subject, dataclasses.replace(settings, stage="default"))
        self.figure = Board(self.outcome)
        self.on_set: Callable[[], None] = lambda: None  # lets a display follow a script

    def set(self, **changes: Any) -> Outcome:
        """Changes fields of `Settings`. On a ValueError the view stays as it was."""
        settings = dataclasses.replace(self.outcome.settings, **changes)
        self.outcome = self.figure.outcome = Outcome(self.subject, settings, self.outcome)
        self.on_set()
        return self.outcome

    def command(self) -> str | None:
        """The shell command for this view. Arrays from Python have none until `save` is called."""
        if self.subject.source is None:
            return None
        options = *self.subject.source, *self.outcome.settings.options()
        return shlex.join(["ardepth", "explore", *options])

    def save(self, path: str | Path) -> None:
        """Writes the view, and beside it the command as `<path>.txt`.

        Arrays that came from no file are written to `<path>.npz`, for the command to load.
        """
        self.save_figure(Path(path))
        if self.subject.source is None:
            self.subject = to_file(self.subject, Path(f"{path}.npz"))
        with atomic_write(f"{path}.txt") as temporary:
            temporary.write_text(f"{self.command()}\n", encoding="utf-8")

    def save_figure(self, path: Path) -> None:
        """Writes the view alone, in the format that `path` ends in."""
        if path.suffix.lower() not in FORMATS:
            raise ValueError(f"{path}: a figure's name must end in one of {', '.join(FORMATS)}")
        with atomic_write(path) as temporary:
            temporary.write_bytes(render(self.outcome, path.suffix[1:].lower()))
