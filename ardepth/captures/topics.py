"""Chooses which of a bag's topics hold the photos, the measurements and their calibrations."""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ardepth.io.ros import messages
from ardepth.io.ros.bag import Bag
from ardepth.runtime.files import Unusable

Kind = Literal["colour", "grey", "depth", "cloud", "other"]
_NOT_DEPTH = r"(?i)infra|(^|[/_])ir([/_]|$)|conf|dispar|amplit|intens|signal|reflec|therm"


class Topic(NamedTuple):
    """A stream of images or clouds."""

    name: str
    kind: Kind
    frame: str  # its coordinate frame
    first: Any  # its first message

    @property
    def base(self) -> str:
        """Its name without the ending that marks a compressed topic."""
        return re.sub("/compressed(Depth)?$", "", self.name)

    @property
    def rectified(self) -> bool:
        return "rect" in self.base.rpartition("/")[2] or "/rect/" in self.base


def list_topics(bag: Bag) -> list[Topic]:
    found = []
    for name in bag.topics("Image", "CompressedImage", "PointCloud2"):
        first = bag.first(name)
        # The RealSense SDK names no frames, and keeps a stream's transform under its topic.
        frame = name.partition("/image")[0] if bag.realsense else messages.frame_of(first)
        found.append(Topic(name, _kind(name, first), frame, first))
    if not found:
        raise Unusable(f"has no images or clouds; its topics are {', '.join(bag.types) or 'none'}")
    return found


def choose_topics(topics: list[Topic], rgb: str | None, depth: str | None) -> tuple[Topic, Topic]:
    """Chooses the topics of the photos and the measurements. Raises if the choice is ambiguous.

    If the bag has no photos, the colours of an organised cloud serve as one.
    """
    photos = [topic for topic in topics if topic.kind in ("colour", "grey")]
    measured = [topic for topic in topics if topic.kind in ("depth", "cloud")]
    if depth:
        measured = [_named(topics, depth, "--depth-topic")]
        if measured[0].kind != "cloud" and not re.search(
            "16|32f", messages.encoding(measured[0].first)
        ):
            raise Unusable(
                f"{depth} is {messages.encoding(measured[0].first)}, not 16UC1 or 32FC1 depth"
            )
        photos = _prefer(photos, lambda topic: topic.frame == measured[0].frame, unless="grey")
    if rgb:
        photos = [_named(topics, rgb, "--rgb-topic")]
    photos = _prefer(photos, lambda topic: topic.kind == "colour")
    if len({topic.frame for topic in photos}) == 1:  # one camera's, in several forms
        photos = _prefer(photos, lambda topic: topic.rectified)
    photos = _without_twins(photos) or [topic for topic in measured if _is_photo(topic)]
    photo = _only(photos, topics, "photos", "--rgb-topic")
    if photo.kind == "cloud":
        measured = _prefer(measured, lambda topic: topic.name == photo.name)
    if len({topic.name.strip("/").partition("/")[0] for topic in measured}) == 1:  # one device's
        measured = _prefer(measured, lambda topic: topic.kind == "depth")
        measured = _prefer(measured, lambda topic: topic.frame == photo.frame)
    return photo, _only(_without_twins(measured), topics, "depth images or clouds", "--depth-topic")


def find_info(bag: Bag, topic: Topic) -> Any:
    """The CameraInfo beside `topic`, or else the only one in its coordinate frame, or None."""
    names = bag.topics("CameraInfo")
    beside = topic.frame + "/info" if bag.realsense else topic.base.rpartition("/")[0]
    for name in (f"{topic.base}/camera_info", f"{beside}/camera_info"):
        if name in names:
            return bag.first(name)
    infos = [i for i in map(bag.first, names) if messages.frame_of(i) == topic.frame]
    return infos[0] if len(infos) == 1 else None


def _kind(name: str, message: Any) -> Kind:
    if hasattr(message, "fields"):
        return "cloud"
    encoding = messages.encoding(message)
    if encoding in ("16uc1", "32fc1") or (encoding == "mono16" and "depth" in name.lower()):
        lossy = "jp" in getattr(message, "format", "")
        return "other" if lossy or re.search(_NOT_DEPTH, name) else "depth"
    return "grey" if encoding.startswith("mono") or encoding == "8uc1" else "colour"


def _is_photo(topic: Topic) -> bool:
    return topic.kind == "cloud" and messages.read_points(topic.first).photo() is not None


def _prefer(topics: list[Topic], test: Callable[[Topic], bool], unless: str = "") -> list[Topic]:
    return [topic for topic in topics if test(topic) and topic.kind != unless] or topics


def _without_twins(topics: list[Topic]) -> list[Topic]:
    """Drops the compressed copy of a stream that was also recorded raw. Raw names sort first."""
    return [*{topic.base: topic for topic in topics[::-1]}.values()][::-1]


def _named(topics: list[Topic], name: str, option: str) -> Topic:
    for topic in topics:
        if topic.name.strip("/") == name.strip("/"):
            return topic
    raise Unusable(f"has no images or clouds on {option} {name}, only on {_describe(topics)}")


def _only(choices: list[Topic], topics: list[Topic], what: str, option: str) -> Topic:
    if not choices:
        raise Unusable(f"has no {what}, only {_describe(topics)}; {option} names a topic")
    if len(choices) > 1:
        raise Unusable(f"has {what} on {_describe(choices)}: choose with {option}")
    return choices[0]


def _describe(topics: list[Topic]) -> str:
    kinds = (
        "cloud" if topic.kind == "cloud" else messages.encoding(topic.first) for topic in topics
    )
    return ", ".join(f"{topic.name} ({kind})" for topic, kind in zip(topics, kinds, strict=True))
