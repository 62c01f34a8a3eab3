"""Completes a sequence online, from earlier frames only and in constant memory."""

from collections import deque

from ardepth.sequence import steps
from ardepth.sequence.agreement import Link, link
from ardepth.sequence.blending import blend
from ardepth.sequence.finishing import Result, finish
from ardepth.sequence.frames import Frame
from ardepth.sequence.motion import measure_motion
from ardepth.sequence.tracking import Pose, moved_on
from ardepth.sequence.witness import Witness

LENDERS = 12  # how many of the latest frames with measurements lend them
KEPT = 3  # this many lenders stay even if they do not agree with the present frame


class Online:
    """An online run. Call it on each frame in turn.

    The last result already includes those before it, so blending with it averages over them all.
    """

    def __init__(self) -> None:
        self._count = 0
        self._lenders: deque[Witness] = deque(maxlen=LENDERS)
        self._last_links: list[Link] = []
        self._last: tuple[Witness, Witness] | None = None  # as judged, and as finished

    def __call__(self, frame: Frame) -> Result:
        out, own, prior = steps.alone(frame)
        own = own if own.camera.from_world is not None else self._follow(own).given_to(own)
        links = self._links(own)
        after, borrowed = steps.together(own, prior, links)
        judged = own if own.depth.any() else after
        recent = self._last and link(judged, self._last[0])
        if self._last and recent:
            after = after._replace(depth=blend(after, [recent._replace(other=self._last[1])]))
        lone = bool(self._last) and not (links or recent)
        result = finish(frame, out, own, after, borrowed, lone)
        # Lenders that the camera has left behind need not be checked again.
        while links and len(self._lenders) > KEPT and not _among(self._lenders[0], links):
            self._lenders.popleft()
        if after.depth.any():
            self._last, self._last_links = (judged, after), links
            self._lenders.extend([judged] if own.points.size else [])
        self._count += 1
        return result

    def _links(self, own: Witness) -> list[Link]:
        """The lenders that agree. A frame with no measurements also trusts the last frame's."""
        links = [found for other in self._lenders if (found := link(own, other))]
        if self._last and not own.points.size and link(own, self._last[0]):
            links += [old for old in self._last_links if not _among(old.other, links)]
        return links[:LENDERS]

    def _follow(self, own: Witness) -> Pose:
        if self._last is None:
            return moved_on(None, None, self._count)
        last = self._last[1]
        assert last.camera.from_world is not None
        pose = Pose(last.camera.from_world, last.track)
        return moved_on(pose, measure_motion(last, own), self._count)


def _among(view: Witness, links: list[Link]) -> bool:
    return any(view is found.other for found in links)
