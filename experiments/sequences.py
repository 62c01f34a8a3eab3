"""Error and disagreement of sequences, relative to completing each frame alone.

FOLDER holds one folder a sequence, with rgb/, truth/ and prior/, and either K.txt and poses.txt or
a COLMAP model in sparse/0. docs/sequences.md defines the patterns and the two scores.
"""

import dataclasses
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from scipy.spatial.transform import Rotation

import ardepth
from ardepth.cli import run
from ardepth.evaluation.datasets import sequences
from ardepth.evaluation.datasets.entry import Options
from ardepth.io.colmap import read_colmap
from ardepth.problem.camera import Camera
from ardepth.problem.measurements import rasterise
from ardepth.runtime.cache import enable_compilation_cache
from ardepth.sequence.witness import carry
from experiments import harness

Frames = list[dict[str, Any]]
SCORED = 20_000  # true depths of each frame, at most


def load(folder: Path) -> Frames:
    entries, frames = sequences.find(folder, Options()), []
    model = read_colmap(folder / "sparse/0").views if (folder / "sparse").exists() else None
    for number, entry in enumerate(entries):
        found = entry.read()
        frame = {"prior": found.priors["saved"].values, "prior_kind": "disparity", "rgb": found.rgb}
        frame |= {"truth": found.depth, "intrinsics": found.intrinsics}
        if model is None:
            frame["pose"] = np.loadtxt(folder / "poses.txt")[number].reshape(4, 4)
        else:
            camera, points = model[f"{Path(entry.name).name}.jpg"]
            frame["pose"] = np.linalg.inv(np.asarray(camera.from_world))
            frame["sparse"] = rasterise([(points.u, points.v, points.depth)], found.depth.shape)
        frames.append(frame)
    return frames


def observe(truth: np.ndarray, pattern: str, number: int) -> np.ndarray:
    sparse = np.zeros_like(truth)
    if pattern == "dots":
        rows, columns = (
            (2 * np.arange(m) + 1) * n // (2 * m) for n, m in zip(truth.shape, (9, 12), strict=True)
        )
        sparse[np.ix_(rows, columns)] = truth[np.ix_(rows, columns)]
    elif pattern != "keyframes" or number % 4 == 0:
        count = 500 if pattern == "keyframes" else int(pattern.removeprefix("random"))
        chosen = np.random.default_rng(number).choice(np.flatnonzero(truth), count, replace=False)
        sparse.flat[chosen] = truth.flat[chosen]
    return sparse


def score(frames: Frames, depths: list[np.ndarray]) -> np.ndarray:
    """The mean AbsRel, and the mean gap to the next frame on still surfaces that both see."""
    cameras = [Camera(f["intrinsics"], f["truth"].shape, np.linalg.inv(f["pose"])) for f in frames]
    errors, gaps = [], []
    for i, (frame, depth) in enumerate(zip(frames, depths, strict=True)):
        v, u = np.nonzero(frame["truth"])
        stride = 1 + len(v) // SCORED
        v, u = v[::stride], u[::stride]
        errors.append(np.mean(np.abs(depth[v, u] / frame["truth"][v, u] - 1)))
        if i + 1 < len(frames):
            *there, true, in_view = carry(cameras[i], cameras[i + 1], u, v, frame["truth"][v, u])
            moved = carry(cameras[i], cameras[i + 1], u, v, np.maximum(depth[v, u], 1e-3))[2]
            at = np.intp(there[1] + 0.5), np.intp(there[0] + 0.5)
            shared = in_view & (np.abs(frames[i + 1]["truth"][at] / true - 1) < 0.03)
            if stride * shared.sum() > 500:
                gaps.append(np.mean((np.abs(depths[i + 1][at] - moved) / true)[shared]))
    return np.array([np.mean(errors), np.mean(gaps)])


def alone(frames: Frames) -> Iterator[Any]:
    return ardepth.complete_stream(
        {k: f[k] for k in ("prior", "sparse", "prior_kind")} for f in frames
    )


def together(online: bool, change: Callable[[np.ndarray], Any] = np.copy) -> Callable:
    """A sequence whose poses have undergone `change`."""
    return lambda frames: ardepth.complete_sequence(
        (f | {"pose": change(f["pose"])} for f in frames), online
    )


