"""Where each frame's results go, checked so that no output can do harm."""

import itertools
from pathlib import Path
from typing import NamedTuple

from ardepth.captures import open_capture
from ardepth.captures.capture import Capture
from ardepth.captures.colmap import ColmapCapture
from ardepth.captures.sources import Sources
from ardepth.io import splatting
from ardepth.io.arrays import split_key
from ardepth.io.maps import WRITERS, check_writable
from ardepth.io.nerfstudio import TRANSFORMS
from ardepth.io.pictures import PHOTO_SUFFIXES
from ardepth.io.video import VIDEO_SUFFIXES
from ardepth.jobs.targets import EXTRAS, TRAINERS, Targets
from ardepth.runtime.atomic import check_outputs, destination
from ardepth.runtime.extras import require
from ardepth.runtime.files import FileError

RECORDS = ".ardepth"  # the folder beside the depth maps that says which are finished
# The outputs that may be one file for all frames, by its extension, and each frame's piece of it.
GATHERED = {"preview": (".mp4", ".gif"), "cloud": (".ply",)}
PIECES = {"cloud": "surface", "preview": "panels"}


class Plan(NamedTuple):
    """A run's frames, and their files."""

    capture: Capture
    targets: Targets
    paths: dict[str, dict[str, Path]]  # by frame, then by field of `Targets` or piece
    gathered: dict[str, Path]  # the files of all frames, by field of `Targets`


def make_plan(sources: Sources, targets: Targets) -> Plan:
    """Raises if an output cannot hold its content, or would replace an input or another output."""
    capture, given = open_capture(sources), targets.paths()
    if targets.format in TRAINERS and not isinstance(capture, ColmapCapture):
        raise FileError(sources.depth, f"--format {targets.format} needs a COLMAP model")
    gathered = {
        field: given.pop(field)
        for field, endings in GATHERED.items()
        if capture.many
        and given.get(field, Path()).suffix.lower() in endings
        and not destination(given[field]).is_dir()
    }
    _check_gathered(gathered, capture)
    if capture.many:
        read = {path.resolve() for path in capture.listed if path.is_dir()}
        for field, path in given.items():
            place, named = (
                destination(path),
                path.suffix.lower() in (*WRITERS, *VIDEO_SUFFIXES, ".json", ".ply"),
            )
            if place.is_file() or (named and not place.exists()):
                others = "".join(f" or {ending}" for ending in GATHERED.get(field, ()))
                raise FileError(
                    path, f"there are many frames, so --{field} must be a folder{others}"
                )
            if place in read:
                raise FileError(path, "is an input folder: give the output a folder of its own")
        paths = {
            name: _in_folders(targets, given, name, own) for name, own in capture.frames.items()
        }
        for own, field in itertools.product(paths.values(), gathered):
            own[PIECES[field]] = beside_records(own["output"], f"{PIECES[field]}.npz")
        for name in (name for name, pose in capture.poses.items() if pose is None):
            for field in ("cloud", PIECES["cloud"]):  # it would not be in the others' frame
                paths[name].pop(field, None)
    elif targets.format != "auto":
        raise FileError(targets.output, "--format is for folders: a file's extension sets its own")
    else:
        paths = dict.fromkeys(capture.frames, given)
    for own in paths.values():
        _check_formats(own, targets)
    outputs = [path for own in paths.values() for path in own.values()] + [*gathered.values()]
    outputs += [given["output"] / splatting.PARAMETERS] * (targets.format == "3dgs")
    outputs += [given["output"] / TRANSFORMS] * (targets.format == "nerfstudio")
    inputs = [file for own in capture.frames.values() for file in own.files()]
    check_outputs(outputs, inputs + capture.shared + capture.listed)
    return Plan(capture, targets, paths, gathered)


def beside_records(output: Path, ending: str) -> Path:
    """A file of the run's own that goes with the depth map `output`."""
    return destination(output.parent) / RECORDS / f"{output.name}.{ending}"


def has_poses(capture: Capture) -> bool:
    """Whether the frames' cameras share a world. A sensor that moves with them is not one."""
    if capture.poses or capture.sources.pose or isinstance(capture, ColmapCapture):
        return True
    return len({sources.extrinsics for sources in capture.frames.values()}) > 1


def _check_gathered(gathered: dict[str, Path], capture: Capture) -> None:
    if "cloud" in gathered and not has_poses(capture):
        raise FileError(
            gathered["cloud"],
            "frames without poses cannot be fused: give --pose, or a folder for one cloud a frame",
        )
    if gathered.get("preview", Path()).suffix.lower() == ".mp4":
        require("av", "video")


def _in_folders(
    targets: Targets, folders: dict[str, Path], name: str, sources: Sources
) -> dict[str, Path]:
    ending = split_key(sources.depth)[0].suffix.lower()
    if targets.format != "auto":
        ending = TRAINERS.get(targets.format, f".{targets.format}")
    elif ending not in WRITERS:
        ending = ".png" if targets.output_scale else ".npy"
    if targets.format == "dn-splatter":
        # It pairs one folder's files with the images by their order, and "." sorts as "/" does.
        name = name.replace("/", ".")
    paths = {field: folders[field] / f"{name}{EXTRAS.get(field, ending)}" for field in folders}
    if targets.format == "nerfstudio":
        paths["output"] = folders["output"] / "depths" / f"{name}.npy"
        if Path(sources.rgb or "").suffix.lower() not in PHOTO_SUFFIXES or sources.exif == "apply":
            paths["photo"] = folders["output"] / "images" / f"{name}.png"  # no file shows it yet
    return paths


def _check_formats(paths: dict[str, Path], targets: Targets) -> None:
    integer = paths["output"].suffix.lower() == ".png" or bool(targets.output_scale)
    check_writable(paths["output"], integer)
    if "uncertainty" in paths:
        check_writable(paths["uncertainty"], integer=False)
    for name, allowed in (("preview", ".png .jpg"), ("report", ".json"), ("cloud", ".ply")):
        if name in paths and paths[name].suffix.lower() not in allowed.split():
            raise FileError(
                paths[name], f"one frame's {name} must be {' or '.join(allowed.split())}"
            )
