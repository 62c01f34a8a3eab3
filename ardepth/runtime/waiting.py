"""Says what a long wait is for. The commands turn this on; the library prints nothing."""

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Iterator

PATIENCE = 1.5  # seconds


@dataclasses.dataclass
class _Wait:
    spent: float = 0.0
    ended: float = math.inf
    told: bool = False


class Notices:
    """Waits for one thing that follow each other closely add up, and get one line."""

    def __init__(self) -> None:
        self._show: Callable[[str], object] | None = None
        self._waits: dict[str, _Wait] = {}

    @contextlib.contextmanager
    def shown_by(self, show: Callable[[str], object]) -> Iterator[None]:
        self._show, self._waits = show, {}
        try:
            yield
        finally:
            self._show = None

    @contextlib.contextmanager
    def __call__(self, activity: str) -> Iterator[None]:
        began, wait = time.monotonic(), self._waits.get(activity)
        if wait is None or began > wait.ended + PATIENCE:
            wait = self._waits[activity] = _Wait()
        wait.ended = math.inf
        timer = threading.Timer(PATIENCE - wait.spent, self._tell, (activity, wait))
        if self._show and not wait.told:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()
            wait.ended = time.monotonic()
            wait.spent += wait.ended - began

    def _tell(self, activity: str, wait: _Wait) -> None:
        told, wait.told = wait.told, True
        if self._show and not told:
            self._show(f"{activity}...")


waiting = Notices()
