"""Completes a sequence offline, in several passes, so that any frame may draw on any other.

Each pass leaves its results on a `Shelf` and skips those that are there. So an interrupted run
resumes, and processes that share the shelf can each take a part of every pass.
"""

import bisect
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from ardepth.sequence import matching, steps
from ardepth.sequence.agreement import Link, link
from ardepth.sequence.blending import blend
from ardepth.sequence.finishing import Result, finish
from ardepth.sequence.frames import Frame
from ardepth.sequence.neighbours import Neighbours
from ardepth.sequence.shelf import Shelf, witness_fields, witness_of
from ardepth.sequence.tracking import Pose, chained, motions_along, stretches
from ardepth.sequence.witness import Witness

BLENDED = 8  # how many of the closest neighbours a frame is averaged with


class Offline:
    """An offline run. Call `look` on every frame, then `compare`, then `finish` on every frame."""

    def __init__(self, folder: Path) -> None:
        self._shelf = Shelf(folder)

    def has_seen(self, number: int) -> bool:
        return self._shelf.has("alone", number)

    def look(self, number: int, frame: Frame) -> None:
        _, own, prior = steps.alone(frame)
        middle = np.median(own.depth[own.depth > 0][::61]) if own.depth.any() else 0
        self._shelf.save("alone", number, **witness_fields(own), **prior._asdict(), middle=middle)

    def compare(
        self,
        count: int,
        share: Callable[[Sequence[int]], Iterable[int]] = lambda numbers: numbers,
        wait: Callable[[], object] = lambda: None,
    ) -> None:
        """Improves each frame with its neighbours' measurements and photos.

        With several processes, each takes its `share` of a pass and must `wait` for the others.
        """
        wait()
        self._seen = [number for number in range(count) if self.has_seen(number)]
        if not self._seen:
            return
        index = [self._shelf.fields("alone", n, "from_world", "middle") for n in self._seen]
        depths = np.array([entry["middle"] for entry in index])
        self._poses = {
            n: Pose(e["from_world"])
            for n, e in zip(self._seen, index, strict=True)
            if "from_world" in e
        }
        self._track(stretches(self._seen, depths > 0), share, wait)
        poses = [self._poses[number] for number in self._seen]
        from_world = np.array([pose.from_world for pose in poses])
        self._neighbours = Neighbours(from_world, np.array([pose.track for pose in poses]), depths)
        for number in share(self._seen):
            if not self._shelf.has("together", number):
                self._condition(number)
        wait()
        for number in share(self._seen):
            if not self._shelf.has("matched", number):
                self._add_matches(number)
        wait()

    def finish(self, number: int, frame: Frame) -> Result:
        """The frame's final result. `frame` must be the one that `look` was given."""
        own = self._judged(number)
        found = {other: link(own, self._judged(other)) for other in self._near(number)}
        links = [a._replace(other=self._together(other)) for other, a in found.items() if a]
        after = self._together(number)
        after = after._replace(depth=blend(after, links[:BLENDED]))
        before, borrowed = self._alone(number), self._shelf.load("together", number)["borrowed"]
        lone = bool(found) and not links
        return finish(frame, steps.own_result(frame), before, after, borrowed, lone)

    def _track(self, runs: list[list[int]], share: Callable, wait: Callable) -> None:
        """Gives poses to the frames that have none."""

        def load(number: int) -> tuple[Witness, steps.Reading]:
            return witness_of(self._shelf.load("alone", number)), self._prior(number)

        needed = {run[0]: run for run in runs if any(n not in self._poses for n in run)}
        for first in share(list(needed)):
            if not self._shelf.has("motion", first):
                self._shelf.save("motion", first, motions=motions_along(needed[first], load))
        wait()
        motions: dict[int, np.ndarray] = {}
        for first, run in needed.items():
            found = zip(run[1:], self._shelf.fields("motion", first)["motions"], strict=True)
            motions |= {number: motion for number, motion in found if np.isfinite(motion).all()}
        self._poses = chained(self._seen, self._poses, motions)

    def _condition(self, number: int) -> None:
        own = self._alone(number)
        links: list[Link] = [a for n in self._near(number) if (a := link(own, self._alone(n)))]
        after, borrowed = steps.together(own, self._prior(number), links)
        depth = None if after is own else after.depth
        swept = matching.match(after, [a.other for a in links])
        self._shelf.save("together", number, depth=depth, borrowed=borrowed, swept=swept)

    def _add_matches(self, number: int) -> None:
        """Completes a frame again, with the stereo matches that its neighbours confirm."""
        if not (own := self._swept(number)):
            return
        matches = matching.confirmed(own, [a for n in self._near(number) if (a := self._swept(n))])
        if matching.would_help(self._together(number).depth, matches):
            more = np.hstack([matches, self._shelf.load("together", number)["borrowed"]])
            after = steps.conditioned(self._alone(number), self._prior(number), more)
            self._shelf.save("matched", number, depth=matching.sharpened(after, matches))

    def _prior(self, number: int) -> steps.Reading:
        fields = self._shelf.load("alone", number)
        return steps.Reading(fields["values"], str(fields["kind"]))

    def _swept(self, number: int) -> Witness | None:
        swept = self._shelf.load("together", number).get("swept")
        return None if swept is None else self._alone(number)._replace(depth=swept)

    def _near(self, number: int) -> list[int]:
        return [self._seen[i] for i in self._neighbours.of(bisect.bisect_left(self._seen, number))]

    def _alone(self, number: int) -> Witness:
        return self._poses[number].given_to(witness_of(self._shelf.load("alone", number)))

    def _together(self, number: int) -> Witness:
        own, found = self._alone(number), self._shelf.load("together", number)
        last = self._shelf.load("matched", number) if self._shelf.has("matched", number) else found
        return own._replace(depth=last.get("depth", own.depth), borrowed=found["borrowed"].shape[1])

    def _judged(self, number: int) -> Witness:
        """The view by which agreement is judged: the frame completed alone, if that succeeded."""
        own = self._alone(number)
        return own if own.depth.any() else self._together(number)
