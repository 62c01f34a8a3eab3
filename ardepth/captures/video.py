"""Reads a video as a capture's photos, with a folder of measurements or one scan."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ardepth.captures.capture import Reader, fail
from ardepth.captures.folder import FolderCapture, is_scan
from ardepth.captures.pairing import is_many
from ardepth.captures.sources import FILES
from ardepth.captures.timing import never_meet, number_of, pair_times, times_of
from ardepth.io.video import Video
from ardepth.runtime.files import FileError


class VideoCapture(FolderCapture):
    """A video's frames. They are decoded in order, on the thread that iterates `readers`."""

    def find_frames(self) -> None:
        sources = self.sources
        sources.check_files()
        self._video = video = Video(sources.rgb or "")
        count, fields = len(video.times), [field for field in FILES if field != "rgb"]
        if video.missing:
            self.errors.append(
                f"{video.path}: is cut short: its last {video.missing} frames are lost"
            )
        if is_many(sources.depth):
            names = self.list_names("depth")
            self._numbers = self._number(names)
            if sources.every_photo:
                self._add_unmeasured(timed=bool(times_of(names)))
        elif is_scan(sources.depth):
            self._numbers = {f"{number:06}": number for number in range(count)}
            fields.remove("depth")
        else:
            raise FileError(
                sources.depth, "with a video, must be a folder of measurements or a scan"
            )
        self.pair(
            sorted(self._numbers, key=self._numbers.__getitem__), fields, "without measurements"
        )
        self.numberings.append((count, self._numbers))
        self._named_times = bool(self.times)
        self.times = self.times or {name: video.times[self._numbers[name]] for name in self.frames}

    def times_for(self, clock: np.ndarray | None) -> dict[str, float]:
        """The frames' times, or none if the poses should simply be taken in order."""
        by_order = clock is not None and any(total == len(clock) for total, _ in self.numberings)
        return {} if by_order and not self._named_times else self.times

    def sort_by_time(self) -> None:
        """Does nothing, because a video's frames are already in order."""

    def readers(self, names: Sequence[str]) -> Iterator[Reader]:
        photos = self._video.photos([self._numbers[name] for name in names], self.sources.exif)
        for name, photo in zip(names, photos, strict=True):
            if isinstance(photo, FileError):
                yield partial(fail, photo)
            else:
                yield partial(self.read, name, photo)

    def _add_unmeasured(self, timed: bool) -> None:
        """Adds the frames without measurements, named like the others: by time or by number."""
        times, (name, number) = self._video.times, next(iter(self._numbers.items()), ("", 0))
        start = sum(times_of([name])) - times[number]  # of the video, on the names' clock
        for number in set(range(len(times))) - set(self._numbers.values()):
            name = f"{start + times[number]:.6f}" if timed else f"{number:06}"
            if self._numbers.setdefault(name, number) == number:
                self.unmeasured.add(name)

    def _number(self, names: list[str]) -> dict[str, int]:
        """The video's frame for each name: by order, by time, or by the number in the name."""
        video, count = self._video, len(self._video.times)
        times = times_of(names)
        numbers = {name: number for name in names if (number := number_of(name)) is not None}
        if len(names) == count + video.missing:
            found = {name: number for number, name in enumerate(names)}
        elif times:
            pairs, gap = pair_times(times, video.times, self.sources.max_gap)
            if not pairs:
                cause = never_meet("its frames", video.times, "the measurements", times)
                raise FileError(video.path, cause)
            self.count_pairs(len(pairs), len(names), count, video.path, gap)
            return {names[i]: number for i, number in pairs.items()}
        elif len(set(numbers.values())) == len(names) and 0 in numbers.values():
            found = numbers
        else:
            raise FileError(
                video.path,
                f"has {count} frames for {len(names)} files of measurements, and their names do "
                "not say which is which: number them from 0, or name them by the video's seconds",
            )
        found = {name: number for name, number in found.items() if number < count}
        if len(found) < max(len(names), count):
            self.notes.append(
                f"{len(found)} of {len(names)} depth frames found a partner among the {count} in "
                f"{video.path}; the rest are skipped"
            )
        return found
