"""Reads a video's frames as photos, and writes pictures as a video. All but GIFs need PyAV."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import GifImagePlugin, Image, ImageOps

from ardepth.io.pictures import Exif, Photo, orient
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.extras import require
from ardepth.runtime.files import FileError, Unusable, check_size, reading

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm", ".mts", ".mpg", ".mpeg")
JUMP = 60  # beyond this many frames ahead, seeking is faster than decoding
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}  # EXIF's, by the angle to turn anticlockwise


class Video:
    """A video file. Opening it finds each frame's time without decoding any frame."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with self._open() as (container, stream):
            check_size((stream.codec_context.height, stream.codec_context.width))
            packets = [
                (packet.pts if packet.pts is not None else packet.dts, packet.is_discard)
                for packet in container.demux(stream)
                if packet.size and not packet.is_corrupt
            ]
            self.missing = max(stream.frames - len(packets), 0)  # frames that were cut off
            self._stamps = sorted(stamp for stamp, hidden in packets if not hidden)
            if not self._stamps:
                raise Unusable("holds no frames")
            self.times = (np.array(self._stamps) - self._stamps[0]) * float(stream.time_base)

    def photos(self, numbers: Sequence[int], exif: Exif) -> Iterator[Photo | FileError]:
        """Yields the frames with these rising numbers, or the error of one that cannot be read."""
        done = 0
        while done < len(numbers):  # a damaged frame does not stop those after it
            try:
                for photo in self._decode(numbers[done:], exif):
                    done += 1
                    yield photo
            except FileError as error:
                done += 1
                yield error

    def _decode(self, numbers: Sequence[int], exif: Exif) -> Iterator[Photo]:
        with self._open() as (container, stream):
            # An AVI has only the order of decoding, so its frames are counted from the start.
            counted = container.format.name == "avi"
            index = {stamp: number for number, stamp in enumerate(self._stamps)}
            frames, position = container.decode(stream), -1
            for number in numbers:
                if number > position + JUMP and not counted:
                    # Some formats land after the time that is asked for.
                    container.seek(self._stamps[number - JUMP // 2], stream=stream)
                    frames = container.decode(stream)
                for frame in frames:
                    position = position + 1 if counted else index.get(frame.pts, position)
                    if position >= number:
                        break
                if position != number or frame.is_corrupt:
                    raise Unusable(f"is cut short or damaged: frame {number} cannot be decoded")
                turned = _ORIENTATIONS.get(frame.rotation % 360, 1)
                yield orient(frame.to_ndarray(format="rgb24"), turned, exif, "display matrix")

    @contextlib.contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        av = require("av", "video")
        with reading(self.path, "a video"), av.open(str(self.path.absolute())) as container:
            if not container.streams.video:
                raise Unusable("has no video stream")
            yield container, container.streams.video[0]


def is_video(source: str | Path | None) -> bool:
    return Path(source or "").suffix.lower() in VIDEO_SUFFIXES


def write_video(
    path: str | Path, frames: Iterable[np.ndarray], rate: float, palette: np.ndarray | None = None
) -> None:
    """Writes (H, W, 3) uint8 frames as .mp4 or .gif, atomically and one at a time.

    `rate` is in frames a second. Every frame is fitted into the first one's size. A GIF has the
    (N, 3) colours of `palette` in every frame, and chooses the rest of its 256 for each.
    """
    pictures = map(Image.fromarray, frames)
    if (first := next(pictures, None)) is None:
        raise FileError(path, "a video needs at least one frame")
    size = first.width + first.width % 2, first.height + first.height % 2  # as H.264 asks
    fitted = (_fit(picture, size) for picture in itertools.chain([first], pictures))
    with atomic_write(path) as temporary:
        if temporary.suffix == ".gif":
            _write_gif(temporary, fitted, rate, np.zeros((0, 3)) if palette is None else palette)
        else:
            _write_mp4(temporary, fitted, rate, size)


def _fit(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    if picture.width > size[0] or picture.height > size[1]:
        picture = ImageOps.contain(picture, size)
    page = Image.new("RGB", size, "white")
    page.paste(picture)
    return page


def _write_gif(path: Path, frames: Iterable[Image.Image], rate: float, fixed: np.ndarray) -> None:
    """Writes a frame at a time, because Pillow's `save_all` would hold them all in memory."""
    duration = 10 * max(2, round(100 / rate))  # players slow down whatever is faster
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            colours = frame.reduce(2).quantize(256 - len(fixed), Image.Quantize.FASTOCTREE)
            colours.putpalette(
                fixed.astype(np.uint8).tobytes()
                + bytes(colours.getpalette() or ())[: 768 - fixed.size]
            )
            frame = frame.quantize(palette=colours, dither=Image.Dither.NONE)
            if not number:
                file.writelines(GifImagePlugin.getheader(frame.copy(), info={"loop": 0})[0])
            file.writelines(
                GifImagePlugin.getdata(frame, duration=duration, include_color_table=True)
            )
        file.write(b";")


def _write_mp4(
    path: Path, frames: Iterable[Image.Image], rate: float, size: tuple[int, int]
) -> None:
    av = require("av", "video")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", Fraction(rate).limit_denominator(1001))
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        codec.options = {"crf": "18", "preset": "veryfast"}
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
