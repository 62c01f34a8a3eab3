"""The frames of a video of depth maps. `ardepth.io.video.write_video` writes them.

One colour stands for one depth throughout, so that any flicker is the depth's own.
"""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from ardepth.viz.maps import DEPTH_COLOURS, depth_label

Limits = tuple[float, float]  # the depths at the two ends of the colour scale
SHADES = 160  # a GIF has 256 colours, and the photo needs some
# Every colour of a depth map, which a GIF must keep as it is. The last stands for no depth.
PALETTE = DEPTH_COLOURS(np.r_[np.linspace(0, 1, SHADES), np.nan], bytes=True)[:, :3]
WORST = 0.08  # the relative error that is drawn black
GREYS = np.linspace([255] * 3, 0, 9).astype(np.uint8)  # the colours of errors, from none to WORST
LINE, GAP = 24, 6  # pixels: the height of a line of text, and the space between panels
LEAST_SIDE = 320  # smaller panels are enlarged, to leave room for their titles


def colour_range(depths: Iterable[np.ndarray]) -> Limits:
    """Limits that cover nearly all of these maps' depths. It takes one map at a time."""
    known = (depth[depth > 0] for depth in depths)
    ends = np.array([np.percentile(d, [0.5, 99.5]) for d in known if d.size] or [np.ones(2)])
    low, high = float(np.percentile(ends[:, 0], 5)), float(np.percentile(ends[:, 1], 95))
    return low, max(high, 1.01 * low)


def paint_depth(depth: np.ndarray, limits: Limits) -> np.ndarray:
    """A depth map as an (H, W, 3) picture on a logarithmic scale, grey where it has no depth."""
    (low, high), known = limits, depth > 0
    place = np.log(np.where(known, depth, low).clip(low, high) / low) / np.log(high / low)
    return PALETTE.take(np.where(known, np.rint(place * (SHADES - 1)).astype(int), SHADES), 0)


def paint_error(depth: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The relative error as an (H, W, 3) picture, white where it is 0 or there is no truth."""
    error = np.abs(np.divide(depth, truth, out=np.ones_like(depth), where=truth > 0) - 1)
    return GREYS.take(np.rint(np.minimum(error / WORST, 1) * (len(GREYS) - 1)).astype(int), 0)


def paint_measurements(image: np.ndarray, sparse: np.ndarray, limits: Limits) -> np.ndarray:
    """A photo, or a prior in grey, with a dot for each measurement. `sparse` has any size."""
    if image.ndim == 2:
        finite = image[np.isfinite(image)]
        ends = np.percentile(finite, [1, 99]) if finite.size else [0, 1]
        image = np.dstack([np.interp(np.nan_to_num(image), ends, [60, 230]).astype(np.uint8)] * 3)
    rows, columns = (
        np.arange(new) * old // new for new, old in zip(image.shape[:2], sparse.shape, strict=True)
    )
    sparse = sparse[rows][:, columns]
    dot = int(
        np.clip(
            np.sqrt(sparse.size / (1 + np.count_nonzero(sparse))) / 3,
            1,
            1 + max(sparse.shape) / 100,
        )
    )
    dots = ndimage.maximum_filter(sparse, dot)
    picture = image.copy()
    picture[dots > 0] = paint_depth(dots[dots > 0], limits)
    return picture


def draw_frame(panels: Mapping[str, np.ndarray], limits: Limits, caption: str = "") -> np.ndarray:
    """Pictures of one size, each under its title, above the colour scale and a `caption`."""
    height, width = next(iter(panels.values())).shape[:2]
    zoom = -(-LEAST_SIDE // width)
    height, width = zoom * height, zoom * width
    columns = len(panels) if len(panels) < 4 else -(-len(panels) // 2)
    columns = 1 if width > 2 * height else columns
    right, bottom = GAP + columns * (width + GAP), -(-len(panels) // columns) * (height + LINE)
    frame = Image.new("RGB", (right, bottom + GAP + 2 * LINE), "white")
    pen = ImageDraw.Draw(frame)
    pen.font = _font()
    for number, (title, picture) in enumerate(panels.items()):
        x, y = GAP + number % columns * (width + GAP), number // columns * (height + LINE)
        pen.text((x, y + LINE // 2), title, "black", anchor="lm")
        frame.paste(Image.fromarray(picture.repeat(zoom, 0).repeat(zoom, 1)), (x, y + LINE))

    length = right - 2 * GAP
    scale = paint_depth(np.tile(np.geomspace(*limits, length), (GAP + 2, 1)), limits)
    frame.paste(Image.fromarray(scale), (GAP, bottom + GAP))
    for tick, (depth, side) in enumerate(zip(np.geomspace(*limits, 5), "lmmmr", strict=True)):
        pen.text(
            (GAP + tick * length // 4, bottom + LINE),
            depth_label(depth),
            "black",
            anchor=f"{side}m",
        )
    pen.text((GAP, bottom + 2 * LINE - GAP), caption, "black", anchor="lm")
    return np.asarray(frame)


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(findfont("DejaVu Sans"), 13)
