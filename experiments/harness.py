"""What the benchmarks share: their inputs, the peer, and side-by-side timing."""

import importlib
import os
import subprocess
import sys
import time
import types
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import typer

from ardepth.api import Method, complete, fit_response
from ardepth.evaluation.cases import Case
from ardepth.evaluation.frames import Frame, load_frames
from ardepth.evaluation.patterns import MAIN_PATTERNS
from ardepth.evaluation.scenes import SCENES, generate_scene
from ardepth.problem.prior import Prior

FramesOption = Annotated[Path | None, typer.Option(help="Real frames; else generated scenes.")]
LdcmOption = Annotated[Path | None, typer.Option(help="A checkout of aigc3d/LDCM; needs PyTorch.")]
OutOption = Annotated[Path, typer.Option(help="Folder for the per-image rows.")]
RESULTS = Path("results")
VGA = (480, 640)
SIZES = [(192, 256), VGA, (352, 1216), (1440, 1920), (4032, 6048)]
COMPLETE_FILES = "-m ardepth complete --prior prior.npy --depth depth.npy -o out.npy".split()  # noqa: SIM905


def vga_cases(folder: Path | None, count: int) -> Iterator[Case]:
    """The five main patterns on `count` frames of 480×640, spread evenly over those at hand."""
    frames: list[Frame] = (
        [frame for frame in load_frames(folder) if frame.depth.shape == VGA]
        if folder
        else [generate_scene(kind, VGA) for kind in SCENES]
    )
    for i in np.unique(np.linspace(0, len(frames) - 1, count).astype(int)):
        model = next(iter(frames[i].priors))
        yield from (Case(frames[i], model, pattern) for pattern in MAIN_PATTERNS)


def stacked(cases: list[Case], count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` priors and their measurements, taken from the cases in turn."""
    batch = [cases[i % len(cases)] for i in range(count)]
    return np.stack([c.prior.values for c in batch]), np.stack([c.sparse for c in batch])


def mean_depth(prior: jax.Array, sparse: jax.Array, method: Method) -> jax.Array:
    """The loss whose gradient is timed."""
    return complete(prior, sparse, method=method).depth.mean()


def load_ldcm(checkout: Path) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """LDCM's `poisson_completion` with its README's settings: NumPy (depth prior, sparse) in."""
    import torch

    package = types.ModuleType("ldcm")  # its own __init__ would import the whole network
    package.__path__ = [str(checkout / "ldcm")]
    sys.modules["ldcm"] = package
    poisson = importlib.import_module("ldcm.poisson_completion").poisson_completion
    device = "cpu" if jax.default_backend() == "cpu" else "cuda"

    @torch.inference_mode()
    def run(prior: np.ndarray, sparse: np.ndarray) -> np.ndarray:
        maps = (
            torch.from_numpy(a).reshape(-1, 1, *a.shape[-2:]).to(device) for a in (sparse, prior)
        )
        depth = poisson(*maps, 4, 3.0, 5.0, 1e-5, [5000, 2000, 1000, 500])
        return depth.cpu().numpy().reshape(sparse.shape)

    return run


def as_depth_prior(prior: Prior, sparse: np.ndarray) -> np.ndarray:
    """A prior that a depth-affine method can use: a disparity is aligned, then inverted."""
    if prior.kind == "depth":
        return prior.values
    response = fit_response(prior.values, sparse, lam=-1, prior_kind=prior.kind)
    depth = np.asarray(response(prior.values))
    return np.where(depth > 0, depth, depth.max())


def race(calls: Mapping[str, Callable[[], Any]], rounds: int = 3) -> dict[str, float]:
    """Each call's median milliseconds, warm. They take turns, so that drift affects all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        jax.block_until_ready(call())
    for _ in range(rounds):
        for name, call in calls.items():
            turn_ends = time.perf_counter() + 0.15
            while (start := time.perf_counter()) < turn_ends:
                jax.block_until_ready(call())
                times[name].append(time.perf_counter() - start)
    return {name: 1e3 * float(np.median(values)) for name, values in times.items()}


class Cost(NamedTuple):
    """Of a whole process."""

    seconds: float
    peak_mb: float


def run_python(folder: Path, *arguments: str, status: int = 0, **variables: str) -> Cost:
    """Runs a new interpreter in `folder`, with more environment `variables`, to exit `status`."""
    # A small process starts it: a child's peak memory begins at its parent's.
    measure = (
        f"import resource, subprocess, sys; assert subprocess.call(sys.argv[1:]) == {status}; "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [sys.executable, "-S", "-c", measure, sys.executable, *arguments]
    environment = os.environ | variables | {"PYTHONPATH": str(Path(__file__).parents[1])}
    start = time.perf_counter()
    peak = int(subprocess.check_output(line, cwd=folder, env=environment).split()[-1])
    return Cost(time.perf_counter() - start, peak / (2**20 if sys.platform == "darwin" else 2**10))


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(values))))


def save_rows(rows: list[dict[str, Any]], out: Path, name: str) -> pd.DataFrame:
    """Writes `<out>/<name>.csv`."""
    table = pd.DataFrame(rows)
    out.mkdir(parents=True, exist_ok=True)
    table.to_csv(out / f"{name}.csv", index=False)
    return table
