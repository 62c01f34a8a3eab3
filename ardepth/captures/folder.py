"""Reads frames from files: those of one frame, or folders that pair by name or by time."""

import dataclasses
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ardepth.captures.cameras import check_camera_files, place, read_camera
from ardepth.captures.capture import Capture, Reader
from ardepth.captures.measurements import SUFFIXES, Stored, make_view, read_stored
from ardepth.captures.pairing import Listing, by_number, is_many
from ardepth.captures.sources import FILES, Sources
from ardepth.captures.timing import Numbering, assign_poses, time_of
from ardepth.io import calibration
from ardepth.io.arrays import ARRAY_SUFFIXES, split_key
from ardepth.io.maps import MAP_SUFFIXES, read_map
from ardepth.io.pcd import read_pcd
from ardepth.io.pictures import PHOTO_SUFFIXES, Photo, read_oriented_photo
from ardepth.io.scans import SCAN_SUFFIXES, read_scan
from ardepth.io.trajectories import read_trajectory
from ardepth.problem.camera import Camera, Shape
from ardepth.problem.view import View
from ardepth.runtime.files import FileError

# Each frame needs its own file for these options, whereas one camera file may serve all frames.
OWN = {
    "depth": SUFFIXES,
    "rgb": (*PHOTO_SUFFIXES, *ARRAY_SUFFIXES),
    "prior": MAP_SUFFIXES,
    "confidence": MAP_SUFFIXES,
}
NO_PHOTO = "give a prior with --prior, or a photo with --rgb to predict one"
SHOWN = 20  # the most names that a note lists
Measure = Callable[[str, Shape], View]


