"""`complete_sequence`."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.response.results import Completion
from ardepth.sequence.frames import Frame
from ardepth.sequence.offline import Offline
from ardepth.sequence.online import Online
from ardepth.sequence.shelf import Shelf


def complete_sequence(
    frames: Iterable[Mapping[str, Any]], online: bool = False, **options: Any
) -> Iterator[Completion]:
    """Completes views of one scene together, and yields their results in order.

    A frame that fails is yielded with `ok` False, not raised. The results hold NumPy arrays.

    Args:
        frames: mappings of `complete`'s arguments, in which `sparse` may be missing, and of
            `intrinsics` (3×3), `pose` (4×4, from camera to world, in the measurements' units) and
            `rgb` ((H, W, 3) uint8). Without a pose, the motion is estimated from the photos.
        online: each result uses only the past, and comes before the next frame is read. Otherwise
            all frames are read first, and wait in a temporary folder.
        **options: those of the above that all frames share.
    """
    checked = (Frame.of_mapping({**options, **frame}) for frame in frames)
    for result in map(Online(), checked) if online else _offline(checked):
        yield result.completion


def _offline(frames: Iterable[Frame]) -> Iterator[Any]:
    with tempfile.TemporaryDirectory(prefix="ardepth-") as folder:
        run, shelf, kept = Offline(Path(folder)), Shelf(Path(folder)), []
        for number, frame in enumerate(frames):
            run.look(number, frame)
            maps = {name: value for name, value in frame.arguments.items() if np.ndim(value)}
            shelf.save("maps", number, **maps)
            kept.append(Frame(frame.arguments | dict.fromkeys(maps), frame.camera, None))
        run.compare(len(kept))
        for number, frame in enumerate(kept):
            arguments = frame.arguments | shelf.fields("maps", number)
            yield run.finish(number, frame._replace(arguments=arguments))
