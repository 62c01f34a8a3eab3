"""A video's frames as photos, through PyAV."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.io.pictures import Exif, Photo, orient
from ardepth.runtime.extras import require
from ardepth.runtime.files import FileError, Unusable, check_size, reading

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm", ".mts", ".mpg", ".mpeg")
JUMP = 60  # frames; to one that is farther ahead, seeking is faster than decoding
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}  # EXIF's, by the angle to turn anticlockwise


class Video:
    """Knows each frame's time without decoding any."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with self._open() as (container, stream):
            check_size((stream.codec_context.height, stream.codec_context.width))
            packets = [
                (packet.pts if packet.pts is not None else packet.dts, packet.is_discard)
                for packet in container.demux(stream)
                if packet.size and not packet.is_corrupt
            ]
            self.missing = max(stream.frames - len(packets), 0)  # of those that its header states
            self._stamps = sorted(stamp for stamp, hidden in packets if not hidden)
            if not self._stamps:
                raise Unusable("holds no frames")
            self.times = (np.array(self._stamps) - self._stamps[0]) * float(stream.time_base)

    def photos(self, numbers: Sequence[int], exif: Exif) -> Iterator[Photo | FileError]:
        """These frames, which are in rising order, or why each cannot be read."""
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
