"""Depth, error, normal and measurement maps, each drawn on an Axes that the caller owns."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from ardepth.evaluation.metrics import normals

NO_DATA = "0.72"
DEPTH_COLOURS = colormaps["viridis_r"].with_extremes(bad=NO_DATA)
ERROR_COLOURS = colormaps["RdBu_r"].with_extremes(bad=NO_DATA)
SHADE_COLOURS = colormaps["gray"].with_extremes(bad="#b8cce0")  # grey is taken by the surfaces
_TO_LIGHT = np.array([-0.45, -0.65, -0.61], np.float32)  # above and to the left of the camera


def depth_scale(depth: ArrayLike) -> LogNorm:
    """A logarithmic colour scale over nearly all of a map's depths."""
    depth = np.asarray(depth)
    return LogNorm(*np.percentile(depth[depth > 0], [0.5, 99.5]))


def depth_label(depth: float) -> str:
    """A depth to four digits, without an exponent even if it is in millimetres."""
    return np.format_float_positional(float(depth), 4, fractional=False, trim="-")


def draw_image(ax: Axes, image: np.ndarray, **style: object) -> AxesImage:
    """`imshow` without ticks."""
    ax.set(xticks=[], yticks=[])
    return ax.imshow(image, **style)  # type: ignore[arg-type]


def draw_depth(ax: Axes, depth: ArrayLike, scale: Normalize) -> AxesImage:
    """A depth map, grey where it has no depth."""
    return draw_image(ax, np.ma.masked_less_equal(depth, 0), cmap=DEPTH_COLOURS, norm=scale)


def signed_error(depth: ArrayLike, truth: np.ndarray) -> np.ndarray:
    """100·(depth − truth)/truth, and NaN where either is missing."""
    depth = np.asarray(depth)
    return 100 * (depth / np.where((truth > 0) & (depth > 0), truth, np.nan) - 1)


def draw_error(ax: Axes, depth: ArrayLike, truth: np.ndarray, limit: float) -> AxesImage:
    """`signed_error` on a scale of ±`limit` per cent; red is too far."""
    return draw_image(ax, signed_error(depth, truth), cmap=ERROR_COLOURS, vmin=-limit, vmax=limit)


def shade(unit_normals: np.ndarray) -> np.ndarray:
    """The brightness, from 0 to 1, of a matt surface with these (3, H, W) normals."""
    return 0.5 + 0.5 * np.einsum("c,chw->hw", _TO_LIGHT, unit_normals)


def draw_normals(ax: Axes, depth: ArrayLike, intrinsics: np.ndarray) -> AxesImage:
    """A depth map's surface under one light, which shows bumps that colour hides."""
    return draw_image(ax, shade(normals(depth, intrinsics)), cmap=SHADE_COLOURS, vmin=0, vmax=1)


def draw_measurements(ax: Axes, sparse: np.ndarray, scale: Normalize) -> PathCollection:
    """The measurements as dots coloured by depth."""
    rows, columns = np.nonzero(sparse > 0)
    size = np.clip(6000 / max(rows.size, 1), 1, 30)
    depths = sparse[rows, columns]
    return ax.scatter(columns, rows, size, depths, cmap=DEPTH_COLOURS, norm=scale, linewidths=0)
