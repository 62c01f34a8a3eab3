"""Finds the frames whose poses share one world, and so can go in one cloud or transforms.json."""

from collections import Counter
from collections.abc import Sized
from pathlib import Path
from typing import NamedTuple

from ardepth.captures.colmap import ColmapCapture
from ardepth.captures.folder import list_some
from ardepth.io.nerfstudio import TRANSFORMS
from ardepth.jobs.plan import Plan
from ardepth.jobs.records import Facts

CHECK_POSES = "check that they lead from the camera to the world, in the measurements' units"


class World(NamedTuple):
    """The frames that share a world, and what to tell the user about the others."""

    posed: list[str]  # the frames whose poses are in it
    fused: list[str]  # those of them that belong in the cloud
    notes: list[str]  # for the user
    refused: dict[Path, str]  # the files that cannot be written, and why


def find_world(plan: Plan, done: dict[str, Facts]) -> World:
    if not (plan.sequence and done):
        return World([*done], [*done], [], {})
    return _given(plan, done) if plan.posed else _estimated(plan, done)


def _given(plan: Plan, done: dict[str, Facts]) -> World:
    """The world of given poses. A frame that agrees with no neighbour is not fused."""
    names, cloud = [*done], plan.gathered.get("cloud")
    alone = [name for name in done if done[name]["alone"]]
    if not alone:
        return World(names, names, [], {})
    note = _alone(alone, done)
    if isinstance(plan.capture, ColmapCapture):  # its points and its poses were found together
        return World(names, names, [f"{note}: {list_some(alone)}"], {})
    if 2 * len(alone) >= len(done):
        refused = {cloud: "most frames do not agree under their poses"} if cloud else {}
        return World(names, [], [f"{note}. The poses seem to be wrong: {CHECK_POSES}"], refused)
    left_out = f" and left out of {cloud}" if cloud else ""
    note += f"{left_out}. A cut or a wrong pose does that: {list_some(alone)}"
    return World(names, [name for name in done if not done[name]["alone"]], [note], {})


def _estimated(plan: Plan, done: dict[str, Facts]) -> World:
    """The world of estimated poses, which is that of the longest unbroken track."""
    files = [plan.gathered["cloud"]] if "cloud" in plan.gathered else []
    files += [Path(plan.targets.output, TRANSFORMS)] * (plan.targets.format == "nerfstudio")
    tracks = Counter(facts["track"] for facts in done.values())
    [(longest, count)] = tracks.most_common(1)
    if count == 1 < len(done):
        cause = "the photos do not show the motion between any two frames"
        note = f"{cause}, so each was completed alone: give --pose"
        return World([], [], [note], dict.fromkeys(files, "the frames have no poses"))
    names, notes = [name for name in done if done[name]["track"] == longest], []
    if len(tracks) > 1:
        notes = [f"the motion was lost, so the frames form {len(tracks)} separate tracks"]
    if notes and files:
        others = list_some([name for name in done if done[name]["track"] != longest])
        notes[0] += f". Only the {count} frames of the longest are in "
        notes[0] += f"{' and '.join(map(str, files))}. Left out are {others}"
    # Online, the frame that begins a track has had nothing to agree with.
    alone = dict.fromkeys(name for name in names[1:] if done[name]["alone"])
    if alone:
        left_out = f" and left out of {files[0]}" if "cloud" in plan.gathered else ""
        notes.append(f"{_alone(alone, done)}{left_out}: {list_some([*alone])}")
    return World(names, [name for name in names if name not in alone], notes, {})


def _alone(alone: Sized, done: Sized) -> str:
    return f"{len(alone)} of {len(done)} frames agree with no neighbour, and were completed alone"
