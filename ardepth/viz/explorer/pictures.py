"""The explorer's lower row: anchors, depth, signed error and shaded normals."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import AsinhNorm, LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator
from scipy import ndimage

from ardepth.evaluation.metrics import normals
from ardepth.viz import maps
from ardepth.viz.explorer import layout
from ardepth.viz.explorer.highlight import Highlight
from ardepth.viz.explorer.layers import replace
from ardepth.viz.explorer.plots import MAX_DOTS
from ardepth.viz.explorer.study import Case, Outcome, Trial
from ardepth.viz.linearity import ACCENT

SHOWN_PIXELS = 100_000  # larger maps are thinned for display; the scores use every pixel
ERROR_TICKS = (-30, -10, -3, 0, 3, 10, 30)  # per cent, on one scale for every stage


class Pictures:
    """Four maps in the image's own pixel coordinates. Their colour scales never change."""

    def __init__(self, figure: Figure, trial: Trial) -> None:
        subject = trial.case.subject
        frame = self._frame = subject.frame
        height, width = frame.depth.shape
        self.axes = [figure.add_axes(layout.picture(column)) for column in range(4)]
        self._step = max(math.ceil(math.sqrt(height * width / SHOWN_PIXELS)), 1)
        prior = trial.case.prior.values
        scale = maps.depth_scale(frame.depth if subject.has_truth else trial.fitted(prior))
        self._scale = LogNorm(0.95 * (scale.vmin or 1), 1.05 * (scale.vmax or 1))

        blank = np.ones((2, 2))
        backdrop = 0.75 * blank if frame.rgb is None else _grey(self._thin(frame.rgb))
        images = [
            maps.draw_image(self.axes[0], backdrop, cmap="gray", vmin=-0.7, vmax=1),
            maps.draw_depth(self.axes[1], blank, self._scale),
            maps.draw_error(self.axes[2], blank, blank, ERROR_TICKS[-1]),
            maps.draw_normals(self.axes[3], blank, frame.intrinsics),
        ]
        self._backdrop, self._depth, self._error, self._shading = images
        self._error.set_norm(AsinhNorm(3, ERROR_TICKS[0], ERROR_TICKS[-1]))
        error = "Signed error" if subject.has_truth else "Error at held-out anchors"
        titles = "Anchors", "Depth", error, "Shaded normals"
        for ax, image, title in zip(self.axes, images, titles, strict=True):
            image.set(extent=(-0.5, width - 0.5, height - 0.5, -0.5), interpolation="nearest")
            image.set_interpolation_stage("data")
            ax.set_title(title, y=1, pad=4)
            ax.spines[:].set_visible(False)
            ax.set_autoscale_on(False)
        self._add_colour_bars(figure)
        self._highlights = [Highlight(ax) for ax in self.axes]
        (self._rejected,) = self.axes[0].plot([], [], "x", color=ACCENT, markersize=5)
        self._dots: list[Artist] = []
        self._boxes: list[Artist] = []

    @property
    def live(self) -> list[Artist]:
        images = self._depth, self._error, self._shading
        return [*images, *self._boxes, self._rejected, *self._highlights]

    @property
    def anchors(self) -> list[Artist]:
        """The first map, which is live only while the number of anchors is being dragged."""
        return [self._backdrop, *self._dots]

    def show_case(self, case: Case) -> None:
        """Finds the pixel whose error each shown pixel takes. Sparse truth grows into dots."""
        known = case.truth > 0
        distance, nearest = ndimage.distance_transform_edt(~known, return_indices=True)
        count = np.count_nonzero(known)
        radius = np.clip(0.3 * math.sqrt(known.size / count), self._step, 3 * self._step)
        self._error_at = np.ravel_multi_index([self._thin(i) for i in nearest], known.shape)
        near = self._thin(distance) <= (0 if count > known.size / 2 else radius)
        self._truth = case.truth.flat[self._error_at] * near

    def show_anchors(self, outcome: Outcome) -> None:
        shown = np.zeros_like(outcome.trial.sparse)
        pixels = outcome.trial.pixels[:MAX_DOTS]
        shown.flat[pixels] = outcome.trial.sparse.flat[pixels]
        dots = maps.draw_anchors(self.axes[0], shown, self._scale)
        dots.set_sizes([np.clip(4000 / pixels.size, 3.5, 20)])
        replace(self._dots, [dots])
        boxes = [
            ax.add_patch(Rectangle((x - 0.5, y - 0.5), right - x, bottom - y, fill=False, ls="--"))
            for x, y, right, bottom in outcome.settings.remove
            for ax in self.axes
        ]
        replace(self._boxes, boxes)

    def show(self, outcome: Outcome) -> None:
        depth, step = outcome.depth, self._step
        self._depth.set_data(np.ma.masked_less_equal(self._thin(depth), 0))
        self._error.set_data(maps.signed_error(depth.flat[self._error_at], self._truth))
        # Averaged, since thinning would skip the one-pixel dents at anchors.
        shading = maps.shade(normals(depth, self._frame.intrinsics))
        rows, columns = (max(n // step, 1) for n in depth.shape)
        cells = [shading[i::step, j::step][:rows, :columns] for i, j in np.ndindex(step, step)]
        self._shading.set_data(np.mean([cell for cell in cells if cell.size], axis=0))
        self._rejected.set_data(*self._positions(outcome.rejected))

    def highlight(self, selected: np.ndarray) -> None:
        for line in self._highlights:
            line.mark(*self._positions(selected))

    def _positions(self, pixels: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.unravel_index(pixels, self._frame.depth.shape)[::-1]

    def _thin(self, image: np.ndarray) -> np.ndarray:
        return image[:: self._step, :: self._step]

    def _add_colour_bars(self, figure: Figure) -> None:
        bars = (
            (self._depth, layout.colour_bar(0, 2), "depth (m)", LogLocator(subs=(1, 2, 3, 5, 7))),
            (self._error, layout.colour_bar(2), "error (%); red is too far", ERROR_TICKS),
        )
        for image, place, label, ticks in bars:
            bar = figure.colorbar(image, figure.add_axes(place), orientation="horizontal")
            bar.set_label(label, labelpad=1)
            bar.set_ticks(ticks)
            bar.ax.xaxis.set_major_formatter("{x:g}")
            bar.minorticks_off()


def _grey(rgb: np.ndarray) -> np.ndarray:
    """Without colour, which stands for depth in the dots over it."""
    grey = np.nan_to_num(rgb.mean(axis=2))
    return grey / (grey.max() or 1)
