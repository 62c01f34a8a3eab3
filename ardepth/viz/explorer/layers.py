"""A figure that redraws only what moves."""

from collections.abc import Callable, Iterable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure


class LayeredFigure(Figure):
    """Keeps the pixels of everything but the `live` artists, and draws those over them.

    Matplotlib's own blitting is off in browsers and notebooks. This works inside `draw`, so it is
    the same on every canvas. `prepare` runs before each draw: work done there follows the screen's
    pace, however many mouse events came in between.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.prepare: Callable[[], None] = lambda: None
        self.live: Callable[[], Iterable[Artist]] = list
        self.invalidate()

    def invalidate(self) -> None:
        """Call it after changing an artist that is not live."""
        self._kept: tuple[tuple[float, ...], Any] | None = None

    def draw(self, renderer: RendererBase) -> None:
        self.prepare()
        if self.canvas.is_saving() or not isinstance(renderer, RendererAgg):
            super().draw(renderer)
            return
        live = [artist for artist in self.live() if artist.get_visible()]
        size = (*self.bbox.size, self.dpi)
        if self._kept and self._kept[0] == size:
            renderer.restore_region(self._kept[1])
        else:
            for artist in live:
                artist.set_visible(False)
            try:
                super().draw(renderer)
            finally:
                for artist in live:
                    artist.set_visible(True)
            self._kept = size, renderer.copy_from_bbox(self.bbox)
        for artist in sorted(live, key=Artist.get_zorder):
            artist.draw(renderer)
        self.stale = False


def replace(artists: list[Artist], new: Iterable[Artist]) -> None:
    """Takes `artists` off their Axes, and puts `new` in the list."""
    for artist in artists:
        artist.remove()
    artists[:] = new
