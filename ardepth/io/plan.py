"""Lists the frames of a run, each with its own files, and checks that no output can do harm."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from ardepth.io.arrays import split_key
from ardepth.io.calibration import KITTI_RAW, MATRIX_SUFFIXES
from ardepth.io.colmap import SparseModel, View, find_model, read_colmap
from ardepth.io.maps import MAP_SUFFIXES, WRITERS
from ardepth.io.measurements import SUFFIXES
from ardepth.io.pairing import Listing, is_many
from ardepth.io.pictures import PHOTO_SUFFIXES
from ardepth.io.sources import FILES, Sources
from ardepth.io.targets import EXTRAS, Targets
from ardepth.runtime.atomic import check_outputs, destination
from ardepth.runtime.files import FileError

_MAPS = {
    "prior": MAP_SUFFIXES,
    "rgb": (*PHOTO_SUFFIXES, ".npy", ".npz"),
    "confidence": MAP_SUFFIXES,
}
_ENDINGS = {"3dgs": ".png", "dn-splatter": "_aligned.npy"}


class Job(NamedTuple):
    """One frame."""

    name: str
    sources: Sources
    targets: Targets
    view: View | None = None
    problem: str | None = None  # why its files could not be paired


@dataclasses.dataclass(frozen=True)
class Plan:
    """The frames of a run, in the same order on every machine."""

    jobs: list[Job]
    folder: Path | None  # of the depth maps; None for a single frame
    shared: list[Path]  # files that every frame depends on
    model: SparseModel | None = None
    notes: tuple[str, ...] = ()


def make_plan(sources: Sources, targets: Targets) -> Plan:
    """One frame, or many if `sources.depth` is a folder, a pattern or a COLMAP model."""
    model_files = find_model(Path(sources.depth))
    shared = model_files + ([Path(sources.model)] if sources.model else [])
    if targets.format in _ENDINGS and not model_files:
        raise FileError(sources.depth, f"--format {targets.format} needs a COLMAP model")
    if is_many(sources.depth):
        return _plan_many(sources, targets, shared, bool(model_files))
    if not split_key(sources.depth)[0].exists():
        raise FileError(sources.depth, "no such file or folder")
    if targets.format != "auto":
        raise FileError(targets.output, "--format is for folders: a file's extension sets its own")
    jobs = [Job(Path(sources.depth).stem, sources, targets)]
    _check_outputs(jobs, shared)
    return Plan(jobs, None, shared)


def _plan_many(sources: Sources, targets: Targets, shared: list[Path], colmap: bool) -> Plan:
    fields = _paired_fields(sources, colmap)
    for path in targets.paths().values():
        place, named = destination(path), path.suffix.lower() in (*WRITERS, ".json", ".ply")
        if place.is_file() or (named and not place.exists()):
            raise FileError(path, "there are many frames, so each output must be a folder")
    listings: dict[tuple[str, Path], Listing] = {}

    def listing(field: str, below: Path = Path()) -> Listing:
        if (field, below) not in listings:
            suffixes = SUFFIXES if field == "depth" else _MAPS.get(field, MATRIX_SUFFIXES)
            listings[field, below] = Listing(getattr(sources, field), suffixes, below)
        return listings[field, below]

    model = read_colmap(sources.depth) if colmap else None
    frames: dict[Path, View | None]
    if model:
        frames = {Path(name): view for name, view in model.views.items()}
    else:
        frames = {Path(f.name): None for f in {f.stem: f for f in listing("depth").files}.values()}
    for field in fields:
        if not any(
            listing(field, below).files for below in {file.parent for file in frames} or {Path()}
        ):
            raise FileError(getattr(sources, field), f"holds no file that --{field} can read")

    jobs = []
    for file, view in frames.items():
        name = file.with_suffix("").as_posix()
        own: dict[str, Any] = {}
        problem = None
        for field in fields:
            try:
                own[field] = listing(field, file.parent).take(file.stem)
            except FileError as error:
                problem = problem or str(error)
        ending = _ending(targets, "" if model else file.suffix.lower())
        outputs: dict[str, Any] = {
            field: folder / f"{name}{EXTRAS.get(field, ending)}"
            for field, folder in targets.paths().items()
        }
        own_sources, own_targets = (
            dataclasses.replace(sources, **own),
            dataclasses.replace(targets, **outputs),
        )
        jobs.append(Job(name, own_sources, own_targets, view, problem))

    read = {found.folder.resolve() for found in listings.values() if found.is_folder}
    for path in targets.paths().values():
        if destination(path) in read:
            raise FileError(path, "is an input folder: give the output a folder of its own")
    listed = [file for found in listings.values() for file in found.files]
    _check_outputs(jobs, shared + listed)
    why = "not registered in the model" if model else "without measurements"
    notes = tuple(
        f"skipped, as {why}: {', '.join(map(str, sorted(found.unused)))}"
        for (field, _), found in listings.items()
        if found.unused and field in ("prior", "rgb")
    )
    return Plan(jobs, Path(targets.output), shared, model, notes)


def _paired_fields(sources: Sources, colmap: bool) -> list[str]:
    """The fields that name a file for each frame. One camera file may serve all frames."""
    fields = []
    for field in FILES:
        source = getattr(sources, field)
        if not source or (colmap and field == "depth"):
            continue
        if colmap and field not in ("prior", "rgb"):
            raise ValueError(f"--{field} does not apply to a COLMAP model")
        if field == "calibration" and (Path(source) / KITTI_RAW[0]).exists():
            continue
        if is_many(source):
            fields.append(field)
        elif field in _MAPS:
            raise FileError(source, f"is not a folder, which --{field} must be for many frames")
    if colmap and sources.depth_scale:
        raise ValueError("--depth-scale does not apply to a COLMAP model, whose units are kept")
    return fields


def _ending(targets: Targets, source_suffix: str) -> str:
    if targets.format != "auto":
        return _ENDINGS.get(targets.format, f".{targets.format}")
    if source_suffix in WRITERS:
        return source_suffix
    return ".png" if targets.output_scale else ".npy"


def _check_outputs(jobs: list[Job], others: list[Path]) -> None:
    for job in jobs:
        job.targets.check_formats()
    inputs = [*others, *(file for job in jobs for file in job.sources.files())]
    check_outputs((path for job in jobs for path in job.targets.paths().values()), inputs)
