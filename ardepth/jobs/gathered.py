"""Writes the outputs that combine all frames of a run: the fused cloud and the video.

Each frame saves a small intermediate file, its piece. The cloud and the video are built from the
pieces of all finished frames, whichever run or process finished them.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.clouds.fusion import fuse
from ardepth.clouds.surface import Surface
from ardepth.io.clouds import write_ply
from ardepth.io.video import write_video
from ardepth.jobs.plan import PIECES, Plan
from ardepth.problem.camera import Camera
from ardepth.problem.measurements import reduce_measurements
from ardepth.problem.view import View
from ardepth.runtime.files import FileError, reading

FUSED_PIXELS = 200_000  # the most pixels that one frame adds to a fused cloud
PANEL_SIDE = 640  # pixels along the longer side of a video's panel, at most
RATE = 10  # frames a second, where the source has no clock


def save_surface(path: Path, surface: Surface) -> None:
    """Saves a frame's piece of the fused cloud."""
    if surface.camera.from_world is None:
        raise ValueError("the frame has no pose, so it cannot be part of one cloud")
    surface = surface.reduced(FUSED_PIXELS)
    fields: dict[str, Any] = (
        vars(surface.camera) | vars(surface) | {"sigma": np.float16(surface.sigma.clip(0, 9))}
    )
    names = "matrix", "from_world", "spherical", "depth", "sigma", "keep", "rgb"
    np.savez(path, **{name: fields[name] for name in names if fields[name] is not None})


def save_panels(path: Path, view: View, depth: np.ndarray) -> None:
    """Saves a frame's piece of the video."""
    assert view.prior
    step = -(-max(depth.shape) // PANEL_SIDE)
    image, depth = (
        a[::step, ::step] for a in (view.prior.values if view.rgb is None else view.rgb, depth)
    )
    sparse = reduce_measurements(view.sparse, depth.shape)
    at = np.flatnonzero(sparse)
    np.savez(path, image=image, depth=depth, at=at, measured=np.take(sparse, at), size=sparse.shape)


def write_gathered(plan: Plan, field: str, names: Sequence[str]) -> None:
    """Writes `plan.gathered[field]` from these finished frames."""
    pieces = {name: plan.paths[name][PIECES[field]] for name in names}
    if field == "cloud":
        cloud = fuse(lambda: map(load_surface, pieces.values()))
        if not len(cloud.points):
            raise FileError(
                plan.gathered[field],
                "not written, as the frames agree on no point: check their poses",
            )
        write_ply(plan.gathered[field], cloud)
    else:
        times = [plan.capture.times[name] for name in pieces if name in plan.capture.times]
        period = float(np.median(np.diff(times))) if len(times) > 1 else 0
        _write_preview(plan.gathered[field], pieces, 1 / period if 0 < period <= 1 else RATE)


def _write_preview(path: Path, pieces: dict[str, Path], rate: float) -> None:
    from ardepth.viz import animation

    limits = animation.colour_range(_load(piece)["depth"] for piece in pieces.values())

    def frames() -> Iterator[np.ndarray]:
        for name, piece in pieces.items():
            stored = _load(piece)
            sparse = np.zeros(stored["size"], np.float32)
            sparse.put(stored["at"], stored["measured"])
            panels = {
                f"{len(stored['at']):,} measurements": animation.paint_measurements(
                    stored["image"], sparse, limits
                ),
                "Completed depth (grey: none)": animation.paint_depth(stored["depth"], limits),
            }
            yield animation.draw_frame(panels, limits, f"Frame {name}")

    write_video(path, frames(), rate, animation.PALETTE)


def load_surface(path: Path) -> Surface:
    """Loads a piece that `save_surface` wrote."""
    stored = _load(path)
    depth, sigma = stored["depth"], stored["sigma"].astype(np.float32)
    camera = Camera(
        stored["matrix"], depth.shape, stored["from_world"], None, bool(stored["spherical"])
    )
    return Surface(camera, depth, sigma, stored["keep"], stored.get("rgb"))


def _load(path: Path) -> dict[str, np.ndarray]:
    with reading(path, "a frame's piece"), np.load(path) as stored:
        return dict(stored)
