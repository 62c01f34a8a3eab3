"""Time of each reader and writer against image size, and the folder command's rate and memory."""

import dataclasses
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import laspy
import numpy as np
import typer
from PIL import Image
from pypcd4 import PointCloud

import ardepth
from ardepth.cli import run
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import SCENES, generate_scene
from ardepth.io.cameras import measure_scan, project_points
from ardepth.io.clouds import read_cloud, write_cloud
from ardepth.io.maps import WRITERS, quantise, read_map, write_map
from ardepth.io.pictures import read_photo
from ardepth.io.points import read_points
from ardepth.io.resample import resize_prior
from ardepth.io.scans import hidden_points, read_scan
from ardepth.problem.camera import Camera
from ardepth.problem.lens import OpenCVLens
from ardepth.problem.measurements import reduce_measurements
from experiments import harness

FEW = 20  # frames in the short run, whose time is taken off as the start-up


def operations(
    frame: Frame, shape: tuple[int, int], folder: Path
) -> Iterator[tuple[str, Callable]]:
    """Each operation on `frame` at size `shape`, with a sensor's noise; a write before its read."""
    rng = np.random.default_rng(0)
    depth = resize_prior(frame.depth, shape) * (1 + 1e-3 * rng.standard_normal(shape, np.float32))
    camera = Camera(frame.intrinsics, frame.depth.shape).resized(shape)
    for suffix in sorted(set(WRITERS) - {".tiff"}):
        values = quantise(depth, 1000)[0] if suffix == ".png" else depth
        yield f"write {suffix}", partial(write_map, folder / f"map{suffix}", values)
        yield f"read {suffix}", partial(read_map, folder / f"map{suffix}")
    rgb = np.dstack(3 * [(depth * 500 % 256).astype(np.uint8)])
    Image.fromarray(rgb).save(folder / "photo.jpg", quality=90)
    yield "read a JPEG photo", partial(read_photo, folder / "photo.jpg")
    yield "resize a VGA prior", partial(resize_prior, frame.depth, shape)
    yield (
        "reduce measurements 4×",
        partial(reduce_measurements, depth, (shape[0] // 4, shape[1] // 4)),
    )
    yield "write a dense PLY", partial(write_cloud, folder / "cloud.ply", depth, camera, rgb)
    yield "read it", partial(read_cloud, folder / "cloud.ply")
    points = read_cloud(folder / "cloud.ply")
    yield "project it", partial(project_points, points, camera.matrix, shape)
    lens = OpenCVLens((-0.1, 0.14, -0.004, -0.005, 0))
    bent = dataclasses.replace(camera, lens=lens)
    yield "project it through a lens", partial(measure_scan, points, bent, shape)
    yield "write a PLY through it", partial(write_cloud, folder / "bent.ply", depth, bent, rgb)
    PointCloud.from_xyz_points(points).save(folder / "cloud.pcd")
    yield "read it as compressed PCD", partial(read_scan, folder / "cloud.pcd")
    survey = laspy.LasData(laspy.LasHeader())
    survey.xyz = points
    survey.write(folder / "cloud.laz")
    yield "read it as LAZ", partial(read_scan, folder / "cloud.laz")
    scan = points[rng.integers(len(points), size=120_000)]
    np.pad(scan, ((0, 0), (0, 1))).tofile(folder / "scan.bin")

    def project_scan() -> np.ndarray:
        return project_points(read_scan(folder / "scan.bin"), camera.matrix, shape)

    yield "read and project 120,000 points", project_scan
    yield "find the hidden ones", partial(hidden_points, project_scan())
    table = np.c_[rng.integers(shape[::-1], size=(10_000, 2)), scan[:10_000, 2]]
    np.savetxt(folder / "points.csv", table, "%g", ",")
    yield "read a CSV of 10,000 points", partial(read_points, folder / "points.csv")


def command(folder: Path, pattern: str, *options: str) -> harness.Cost:
    """`ardepth complete` on the frames that match `pattern`."""
    inputs = "--prior", f"priors/{pattern}", "--depth", f"depths/{pattern}"
    return harness.run_python(folder, "-m", "ardepth", "complete", *inputs, "-o", "out", *options)


def folder_rows(frames: list[Frame], count: int, folder: Path) -> Iterator[dict[str, Any]]:
    """VGA frames with 500 measurements: float .npy priors and 16-bit PNG measurements."""
    arrays = []
    for i, frame in enumerate(frames):
        prior = frame.priors["simulated"].values
        codes = quantise(observe(frame.depth, "random500").sparse, 256)[0]
        write_map(folder / f"{i}.npy", prior)
        write_map(folder / f"{i}.png", codes)
        arrays.append({"prior": prior, "sparse": codes.astype(np.float32)})
    for name, suffix in (("priors", ".npy"), ("depths", ".png")):
        (folder / name).mkdir()
        for i in range(count):
            link = folder / name / f"{'few' if i < FEW else 'more'}{i:06}{suffix}"
            link.hardlink_to(folder / f"{i % len(frames)}{suffix}")

    def in_memory(number: int) -> float:
        start = time.perf_counter()
        for out in ardepth.complete_stream(arrays[i % len(arrays)] for i in range(number)):
            np.asarray(out.depth)
        return number / (time.perf_counter() - start)

    in_memory(FEW)
    reference = in_memory(min(count, 200))
    yield {"run": "in memory", "frames_per_s": reference, "of_in_memory": 1.0}
    command(folder, "few*")  # fills the compilation cache
    few_s, few_mb = command(folder, "few*", "--force")
    yield {"run": f"command, {FEW} frames", "seconds": few_s, "peak_mb": few_mb}
    seconds, peak = command(folder, "*", "--force")
    rates = {"": count / seconds, ", less start-up": (count - FEW) / (seconds - few_s)}
    for note, rate in rates.items():
        row = {"run": f"command, {count} frames{note}", "frames_per_s": rate}
        yield row | {"of_in_memory": rate / reference, "seconds": seconds, "peak_mb": peak}
    seconds, peak = command(folder, "*")
    yield {"run": "command, all finished", "seconds": seconds, "peak_mb": peak}


def main(
    frames: Annotated[int, typer.Option(min=2 * FEW, help="In the folder.")] = 1000,
    sizes: Annotated[int, typer.Option(min=0, help="How many of the sizes to time.")] = 5,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    scenes = [generate_scene(kind, harness.VGA) for kind in SCENES]
    with tempfile.TemporaryDirectory() as name:
        rows = [
            {"operation": operation, "size": f"{shape[0]}×{shape[1]}"}
            | harness.race({"ms": call}, rounds=1)
            for shape in harness.SIZES[:sizes]
            for operation, call in operations(scenes[0], shape, Path(name))
        ]
    if rows:
        table = harness.save_rows(rows, out, "io_speed")
        print(table.pivot_table("ms", "operation", "size", sort=False).round(1).to_string())
    with tempfile.TemporaryDirectory() as name:
        table = harness.save_rows(
            list(folder_rows(scenes, frames, Path(name))), out, "folder_speed"
        )
    print(table.round(2).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    run(main)
