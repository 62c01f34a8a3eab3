"""Where each frame's results go, checked so that no output can do harm."""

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
from ardepth.jobs.targets import EXTRAS, TRAINERS, Targets
from ardepth.runtime.atomic import check_outputs, destination
from ardepth.runtime.files import FileError


class Plan(NamedTuple):
    """A run's frames, and their files."""

    capture: Capture
    targets: Targets
    paths: dict[str, dict[str, Path]]  # by frame, then by field of `Targets`


def make_plan(sources: Sources, targets: Targets) -> Plan:
    """Raises if an output cannot hold its content, or would replace an input or another output."""
    capture, given = open_capture(sources), targets.paths()
    if targets.format in TRAINERS and not isinstance(capture, ColmapCapture):
        raise FileError(sources.depth, f"--format {targets.format} needs a COLMAP model")
    if capture.many:
        read = {path.resolve() for path in capture.listed if path.is_dir()}
        for path in given.values():
            place, named = destination(path), path.suffix.lower() in (*WRITERS, ".json", ".ply")
            if place.is_file() or (named and not place.exists()):
                raise FileError(path, "there are many frames, so each output must be a folder")
            if place in read:
                raise FileError(path, "is an input folder: give the output a folder of its own")
        paths = {name: _in_folders(targets, name, own) for name, own in capture.frames.items()}
        for name in (name for name, pose in capture.poses.items() if pose is None):
            paths[name].pop("cloud", None)  # it would not be in the others' frame
    elif targets.format != "auto":
        raise FileError(targets.output, "--format is for folders: a file's extension sets its own")
    else:
        paths = dict.fromkeys(capture.frames, given)
    for own in paths.values():
        _check_formats(own, targets)
    outputs = [path for own in paths.values() for path in own.values()]
    outputs += [given["output"] / splatting.PARAMETERS] * (targets.format == "3dgs")
    outputs += [given["output"] / TRANSFORMS] * (targets.format == "nerfstudio")
    inputs = [file for own in capture.frames.values() for file in own.files()]
    check_outputs(outputs, inputs + capture.shared + capture.listed)
    return Plan(capture, targets, paths)


def _in_folders(targets: Targets, name: str, sources: Sources) -> dict[str, Path]:
    ending = split_key(sources.depth)[0].suffix.lower()
    if targets.format != "auto":
        ending = TRAINERS.get(targets.format, f".{targets.format}")
    elif ending not in WRITERS:
        ending = ".png" if targets.output_scale else ".npy"
    if targets.format == "dn-splatter":
        # It pairs one folder's files with the images by their order, and "." sorts as "/" does.
        name = name.replace("/", ".")
    folders = targets.paths()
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
            raise FileError(paths[name], f"the {name} must be {' or '.join(allowed.split())}")
