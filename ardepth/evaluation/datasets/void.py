"""VOID's test frames: points from visual-inertial odometry, and truth from a stereo camera."""

from functools import partial
from pathlib import Path, PurePosixPath

from ardepth.evaluation.datasets.entry import Entry, Options, frame_of, png_metres
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.patterns import SENSOR
from ardepth.io.calibration import read_intrinsics
from ardepth.runtime.files import read_text, reading

ADDRESS = "https://github.com/alexklwong/void-dataset"
LAYOUT = "void_<density>/{test_image.txt,data/<sequence>/{image,sparse_depth,ground_truth,K.txt}}"
NEAR, FAR = 0.2, 5.0
NOTE = f"scored between {NEAR:g} and {FAR:g} m, as by the data set's authors"


def find(folder: Path, options: Options) -> list[Entry]:
    if not ((folder / "test_image.txt").exists() and any(folder.glob("data/*/sparse_depth"))):
        return []
    with reading(folder / "test_image.txt", "a list of photos") as index:
        # Releases differ in what comes before the sequence's folder.
        lines = [PurePosixPath(line.strip()) for line in read_text(index).splitlines()]
        listed = [(line.parts[-3], line.name) for line in lines if line.parts]
    entries = []
    for sequence, file in listed:
        place = folder / "data" / sequence
        maps = (place / part / file for part in ("ground_truth", "sparse_depth", "image"))
        files = *maps, place / "K.txt"
        name = f"VOID-{folder.name.removeprefix('void_')}/{sequence}_{Path(file).stem}"
        read = partial(_read, *files)
        entries.append(Entry(name, read, files, NOTE, patterns=(SENSOR,), scene=sequence))
    return entries


def _read(truth: Path, points: Path, photo: Path, lens: Path) -> Frame:
    depth = png_metres(truth, 256)
    depth *= (depth > NEAR) & (depth < FAR)
    return frame_of(depth, read_intrinsics(lens).matrix, photo, sparse=png_metres(points, 256))
