"""Frames as files: one frame's, or folders of them that pair by name."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.captures.capture import Capture, Reader, fit_camera
from ardepth.captures.measurements import SUFFIXES, read_measurements
from ardepth.captures.pairing import Listing, is_many
from ardepth.captures.sources import FILES, Sources
from ardepth.io import calibration
from ardepth.io.arrays import ARRAY_SUFFIXES, split_key
from ardepth.io.maps import MAP_SUFFIXES, read_map
from ardepth.io.pictures import PHOTO_SUFFIXES, read_oriented_photo
from ardepth.problem.camera import Camera, Shape
from ardepth.problem.view import View
from ardepth.runtime.files import FileError

# Each frame has its own of these, whereas one camera file may serve all.
_OWN = {
    "depth": SUFFIXES,
    "prior": MAP_SUFFIXES,
    "rgb": (*PHOTO_SUFFIXES, *ARRAY_SUFFIXES),
    "confidence": MAP_SUFFIXES,
}


class FolderCapture(Capture):
    """One frame, or many if `sources.depth` is a folder or a pattern."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self.many = is_many(sources.depth)
        self._unpaired: dict[str, str] = {}  # why, by frame
        if self.many:
            self.find_frames()
        elif split_key(sources.depth)[0].exists():
            self.frames[Path(sources.depth).stem] = sources
        else:
            hint = "; only a file's own name can be a pattern" * ("*" in str(sources.depth))
            raise FileError(sources.depth, f"no such file or folder{hint}")

    def find_frames(self) -> None:
        """Fills `frames`."""
        stems = {file.stem: None for file in Listing(self.sources.depth, SUFFIXES).files}
        self.pair([*stems], FILES, "without measurements")

    def pair(self, names: list[str], fields: Sequence[str], unused: str) -> None:
        """Finds each frame's files for these fields. A name may start with sub-folders."""
        listings = {}
        for field in fields:
            source = getattr(self.sources, field)
            if not source or (Path(source) / calibration.KITTI_RAW[0]).exists():
                continue
            if is_many(source):
                suffixes = _OWN.get(field, calibration.MATRIX_SUFFIXES)
                folders = sorted({Path(name).parent for name in names}) or [Path()]
                listings[field] = {below: Listing(source, suffixes, below) for below in folders}
                if not any(listing.files for listing in listings[field].values()):
                    cause = "holds" if Path(source).is_dir() else "no such file, and it matches"
                    raise FileError(source, f"{cause} no file that --{field} can read")
            elif field in _OWN:
                raise FileError(source, f"is not a folder, which --{field} must be for many frames")
        for name in names:
            own: dict[str, Any] = {}
            for field, found in listings.items():
                try:
                    own[field] = found[Path(name).parent].take(Path(name).name)
                except FileError as error:
                    self._unpaired.setdefault(name, str(error))
            self.frames[name] = dataclasses.replace(self.sources, **own)
        for field, found in listings.items():
            for listing in found.values():
                self.listed += listing.files + [listing.folder] * listing.is_folder
                if listing.unused and field in ("prior", "rgb"):
                    files = ", ".join(map(str, sorted(listing.unused)))
                    self.notes.append(f"skipped, as {unused}: {files}")

    def readers(self, names: Sequence[str]) -> Iterator[Reader]:
        return (partial(self._read, name) for name in names)

    def measure(self, name: str, shape: Shape) -> View:
        """A frame's measurements and camera, for an image of size `shape`."""
        sources = self.frames[name]
        camera = _read_camera(sources, shape)
        return read_measurements(
            name, sources, shape, camera and fit_camera(sources, camera, shape)
        )

    def _read(self, name: str) -> View:
        if name in self._unpaired:
            raise ValueError(self._unpaired[name])
        sources = self.frames[name]
        rgb, turned = read_oriented_photo(sources.rgb, sources.exif) if sources.rgb else (None, 1)
        stored = read_map(sources.prior, ".*(prior|disp|pred).*") if sources.prior else None
        view = self.measure(name, (rgb if rgb is not None else np.asarray(stored)).shape[:2])
        return self.add_prior(dataclasses.replace(view, rgb=rgb), stored, turned)


def _read_camera(sources: Sources, shape: Shape) -> Camera | None:
    if sources.calibration:
        camera = calibration.read_kitti_calibration(sources.calibration, sources.camera)
        return calibration.crop_kitti(camera, shape)
    if not sources.intrinsics:
        return None
    pose = calibration.read_pose(sources.extrinsics) if sources.extrinsics else None
    if sources.pose:
        pose = np.linalg.inv(calibration.read_pose(sources.pose))
    return dataclasses.replace(calibration.read_intrinsics(sources.intrinsics), from_world=pose)
