"""A capture is a source of frames, such as a folder or a bag. It reads each frame as a `View`.

A new kind of source needs a subclass of `Capture`, and a line in `open_capture`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ardepth.captures.sources import Sources

if TYPE_CHECKING:
    from ardepth.captures.capture import Capture
    from ardepth.problem.view import View


def open_capture(sources: Sources) -> Capture:
    """Lists the frames that `sources` names, without reading them."""
    # These load JAX, which `ardepth --help` must not wait for when it imports `sources`.
    from ardepth.captures.bag import BagCapture
    from ardepth.captures.colmap import ColmapCapture
    from ardepth.captures.folder import FolderCapture
    from ardepth.captures.nerfstudio import NerfstudioCapture, find_transforms
    from ardepth.captures.video import VideoCapture
    from ardepth.io.colmap import find_model
    from ardepth.io.nerfstudio import is_transforms
    from ardepth.io.ros.bag import find_bag
    from ardepth.io.video import is_video

    depth = Path(sources.depth)
    if find_bag(depth):
        return BagCapture(sources)
    sources.refuse(("rgb_topic", "depth_topic"), "files that are not a bag")
    if find_model(depth):
        return ColmapCapture(sources)
    if find_transforms(depth) or is_transforms(sources.pose):
        return NerfstudioCapture(sources)
    return VideoCapture(sources) if is_video(sources.rgb) else FolderCapture(sources)


def read_views(**options: Any) -> Iterator[View]:
    """Yields each frame as a `View`. It takes the input options of `ardepth complete`."""
    capture = open_capture(Sources(**options))
    capture.prepare()
    return (read() for read in capture.stream([*capture.frames]))
