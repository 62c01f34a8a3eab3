"""Decides where each frame's results go, and checks that no output overwrites another file."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ardepth.captures import open_capture
from ardepth.captures.capture import Capture
from ardepth.captures.colmap import ColmapCapture
from ardepth.captures.sources import USUAL_SCALES, Sources
from ardepth.io import splatting
from ardepth.io.arrays import split_key
from ardepth.io.maps import WRITERS, check_writable
from ardepth.io.nerfstudio import TRANSFORMS
from ardepth.io.pictures import PHOTO_SUFFIXES
from ardepth.io.video import VIDEO_SUFFIXES
from ardepth.jobs.targets import EXTRAS, TRAINERS, Targets
from ardepth.problem.choices import SequenceMode
from ardepth.runtime import cluster
from ardepth.runtime.atomic import check_outputs, destination
from ardepth.runtime.extras import require
from ardepth.runtime.files import FileError

RECORDS = ".ardepth"  # the folder beside the depth maps that says which are finished
# The outputs that may be one file for all frames: their extensions, and the names of their pieces.
GATHERED = {"preview": (".mp4", ".gif"), "cloud": (".ply",)}
PIECES = {"cloud": "surface", "preview": "panels"}


@dataclasses.dataclass
class Listener:
    """Callbacks for a run's progress and warnings. A `watch` function may replace them."""

    # Reports a pass that writes no frame: its name, the frames done so far, and their total.
    advance: Callable[[str, int, int], object] = lambda activity, count, total: None
    warn: Callable[[str], object] = lambda note: None


class Plan(NamedTuple):
    """A run's frames, and their files."""

    capture: Capture
    targets: Targets
    paths: dict[str, dict[str, Path]]  # by frame, then by field of `Targets` or piece
    gathered: dict[str, Path]  # the files of all frames, by field of `Targets`
    sequence: Literal["online", "offline"] | None  # None if each frame is completed alone
    posed: bool  # the input gives the frames' poses in one world
    listener: Listener

    def share(self) -> Sequence[str]:
        """The frames that this process writes. An online run cannot be split."""
        names = [*self.capture.frames]
        if self.sequence == "online":
            return names if cluster.is_first() else []
        return cluster.share(names) if self.capture.many else names


def make_plan(sources: Sources, targets: Targets, sequence: SequenceMode = "off") -> Plan:
    """Lists the frames and their output files.

    It raises if an output's format cannot hold its content, or if an output would replace an input
    or another output.
    """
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
    if sequence == "auto":
        views = isinstance(capture, ColmapCapture) and len(capture.frames) > 1
        sequence = "offline" if views else "off"
    if sequence != "off":
        _check_sequence(capture)
        capture.sort_by_time()
    elif len(capture.frames) > 1 and not capture.has_poses():
        _refuse_one_world(gathered, targets)
    if gathered.get("preview", Path()).suffix.lower() == ".mp4":
        require("av", "video")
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
    mode = None if sequence == "off" else sequence
    return Plan(capture, targets, paths, gathered, mode, capture.has_poses(), Listener())


def beside_records(output: Path, ending: str) -> Path:
    """The path of an internal file that belongs to the depth map `output`."""
    return destination(output.parent) / RECORDS / f"{output.name}.{ending}"


def _check_sequence(capture: Capture) -> None:
    """Raises unless the frames can be compared with each other."""
    if len(capture.frames) < 2:
        raise ValueError(
            "--sequence needs several frames: give --depth a folder, a bag or a COLMAP model"
        )
    if not capture.has_cameras():
        raise ValueError("--sequence needs the camera's --intrinsics")
    if not (capture.has_poses() or capture.has_photos()):
        raise ValueError(
            "--sequence needs a --pose for each frame, or else the photos as --rgb, from which it "
            "estimates the motion"
        )
    own = next(iter(capture.frames.values()))
    if capture.has_poses() and Path(own.depth).suffix.lower() == ".png" and not own.depth_scale:
        raise FileError(
            own.depth,
            "holds integers in unknown units, so a sequence with poses needs --depth-scale, its "
            f"units per metre: usually {USUAL_SCALES}",
        )
    require("cv2", "sequence")


def _refuse_one_world(gathered: dict[str, Path], targets: Targets) -> None:
    """Raises if an output needs the poses, which these frames lack."""
    advice = "give --pose, or have --sequence estimate them"
    if "cloud" in gathered:
        raise FileError(
            gathered["cloud"],
            f"frames without poses cannot be fused: {advice}. A folder takes one cloud a frame",
        )
    if targets.format == "nerfstudio":
        raise ValueError(f"--format nerfstudio needs the frames' poses: {advice}")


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
