"""Writes a completed view's files: all of them, or none."""

import contextlib
import dataclasses
import json
import os
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ardepth.captures.colmap import ColmapCapture
from ardepth.captures.nerfstudio import NerfstudioCapture
from ardepth.captures.sources import USUAL_SCALES
from ardepth.clouds.surface import Surface
from ardepth.io import nerfstudio, splatting
from ardepth.io.clouds import write_ply
from ardepth.io.maps import quantise, write_map
from ardepth.jobs.gathered import save_panels, save_surface
from ardepth.jobs.plan import Plan
from ardepth.jobs.targets import TRAINERS
from ardepth.problem.camera import Camera
from ardepth.problem.checks import SATURATED
from ardepth.problem.status import Status
from ardepth.problem.view import View
from ardepth.response.results import Completion
from ardepth.runtime.atomic import atomic_write, destination
from ardepth.runtime.files import FileError, Unusable
from ardepth.runtime.provenance import file_versions

LISTED = 1000  # the most rejected measurements that a report lists
COARSE = 50  # below this many units, rounding to integers costs over 1 %
_DRAWING = threading.Lock()  # matplotlib is not thread-safe


class Solved(NamedTuple):
    """A completed frame that is ready to be written. The last two fields are for sequences."""

    view: View
    started: float
    out: Completion
    sparse: np.ndarray  # the measurements behind `out`, which may be borrowed
    from_world: np.ndarray | None = None
    track: int | None = None

    def place(self) -> dict[str, Any]:
        """The report's fields for the frame's camera-to-world pose and track, in a sequence."""
        if self.from_world is None:
            return {}
        return {"pose": np.linalg.inv(self.from_world).tolist(), "track": self.track}


