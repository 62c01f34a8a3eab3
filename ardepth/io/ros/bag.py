"""ROS 1 bags, ROS 2 bags and MCAP files, read a message at a time through `rosbags`."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ardepth.runtime.extras import require
from ardepth.runtime.files import FileError, Unusable, reading

BAG_SUFFIXES = (".bag", ".mcap", ".db3")
JUMP = 2 * 10**9  # a message that is more nanoseconds ahead than this is reached by seeking


class Key(NamedTuple):
    """The place of a message in a bag."""

    recorded: int  # nanoseconds
    topic: str
    repeat: int  # the number of earlier messages with the same topic and time


def find_bag(path: Path) -> list[Path]:
    """The files of the recording at `path`, if it is one."""
    if not path.is_dir():
        return [path] * (path.suffix.lower() in BAG_SUFFIXES)
    parts = [file for suffix in (".mcap", ".db3") for file in sorted(path.glob(f"*{suffix}*"))]
    parts = [file for file in parts if file.suffix in (".mcap", ".db3", ".zstd")]
    return parts and parts + [*path.glob("metadata.yaml")]


class Bag:
    """An open recording. Use it in a `with` block, on one thread."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __enter__(self) -> Bag:
        highlevel, types = require("rosbags.highlevel", "ros"), require("rosbags.typesys", "ros")
        # A recorder that was killed leaves a folder with no metadata.yaml.
        whole = (self.path / "metadata.yaml").exists()
        repair = (
            "rosbag reindex" if self.path.suffix == ".bag" else "mcap recover or ros2 bag reindex"
        )
        with reading(self.path, f"a ROS bag; if the recorder was stopped short, try {repair}"):
            paths = [self.path] if whole else find_bag(self.path)
            known = types.get_typestore(types.Stores.LATEST)  # older ROS 2 bags define no types
            self._reader = highlevel.AnyReader(paths, default_typestore=known)
            self._reader.open()
        self._connections = [each for each in self._reader.connections if each.msgcount]
        self.types = {each.topic: each.msgtype.rpartition("/")[2] for each in self._connections}
        self.realsense = "/file_version" in self.types  # the SDK's own recording
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()

    def topics(self, *types: str) -> list[str]:
        """The topics whose messages have one of these types."""
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def messages(self, topics: Collection[str], start: int | None = None) -> Iterator[tuple]:
        """The keys and messages of these topics, in the order of recording."""
        connections = [each for each in self._connections if each.topic in topics]
        repeats: Counter[str] = Counter()
        last = None
        with reading(self.path, "a ROS bag"):
            for connection, recorded, raw in self._reader.messages(connections, start):
                if recorded != last:
                    repeats.clear()
                last, topic = recorded, connection.topic
                yield Key(recorded, topic, repeats[topic]), self._parse(raw, connection.msgtype)
                repeats[topic] += 1

    def first(self, topic: str) -> Any:
        """A topic's first message."""
        with contextlib.closing(self.messages([topic])) as messages:  # type: ignore[type-var]
            for _, message in messages:
                return message
        raise FileError(self.path, f"is cut short: it lists {topic}, but holds none of it")

    def fetch(self, groups: Sequence[Sequence[Key]]) -> Iterator[list[Any] | FileError]:
        """Yields each group's messages, or an error. Only messages that come early are buffered."""
        wanted = {key for group in groups for key in group}
        topics, held = {key.topic for key in wanted}, {}
        stream: Iterator[tuple] = iter(())
        position = None
        for group in groups:
            try:
                for key in sorted(group):
                    if key not in held and (
                        position is None or not 0 <= key.recorded - position < JUMP
                    ):
                        stream = self.messages(topics, key.recorded)
                    while key not in held:
                        with reading(self.path, "a ROS bag"):
                            if not (found := next(stream, None)):
                                raise Unusable("has changed since it was opened")
                        position = found[0].recorded
                        if found[0] in wanted:
                            held[found[0]] = found[1]
                yield [held[key] for key in group]
            except FileError as error:
                position = None
                yield error
            wanted -= set(group)
            held = {key: message for key, message in held.items() if key in wanted}

    def _parse(self, raw: bytes, kind: str) -> Any:
        try:
            return self._reader.deserialize(raw, kind)
        except Exception:
            if not (self.realsense and kind.endswith("/Image")):
                raise
            # Later SDKs append the depth unit, a float32 that their definition does not declare.
            return self._reader.deserialize(raw[:-4], kind)
