"""Compiles or loads the solver while the network is busy with the first photo."""

import contextlib
import dataclasses
import threading
from typing import Any

import numpy as np

from ardepth.batch import attempt
from ardepth.problem.prior import Prior, PriorKind
from ardepth.problem.view import View
from ardepth.runtime.compiled import rehearsing
from ardepth.runtime.files import FRAME_ERRORS


class Rehearsal:
    """Compiles the solver for the first view's size on a background thread, without solving."""

    def __init__(self, kind: PriorKind, options: dict[str, Any]) -> None:
        self._kind, self._options = kind, options
        self._thread: threading.Thread | None = None

    def start(self, view: View) -> None:
        """Starts the thread on the first call. It is not thread-safe."""
        if self._thread is None:
            self._thread = threading.Thread(target=self._trace, args=(view,))
            self._thread.start()

    def _trace(self, view: View) -> None:
        empty = np.broadcast_to(np.float32(np.nan), view.measurements.shape)
        frame = dataclasses.replace(view, prior=Prior(empty, self._kind))
        # The real solve will report any error. If the run ends first, no compilation can start.
        with contextlib.suppress(*FRAME_ERRORS, RuntimeError), rehearsing():
            attempt(**self._options | frame.arguments(self._options["anchor_noise"]))