class Outputs:
    """Writes the files of a plan. `write` may run on several threads."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.format = plan, plan.targets.format
        self.images = plan.capture.images if isinstance(plan.capture, ColmapCapture) else {}
        if self.format == "3dgs":
            depths = {name: image.measurements.depth for name, image in self.images.items()}
            self.inverse_scales = splatting.choose_scales(depths)

    def integer_scale(self, view: View) -> float | None:
        """The factor that turns depth into the output's integers, or None for a float output.

        It raises if an output needs units or a camera that the options do not give.
        """
        sources, targets = self.plan.capture.frames[view.name], self.plan.targets
        paths = self.plan.paths[view.name]
        suffix = paths["output"].suffix.lower()
        if paths.keys() & {"cloud", "surface"} and view.camera is None:
            raise FileError(targets.cloud, "a point cloud needs --intrinsics")
        if self.format == "nerfstudio":
            self.describe(view, np.eye(4) if self.plan.sequence else None)
        if view.integer and not sources.depth_scale:
            tiffs = {suffix, Path(sources.depth).suffix.lower()} <= {".tif", ".tiff"}
            if (suffix == ".png" or tiffs) and not (targets.cloud or targets.output_scale):
                return 1
            raise FileError(
                sources.depth,
                "holds integers in unknown units, so floats, a cloud or other units need "
                f"--depth-scale, its units per metre: usually {USUAL_SCALES}",
            )
        if targets.output_scale or suffix != ".png" or self.format == "3dgs":
            return targets.output_scale
        if view.integer:
            return sources.depth_scale
        raise FileError(
            paths["output"],
            "a 16-bit PNG of float measurements needs --output-scale, its units per metre: usually "
            f"{USUAL_SCALES}. Pass --depth-scale only if the measurements are not in metres",
        )

    def write(self, frame: Solved, estimate: Any) -> dict[str, Any]:
        """Writes a view's files and returns its report, or raises if it failed.

        `estimate` is the frame's `Uncertainty`, or None if no output needs it.
        """
        view, out, status = frame.view, frame.out, Status(int(frame.out.status))
        sources, paths = self.plan.capture.frames[view.name], self.plan.paths[view.name]
        own = status & ~Status.ALONE  # that flag is reported once, for the whole run
        notes = [*view.notes, *([own.explain()] if own else [])]
        isolated = Status.NO_SHARED_SURFACE in status and not view.sparse.any()
        unshared = f" and {Status.NO_SHARED_SURFACE.explain()}" * isolated
        if self.format in TRAINERS and not (view.sparse.any() or out.ok):  # a trainer needs a file
            paths = {field: paths[field] for field in ("output", "report") if field in paths}
            notes = [f"it observes no point{unshared}, so it is written as having no depth"]
        elif isolated:
            raise ValueError(f"it has no measurements{unshared}")
        elif not out.ok:
            cause = out.message.replace("prior_kind", "--prior-kind")
            raise FileError(f"{sources.depth} with {sources.prior or sources.rgb}", cause)
        depth = stored = np.asarray(out.depth)
        if self.format == "3dgs":
            stored = splatting.encode_inverse_depth(depth, self.inverse_scales[view.name])
        elif self.format == "nerfstudio":
            stored = depth * np.float32(nerfstudio.DEPTH_SCALE)
        elif scale := self.integer_scale(view):
            stored = _as_integers(depth, scale, paths["output"], notes)
        rejected = set_aside = np.asarray(out.rejected)
        if rejected.shape != view.sparse.shape:  # it has borrowed points in place of its own grid
            rejected = np.zeros(view.sparse.shape, bool)
        rows, columns = np.unravel_index(np.flatnonzero(rejected)[:LISTED], rejected.shape)
        report = file_versions() | {
            "frame": view.name,
            "lambda": float(out.response.lam),
            "status": [flag.name for flag in status],
            "message": out.message,
            "iterations": int(out.iterations),
            "size": depth.shape[::-1],
            "measurements": int(np.count_nonzero(view.sparse)),
            "rejected": int(np.count_nonzero(rejected)),
            "rejected_pixels": np.c_[columns, rows].tolist(),
            "shift": np.asarray(out.shift)[::-1].tolist(),
            "noise": float(out.noise),
            "estimated_absrel": float(estimate.absrel) if estimate else None,
            "warnings": notes,
            "seconds": round(time.perf_counter() - frame.started, 4),
            **frame.place(),
        }

        def preview(path: Path) -> None:
            with _DRAWING:
                from ardepth.viz.preview import draw_preview, save_preview

                assert view.prior
                image = view.prior.values if view.rgb is None else view.rgb
                title = f"{view.name}: λ = {report['lambda']:.2f}"
                panels = image, view.sparse, depth, rejected, title, view.prior.values
                save_preview(path, draw_preview(*panels))

        def surface(camera: Camera | None) -> Surface:
            assert camera
            kept = np.where(set_aside, 0, frame.sparse)
            return Surface.of(depth, camera, view.rgb, estimate and estimate.sigma, kept)

        writers: dict[str, Callable[[Path], object]] = {
            "output": lambda path: write_map(path, stored),
            "uncertainty": lambda path: write_map(path, estimate.sigma),
            "report": lambda path: write_json(path, report),
            "cloud": lambda path: write_ply(path, surface(view.camera).cloud()),
            "surface": lambda path: save_surface(path, surface(_at(view, frame.from_world))),
            "panels": lambda path: save_panels(path, view, depth),
            "preview": preview,
            "photo": lambda path: Image.fromarray(np.asarray(view.rgb)).save(
                path, compress_level=1
            ),
        }
        write_together(paths, writers)
        return report

    def describe(self, view: View, from_world: np.ndarray | None) -> dict[str, Any] | None:
        """A view's entry in transforms.json, or None if the trajectory has no pose for it."""
        capture, paths = self.plan.capture, self.plan.paths[view.name]
        if capture.poses and capture.poses[view.name] is None:
            return None
        camera = _at(view, from_world)
        if view.rgb is None or camera is None or camera.from_world is None:
            raise ValueError("--format nerfstudio needs photos, their intrinsics and their poses")
        try:
            fields = nerfstudio.camera_fields(camera)
        except Unusable as error:
            raise FileError(self.plan.targets.output, error) from None
        return fields | {"depth_file_path": self._relative(paths["output"])}

    def write_transforms(self, described: dict[str, dict[str, Any]]) -> None:
        """Writes nerfstudio's transforms.json for the finished frames, if there are any."""
        capture, frames = self.plan.capture, []
        path = Path(self.plan.targets.output, nerfstudio.TRANSFORMS)
        for name, fields in described.items():
            photo = self.plan.paths[name].get("photo", capture.frames[name].rgb or "")
            frames.append({"file_path": self._relative(photo)} | fields)
        models = {frame.pop("camera_model") for frame in frames}
        if len(models) > 1:
            raise FileError(path, "cannot hold both fisheye cameras and others")
        shared: dict[str, Any] = {"camera_model": min(models, default="")}
        shared[nerfstudio.UNIT] = 1 / nerfstudio.DEPTH_SCALE
        if isinstance(capture, NerfstudioCapture) and capture.cloud:
            shared["ply_file_path"] = self._relative(capture.cloud)
        if frames:
            write_json(path, shared | {"frames": frames})

    def _relative(self, path: Path | str) -> str:
        folder = destination(Path(self.plan.targets.output))
        return Path(os.path.relpath(destination(Path(path)), folder)).as_posix()

    def write_scales(self, done: Mapping[str, dict[str, Any]], running: bool = False) -> None:
        """Writes 3D Gaussian Splatting's file of scales. A frame without depth gets the scale 0.

        `done` holds the facts of the finished frames. While the run is `running`, a frame that has
        points and no older file is expected to finish, and gets its scale already.
        """

        def has_depth(name: str) -> bool:
            if name in done:
                return done[name]["kind"] is not None
            older = self.plan.paths[name]["output"].exists()
            return running and not older and bool(self.images[name].measurements.depth.size)

        if self.format == "3dgs":
            off = [name for name in self.images if not has_depth(name)]
            scales = self.inverse_scales | dict.fromkeys(off, 0.0)
            fields = {name: {"scale": scale, "offset": 0.0} for name, scale in scales.items()}
            write_json(Path(self.plan.targets.output, splatting.PARAMETERS), fields)

    def stand_in(self, done: Mapping[str, dict[str, Any]]) -> None:
        """Writes an empty map for each unfinished image, as a trainer needs a file for all."""
        self.write_scales(done)
        for name in self.images.keys() - done.keys():
            if not (path := self.plan.paths[name]["output"]).exists():
                dtype = np.uint16 if self.format == "3dgs" else np.float32
                write_map(path, np.zeros(self.images[name].measurements.shape, dtype))


