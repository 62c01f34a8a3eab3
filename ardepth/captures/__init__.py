"""Sources of views. A new kind is a subclass of `Capture`, and a line in `open_capture`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ardepth.captures.capture import Capture
from ardepth.captures.colmap import ColmapCapture
from ardepth.captures.folder import FolderCapture
from ardepth.captures.sources import Sources
from ardepth.io.colmap import find_model
from ardepth.problem.view import View


def open_capture(sources: Sources) -> Capture:
    """Lists the frames that `sources` names, without reading them."""
    return ColmapCapture(sources) if find_model(Path(sources.depth)) else FolderCapture(sources)


def read_views(**options: Any) -> Iterator[View]:
    """Each frame's view in turn, for the input options of `ardepth complete`."""
    capture = open_capture(Sources(**options))
    capture.prepare()
    return (read() for read in capture.stream([*capture.frames]))
