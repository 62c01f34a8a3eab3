"""Compiles or loads the solver while the network is busy with the first photo."""

import contextlib
import dataclasses
import threading
from typing import Any

import numpy as np

from ardepth.batch import complete_stream
from ardepth.problem.prior import Prior, PriorKind
from ardepth.problem.view import View
from ardepth.runtime.files import FRAME_ERRORS

MOST_PIXELS = 10**6  # beyond them, a solve for nothing costs more than the loading that it hides


class Rehearsal:
    """One solve of the first view's sizes with an empty prior, on a thread of its own."""

    def __init__(self, kind: PriorKind, options: dict[str, Any]) -> None:
        self._kind, self._options = kind, options
        self._thread: threading.Thread | None = None

    def start(self, view: View) -> None:
        """Call it from one thread at a time. Only the first call does anything."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._solve, args=(view,))
            self._thread.start()

    def wait(self) -> None:
        """Call it before a real solve, which would else compile the same program again."""
        if self._thread:
            self._thread.join()

    def _solve(self, view: View) -> None:
        empty = np.full(view.measurements.shape, np.nan, np.float32)
        frame = dataclasses.replace(view, prior=Prior(empty, self._kind))
        with contextlib.suppress(*FRAME_ERRORS):  # the real solve will report it
            if empty.size <= MOST_PIXELS:
                list(
                    complete_stream(
                        [frame.arguments(self._options["anchor_noise"])], **self._options
                    )
                )
