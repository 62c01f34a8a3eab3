"""Says what a long wait is for. The commands turn this on; the library prints nothing."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Iterator

PATIENCE = 1.0  # seconds


@dataclasses.dataclass
class Notices:
    """Waits for one thing that follow each other closely count as one, and get one line."""

    show: Callable[[str], object] | None = None
    _waits: dict[str, "_Wait"] = dataclasses.field(default_factory=dict)

    @contextlib.contextmanager
    def __call__(self, activity: str) -> Iterator[None]:
        now, wait = time.monotonic(), self._waits.get(activity)
        if wait is None or not (wait.open or now - wait.ended < PATIENCE):
            wait = self._waits[activity] = _Wait(now)
        timer = threading.Timer(wait.began + PATIENCE - now, self._tell, (activity, wait))
        timer.daemon = True
        if self.show and not wait.told:
            timer.start()
        wait.open += 1
        try:
            yield
        finally:
            timer.cancel()
            wait.open, wait.ended = wait.open - 1, time.monotonic()

    def _tell(self, activity: str, wait: "_Wait") -> None:
        told, wait.told = wait.told, True
        if self.show and not told:
            self.show(f"{activity}...")


@dataclasses.dataclass
class _Wait:
    began: float
    ended: float = 0.0
    open: int = 0
    told: bool = False


waiting = Notices()
