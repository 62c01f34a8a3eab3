"""The maps. Each is sampled for the screen from the part of the image that the zoom leaves."""

import math
from typing import Any, get_args

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import AsinhNorm, LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import LogLocator
from scipy import ndimage

from ardepth.viz import maps
from ardepth.viz.explorer.settings import MapName, Settings, Stage
from ardepth.viz.explorer.study import Outcome, Sampling
from ardepth.viz.explorer.words import number
from ardepth.viz.linearity import ACCENT

MAX_DOTS = 6000
ERROR_TICKS = (-30, -10, -3, 0, 3, 10, 30)  # per cent
TITLES = {
    "measurements": "Measurements (m)",
    "prior": "Prior",
    "truth": "True depth (m)",
    "depth": "Depth (m)",
    "error": "Error (%); red is too far",
    "normals": "Shaded normals",
    "uncertainty": "Uncertainty σ (%)",
}
_SELECTED: dict[str, Any] = {"ls": "", "marker": "o", "color": "#FF2BD6", "mec": "k", "zorder": 4}
_REJECTED: dict[str, Any] = {"ls": "", "marker": "x", "color": ACCENT, "markersize": 5}
_REMOVED: dict[str, Any] = {"fill": False, "ls": "--"}
_OUTLINE = "#00A050"


def maps_of(settings: Settings) -> list[tuple[str, Stage | None]]:
    """The view's maps, each with its stage if that is not the chosen one."""
    if settings.view == "compare":
        return [(n, stage) for stage in ("paper", "default") for n in ("depth", "error", "normals")]
    every = [n for n in get_args(MapName) if n != "uncertainty" or settings.stage == "default"]
    views = {"overview": ["measurements", "depth", "error", "normals"], "maps": every}
    return [(name, None) for name in views.get(settings.view, [settings.view])]


def legend() -> dict[str, Artist]:
    return {
        "no depth or no truth": Patch(color=maps.NO_DATA),
        "no normal": Patch(color=maps.SHADE_COLOURS.get_bad().tolist()),
        "measurement set aside": Line2D([], [], **_REJECTED),
        "measurements removed": Patch(**_REMOVED),
        "edge of the scored region": Line2D([], [], color=_OUTLINE),
        "selected": Line2D([], [], markersize=4, **_SELECTED),
    }


def highlight(ax: Axes, x: np.ndarray, y: np.ndarray) -> list[Artist]:
    """A few marks are large and outlined; many are small, so that the map shows between them."""
    size = np.clip(50 / np.sqrt(x.size + 1), 1.6, 4.5)
    return [*ax.plot(x, y, ms=size, mew=0.5 * (x.size < 300), **_SELECTED)] if x.size else []


def window(shape: tuple[int, ...], zoom: tuple[float, ...] | None) -> tuple[np.ndarray, np.ndarray]:
    """The (column, row) of the visible part's corners, counted from the image's own corner."""
    size, (*centre, factor) = np.array(shape[::-1]), zoom or (0, 0, 1)
    low = np.clip(np.add(centre, 0.5) - size / factor / 2, 0, size - size / factor)
    return low, low + size / factor