class FolderCapture(Capture):
    """One frame's files, a folder of measurements, or one scan with a folder of photos."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self.numberings: list[Numbering] = []  # orders that a trajectory's lines may follow
        self.unpaired: dict[str, str] = {}  # the cause, for each frame that lacks a file
        self._one_scan, self._scanning = cache(read_scan), threading.Lock()
        self.find_frames()
        if self.many:
            check_camera_files(self.sources)
        self.find_poses()

    def find_frames(self) -> None:
        """Fills `frames`, and `times` if there are any."""
        sources = self.sources
        sources.check_files()
        pictures = "rgb" if sources.rgb else "prior"
        if is_many(sources.depth):
            self.pair(self.list_names("depth"), FILES, "without measurements")
        elif not split_key(sources.depth)[0].exists():
            hint = "; only a file's own name can be a pattern" * ("*" in str(sources.depth))
            raise FileError(sources.depth, f"no such file or folder{hint}")
        elif is_scan(sources.depth) and is_many(getattr(sources, pictures) or sources.depth):
            fields = [field for field in FILES if field != "depth"]
            self.pair(self.list_names(pictures), fields, "without a photo")
        else:
            self.many, name = False, Path(sources.depth).stem
            self.frames[name], self.numberings = sources, [(1, {name: 0})]
            self._find_time(name, Path(sources.rgb or "").stem)
        suffixes = {Path(own.depth).suffix.lower() for own in self.frames.values()}
        if not (sources.prior or sources.rgb or suffixes == {".pcd"}):
            raise ValueError(NO_PHOTO)

    def find_poses(self) -> None:
        """Fills `poses`, if --pose is a trajectory."""
        path = self.sources.pose
        if path and not is_many(path):
            trajectory = read_trajectory(path)
            if len(trajectory.poses) > 1 or trajectory.times is not None:
                times = self.times_for(trajectory.times)
                self.poses = assign_poses(path, trajectory, [*self.frames], times, self.numberings)
        if lost := [name for name, pose in self.poses.items() if pose is None]:
            count = f"{len(lost)} of {len(self.frames)} frames"
            self.notes.append(f"{count} have no pose, and so get no cloud: {list_some(lost)}")

    def has_cameras(self) -> bool:
        organised = all(Path(own.depth).suffix.lower() == ".pcd" for own in self.frames.values())
        return bool(self.sources.intrinsics or self.sources.calibration or organised)

    def has_photos(self) -> bool:
        return not self.sources.prior or any(own.rgb for own in self.frames.values())

    def has_poses(self) -> bool:
        if self.poses or (self.sources.pose and is_many(self.sources.pose)):
            return True
        # A folder of extrinsics leads from a world, unless each frame has a sensor of its own.
        depths = {Path(own.depth) for own in self.frames.values()}
        maps = all(depth.suffix.lower() in {*MAP_SUFFIXES} - {*ARRAY_SUFFIXES} for depth in depths)
        from_world = len(depths) == 1 or (maps and not self.sources.depth_intrinsics)
        return from_world and len({own.extrinsics for own in self.frames.values()}) > 1

    def times_for(self, clock: np.ndarray | None) -> dict[str, float]:
        """The frames' times to look up in a trajectory whose times are `clock`."""
        return self.times

    def list_names(self, field: str) -> list[str]:
        """The frames' names, taken from the files that this field of `Sources` names."""
        [listing] = self._list(field, []).values()
        names = [*dict.fromkeys(file.stem for file in listing.files)]
        self.numberings.append((len(names), {name: i for i, name in enumerate(names)}))
        return names

    def pair(
        self, names: list[str], fields: Sequence[str], unused: str, timed: bool = True
    ) -> None:
        """Fills `frames` with each frame's files for these fields of `Sources`.

        A name may start with sub-folders. `unused` says, for a note, why a file has no frame.
        """
        own: dict[str, dict[str, Any]] = {name: {} for name in names}
        pictures = "rgb" if self.sources.rgb else "prior"
        photos: dict[str, str] = {}  # a prior or a pose may be named after the photo
        for field in sorted(fields, key=lambda field: field != pictures):
            for below, listing in self._list(field, names).items():
                measuring = field in ("depth", "confidence")
                wanted = (name for name in own if not (measuring and name in self.unmeasured))
                here = {name: Path(name).name for name in wanted if Path(name).parent == below}
                stems, gap = listing.match(here, photos, self.sources.max_gap, timed)
                if gap is not None:
                    self.count_pairs(len(stems), len(here), len(listing.files), listing.folder, gap)
                own = {name: own[name] for name in own if name in stems or name not in here}
                self._take(own, field, listing, stems)
                if field == pictures and self.sources.every_photo and "depth" in fields and timed:
                    spare = {file.stem: file.stem for file in listing.unused}
                    self.unmeasured |= spare.keys() - own.keys()
                    own = {name: {} for name in spare} | own
                    self._take(own, field, listing, spare)
                    stems |= spare
                    own = dict(sorted(own.items(), key=lambda item: by_number(stems[item[0]])))
                photos |= stems if field == pictures else {}
                self.listed += listing.files + [listing.folder] * listing.is_folder
                if field in ("prior", "rgb"):
                    if listing.unused and gap is None:
                        self.notes.append(
                            f"skipped, as {unused}: {list_some(sorted(listing.unused))}"
                        )
                    order = {file.stem: i for i, file in enumerate(listing.files)}
                    found = {n: Path(f[field]).stem for n, f in own.items() if field in f}
                    places = {name: order[stem] for name, stem in found.items() if stem in order}
                    self.numberings.append((len(listing.files), places))
        # A frame with no measurements is written in the format of one that has some.
        like = next(({"depth": files["depth"]} for files in own.values() if "depth" in files), {})
        for name, files in own.items():
            files = like | files if name in self.unmeasured else files
            self.frames[name] = dataclasses.replace(self.sources, **files)
            self._find_time(name, photos.get(name, ""))

    def without_files(self, names: list[str], field: str) -> set[str]:
        """The frames among `names` that have no file for this field of `Sources`."""
        listings = self._list(field, names)
        return {name for name in names if not listings[Path(name).parent].find(Path(name).name)}

    def _take(self, own: dict, field: str, listing: Listing, stems: dict[str, str]) -> None:
        for name, stem in stems.items():
            try:
                own[name][field] = listing.take(stem)
            except FileError as error:
                self.unpaired.setdefault(name, str(error))

    def count_pairs(self, pairs: int, measured: int, others: int, name: object, gap: float) -> None:
        """Tells the user what pairing by time has left out."""
        if pairs < max(measured, others):
            self.notes.append(
                f"{pairs} of {measured} depth frames found a partner within {gap:.3g} s among the "
                f"{others} in {name}; the rest are skipped"
            )

    def _list(self, field: str, names: list[str]) -> dict[Path, Listing]:
        """Lists a field's files by sub-folder. It is empty if one file serves all frames."""
        source = getattr(self.sources, field)
        if not source or (field not in OWN and (Path(source) / calibration.KITTI_RAW[0]).exists()):
            return {}
        if not is_many(source):
            if field in OWN:
                raise FileError(source, f"is not a folder, which --{field} must be for many frames")
            return {}
        suffixes = OWN.get(field, calibration.MATRIX_SUFFIXES)
        folders = sorted({Path(name).parent for name in names}) or [Path()]
        listings = {below: Listing(source, suffixes, below) for below in folders}
        if not any(listing.files for listing in listings.values()):
            cause = "holds" if Path(source).is_dir() else "no such file, and it matches"
            raise FileError(source, f"{cause} no file that --{field.replace('_', '-')} can read")
        return listings

    def _find_time(self, name: str, photo: str) -> None:
        for time in (time_of(photo), time_of(Path(name).name)):
            if time is not None:
                self.times.setdefault(name, time)

    def readers(self, names: Sequence[str]) -> Iterator[Reader]:
        return (partial(self.read, name) for name in names)

    def read(self, name: str, photo: Photo | None = None, measure: Measure | None = None) -> View:
        """Reads a frame. A subclass may supply the `photo`, and its own `measure` function."""
        if name in self.unpaired:
            raise ValueError(self.unpaired[name])
        sources = self.frames[name]
        rgb, turned = photo or _read_photo(sources)
        stored = read_map(sources.prior, ".*(prior|disp|pred).*") if sources.prior else None
        shape = (rgb if rgb is not None else np.asarray(stored)).shape[:2]
        view = (measure or self.measure)(name, shape)
        view = dataclasses.replace(view, rgb=rgb, time=self.times.get(name))
        return self.add_prior(view, stored, turned)

    def measure(self, name: str, shape: Shape, found: Camera | None = None) -> View:
        """A frame's measurements and camera, for an image of size `shape`."""
        sources = self.frames[name]
        camera = read_camera(sources, shape, found)
        posed = bool(sources.pose or sources.extrinsics or sources.calibration or self.poses)
        if name in self.unmeasured:
            integer = Path(sources.depth).suffix.lower() == ".png"
            stored = Stored(np.zeros(0, np.uint16 if integer else np.float32), "points")
        elif (self.many and sources.depth == self.sources.depth) or sources.depth in self.shared:
            with self._scanning:
                stored = Stored(self._one_scan(sources.depth), "scan")
        else:
            fixed = sources.extrinsics or sources.calibration or (sources.pose and not self.poses)
            stored = read_stored(sources, shape, posed, aligned=not fixed)
        return self.locate(
            name, stored, shape, camera or read_camera(sources, shape, stored.camera)
        )

    def locate(self, name: str, stored: Stored, shape: Shape, camera: Camera | None) -> View:
        """Makes the view of `stored`, with its pose. A scan without extrinsics is in the world."""
        sources = self.frames[name]
        if camera is None or not (sources.pose or self.poses):
            return make_view(name, stored, sources, shape, camera)
        pose = self.poses[name] if self.poses else calibration.read_pose(sources.pose or "")
        placed, in_world = place(sources, camera, pose), camera.from_world is None
        in_world &= stored.layout == "scan"
        if in_world and pose is None:
            raise FileError(sources.pose, "has no pose for this frame, which its scan needs")
        view = make_view(name, stored, sources, shape, placed if in_world else camera)
        return dataclasses.replace(view, camera=placed)


def is_scan(source: str | Path) -> bool:
    return Path(source).suffix.lower() in SCAN_SUFFIXES


def _read_photo(sources: Sources) -> tuple[np.ndarray | None, int]:
    if sources.rgb:
        return read_oriented_photo(sources.rgb, sources.exif)
    if sources.prior:
        return None, 1
    if (rgb := read_pcd(sources.depth).photo()) is None:
        raise FileError(sources.depth, f"is not an organised cloud with colours: {NO_PHOTO}")
    return rgb, 1


def list_some(names: Sequence[object]) -> str:
    more = f" and {len(names) - SHOWN} more" * (len(names) > SHOWN)
    return ", ".join(map(str, names[:SHOWN])) + more