def _at(view: View, from_world: np.ndarray | None) -> Camera | None:
    """The view's camera, moved to the pose `from_world` if a sequence supplies one."""
    if view.camera is None or from_world is None:
        return view.camera
    return dataclasses.replace(view.camera, from_world=from_world)


def _as_integers(depth: np.ndarray, scale: float, path: Path, notes: list[str]) -> np.ndarray:
    """Returns `depth`·`scale` as uint16, and adds a warning to `notes` if that loses much."""
    codes, lost = quantise(depth, scale)
    kept = np.count_nonzero(codes)
    if lost:
        notes.append(
            f"{lost} depths lie outside the {0.5 / scale:g} to {SATURATED / scale:g} that 16 bits "
            "hold at this scale, and are left as 0 (no depth): change --output-scale, or use floats"
        )
    if lost > kept:
        raise FileError(path, f"not written, as most of it would be lost: {notes[-1]}")
    if np.count_nonzero(codes >= COARSE) < kept / 2:
        notes.append(
            "rounding to integers changes most depths by up to 1 % or more: check the scale"
        )
    return codes


def write_together(paths: dict[str, Path], writers: dict[str, Callable[[Path], object]]) -> None:
    """Runs the writer of each name in `paths`. No file appears until all are written."""
    with contextlib.ExitStack() as stack:
        for name, path in paths.items():
            writers[name](stack.enter_context(atomic_write(path)))


def write_json(path: Path, fields: dict[str, Any]) -> None:
    """Writes strict JSON atomically: a field that is not a finite number becomes null."""
    fields = {
        name: None if isinstance(value, float) and not np.isfinite(value) else value
        for name, value in fields.items()
    }
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
    with atomic_write(path) as temporary:
        temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n")