class Picture:
    """One map in the image's pixel coordinates. Its colour scale stays for every λ and stage."""

    def __init__(self, ax: Axes, name: str, stage: Stage | None, outcome: Outcome) -> None:
        self.ax, self.name, self.stage, sampling = ax, name, stage, outcome.sampling
        self._images = []
        if name == "measurements":  # over the photo, whose colour would be taken for depth
            rgb = sampling.subject.rgb
            grey = np.ones(sampling.truth.shape) if rgb is None else np.nan_to_num(rgb.mean(axis=2))
            self._photo = grey / (grey.max() or 1)
            self._images.append(
                maps.draw_image(ax, np.ones((2, 2)), cmap="gray", vmin=-1, vmax=1.2)
            )
        colours, scale, ticks = _colours(name, outcome)
        self._images.append(maps.draw_image(ax, np.ones((2, 2)), cmap=colours, norm=scale))
        for image in self._images:
            image.set(interpolation="nearest", interpolation_stage="rgba")
        ax.set(aspect="auto", autoscale_on=False, frame_on=False)
        ax.set_title(TITLES[name], y=1, pad=4)
        if name != "normals":
            width = 0.09 * ax.figure.dpi / ax.bbox.width
            bar = ax.figure.colorbar(
                image, ax.inset_axes((1 + width / 2, 0, width, 1)), ticks=ticks
            )
            bar.ax.yaxis.set_major_formatter("{x:g}")
            bar.minorticks_off()
        self._outline = _outline(ax, sampling) if name in ("measurements", "error") else []
        self._marks: list[Artist] = []
        self._dots: np.ndarray | None = None  # in a sparse map, the pixel that each cell shows

    def show(self, outcome: Outcome) -> list[Artist]:
        """Draws what follows the controls, and returns it."""
        ax, shape = self.ax, outcome.depth.shape
        result = outcome.compared[self.stage] if self.stage else outcome.result
        low, high = window(shape, outcome.settings.zoom)
        # A cell is `step` pixels of the image wide, and about one of the screen.
        self._step = step = max(round((high - low)[0] / ax.bbox.width), 1)
        self._corner = left, top = low.astype(int)
        right, bottom = np.ceil(high).astype(int)
        self._crop = np.s_[top:bottom, left:right]
        cells = np.s_[top:bottom:step, left:right:step]
        sampling = outcome.sampling
        if self.name == "measurements":
            self._images[0].set_data(self._photo[cells])
            (values,) = self._sparse(outcome.trial.sparse)
        elif self.name == "truth":
            (values,) = self._sparse(sampling.truth)
        elif self.name == "error":
            truth, depth = self._sparse(sampling.truth, result.depth)
            values = maps.signed_error(depth, truth)
        elif self.name == "normals":  # averaged, since thinning would skip one-pixel dents
            shading = maps.shade(result.normals[:, top:bottom, left:right])
            shading = np.pad(shading, (0, step), "edge")
            rows, columns = result.depth[cells].shape
            parts = [shading[i::step, j::step][:rows, :columns] for i, j in np.ndindex(step, step)]
            values = np.mean(parts, axis=0)
        elif self.name == "prior":
            values = np.where(sampling.usable, sampling.prior.values, np.nan)[cells]
        else:
            values = result.depth[cells] if self.name == "depth" else 100 * result.sigma[cells]
        self._images[-1].set_data(values)
        right, bottom = self._corner + step * np.array(values.shape[::-1])
        for image in self._images:
            image.set_extent((left - 0.5, right - 0.5, bottom - 0.5, top - 0.5))
        ax.set(xlim=(low[0] - 0.5, high[0] - 0.5), ylim=(high[1] - 0.5, low[1] - 0.5))

        for mark in self._marks:
            mark.remove()
        self._marks = highlight(ax, *np.unravel_index(outcome.selected, shape)[::-1])
        for x, y, right, bottom in outcome.settings.remove:
            box = Rectangle((x - 0.5, y - 0.5), right - x, bottom - y, **_REMOVED)
            self._marks.append(ax.add_patch(box))
        if self.name == "measurements" and result.rejected.size:
            self._marks += ax.plot(*np.unravel_index(result.rejected, shape)[::-1], **_REJECTED)
        if self.stage:
            score = {
                "error": f", AbsRel {number(result.scores.absrel, '.4f')}",
                "normals": f", NMed {number(result.scores.nmed, '.1f', '°')}",
            }.get(self.name, f", λ {number(result.lam, '.2f')}")
            ax.title.set_text(f"{self.stage}: {TITLES[self.name].partition(';')[0]}{score}")
        return [*self._images, *self._outline, *self._marks, *[ax.title] * bool(self.stage)]

    def pixel_at(self, position: np.ndarray, shape: tuple[int, ...]) -> int:
        """The flat index of the pixel under a (column, row), or of the dot that covers it."""
        column, row = pixel = np.rint(position).astype(int)
        if self._dots is not None:
            x, y = (pixel - self._corner) // self._step
            if (dot := self._dots.take(y, 0, mode="clip").take(x, mode="clip")) >= 0:
                return int(dot)
        return int(np.ravel_multi_index((row, column), shape, "clip"))

    def _sparse(self, depth: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        """Each map's cells where `depth` is known, else NaN. Thin data grows into visible dots."""
        known, step = depth[self._crop] > 0, self._step
        if np.count_nonzero(known) > known.size / 2:
            self._dots = None
            return [a[self._crop][::step, ::step] for a in (depth, *others)]
        rows, columns = np.divmod(np.flatnonzero(known), known.shape[1])
        dots = np.full_like(known[::step, ::step], -1, int)
        left, top = self._corner
        dots[rows // step, columns // step] = (rows + top) * depth.shape[1] + columns + left
        largest = 0.06 * self.ax.figure.dpi * dots.shape[1] / self.ax.bbox.width  # 0.06 inches
        size = max(round(min(0.62 * math.sqrt(dots.size / (rows.size + 1)), largest)), 1)
        self._dots = dots = np.where(dots < 0, ndimage.maximum_filter(dots, size), dots)
        return [np.where(dots < 0, np.nan, a.flat[dots]) for a in (depth, *others)]


def _colours(name: str, outcome: Outcome) -> tuple[Any, Normalize, Any]:
    """A map's colours, scale and ticks."""
    sampling = outcome.sampling
    if name == "error":
        return maps.ERROR_COLOURS, AsinhNorm(3, ERROR_TICKS[0], ERROR_TICKS[-1]), ERROR_TICKS
    if name == "normals":
        return maps.SHADE_COLOURS, Normalize(0, 1), None
    if name == "uncertainty":
        colours = colormaps["magma_r"].with_extremes(bad=maps.NO_DATA)
        return colours, LogNorm(0.1, 30), (0.1, 0.3, 1, 3, 10, 30)
    if name == "prior":  # near is yellow, as in depth
        colours = maps.DEPTH_COLOURS.reversed() if outcome.response.inverted else maps.DEPTH_COLOURS
        return (
            colours,
            Normalize(*np.percentile(sampling.prior.values[sampling.usable], [1, 99])),
            None,
        )
    scale, margin = maps.depth_scale(sampling.subject.depth), 1.3 if sampling.holds_out else 1.05
    low, high = (scale.vmin or 1) / margin, (scale.vmax or 1) * margin
    colours = maps.DEPTH_COLOURS.with_extremes(bad="none" if name == "measurements" else None)
    return (
        colours,
        LogNorm(low, high),
        LogLocator(subs=(1, 3) if high > 12 * low else (1, 2, 3, 5, 7)),
    )


def _outline(ax: Axes, sampling: Sampling) -> list[Artist]:
    region, unknown = sampling.region, sampling.truth == 0
    if region.all() or not region.any():
        return []
    if not region[unknown].any():  # it is defined by the truth, whose gaps are not its edge
        region = region[tuple(ndimage.distance_transform_edt(unknown, return_indices=True)[1])]
    return [ax.contour(region, [0.5], colors=_OUTLINE, linewidths=1.2)]