def scaled(factor: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda pose: np.c_[pose[:, :3], pose[:, 3] * [factor, factor, factor, 1]]


def jittered(pose: np.ndarray) -> np.ndarray:
    """Off by about 3° and 10 cm."""
    noise = np.random.default_rng(np.frombuffer(pose.tobytes(), np.uint32)).normal(size=(2, 3))
    error = np.eye(4)
    error[:3] = np.c_[Rotation.from_rotvec(0.03 * noise[0]).as_matrix(), 0.06 * noise[1]]
    return pose @ error


@dataclasses.dataclass
class Aligned:
    """A per-view alignment's result."""

    depth: np.ndarray
    status: int = 0


def as_3dgs(frames: Frames) -> Iterator[Aligned]:
    """The medians and mean deviations of the prior and of the measured disparities are matched."""
    for frame in frames:
        prior, at = frame["prior"], frame["sparse"] > 0
        pair = np.stack([prior[at], 1 / frame["sparse"][at]])
        middle = np.median(pair, axis=1)
        spread = np.abs(pair - middle[:, None]).mean(1)
        yield _bounded((prior - middle[0]) * spread[1] / spread[0] + middle[1], frame, -1)


def as_dn_splatter(frames: Frames) -> Iterator[Aligned]:
    """Least squares of a scale and a shift, in depth."""
    for frame in frames:
        relative, at = 1 / np.maximum(frame["prior"], 1e-6), frame["sparse"] > 0
        yield _bounded(
            np.polyval(np.polyfit(relative[at], frame["sparse"][at], 1), relative), frame, 1
        )


def _bounded(aligned: np.ndarray, frame: dict[str, Any], power: int) -> Aligned:
    """In the alignments' favour, depths are held within half and twice the measured ones."""
    measured = frame["sparse"][frame["sparse"] > 0]
    limits = np.sort(np.array([measured.min() / 2, measured.max() * 2]) ** power)
    return Aligned(np.clip(aligned, *limits) ** power)


FAULTS: dict[str, Any] = {"inverted": np.linalg.inv, "in mm": scaled(1000), "in feet": scaled(3.28)}
FAULTS |= {"in km": scaled(1e-3), "jittered": jittered, "withheld": lambda pose: None}
METHODS: dict[str, Callable] = {"3DGS": as_3dgs, "DN-Splatter": as_dn_splatter}
for mode in ("online", "offline"):
    METHODS[mode] = together(mode == "online")
    METHODS |= {f"{mode}, {k}": together(mode == "online", change) for k, change in FAULTS.items()}


def main(
    folder: Path,
    method: Annotated[list[str] | None, typer.Option(help=f"Of {[*METHODS]}.")] = None,
    pattern: Annotated[
        list[str] | None, typer.Option(help="randomN, dots, keyframes, sfm.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="The sequences to run.")] = None,
) -> None:
    enable_compilation_cache()
    rows: list[list[Any]] = []
    for name in only or sorted(path.parent.name for path in folder.glob("*/truth")):
        scene = load(folder / name)
        for chosen in pattern or ["random100", "dots", "keyframes", "sfm"]:
            if (chosen == "sfm") != ("sparse" in scene[0]):
                continue
            given = [
                {k: v for k, v in f.items() if k != "truth"}
                | ({} if chosen == "sfm" else {"sparse": observe(f["truth"], chosen, n)})
                for n, f in enumerate(scene)
            ]
            # Alone, the frames share as many measurements as the keyframes have.
            single = [
                f | {"sparse": observe(s["truth"], "random125", n)} if chosen == "keyframes" else f
                for n, (f, s) in enumerate(zip(given, scene, strict=True))
            ]
            base = score(scene, [np.asarray(out.depth) for out in alone(single)])
            for label in method or [
                "3DGS",
                "DN-Splatter",
                "online",
                "offline",
                "offline, withheld",
            ]:
                started = time.perf_counter()
                outs = list(METHODS[label](given if "line" in label else single))
                seconds = (time.perf_counter() - started) / len(outs)
                error, gap = score(scene, [out.depth for out in outs]) / base
                flagged = np.mean([int(out.status) & ardepth.Status.ALONE > 0 for out in outs])
                rows.append([label, chosen, name, base[0], error, gap, flagged, seconds])
                print(*rows[-1][:3], *(f"{x:.3f}" for x in rows[-1][3:]), flush=True)
    columns = "method pattern sequence absrel_alone error disagreement flagged seconds".split()  # noqa: SIM905
    table = pd.DataFrame(rows, columns=columns)
    table["pattern"] = table["pattern"].replace(["random100", "dots"], "random100 and dots")
    summary = table.groupby(["pattern", "method"], sort=False).agg(
        error=("error", harness.geometric_mean),
        disagreement=("disagreement", harness.geometric_mean),
        worst_error=("error", "max"),
        flagged=("flagged", "mean"),
    )
    print(summary.reset_index().to_markdown(index=False, floatfmt=".2f"))


if __name__ == "__main__":
    run(main)
