"""Time of each computation against image size and the number of measurements, and peak memory."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args

import numpy as np
import typer

import ardepth
from ardepth.api import Method
from ardepth.cli import run as run_command
from ardepth.evaluation import metrics, runs
from ardepth.evaluation.cases import Case
from ardepth.evaluation.datasets import find_entries
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.methods import METHODS
from ardepth.evaluation.scenes import generate_scene
from ardepth.evaluation.scoring import scoring_studies
from ardepth.viz.preview import draw_preview, save_preview
from experiments import harness

PATTERNS = ("random20", "grid", "holes")  # 20 measurements, one pixel in 56, and a dense map


def operations(case: Case, folder: Path) -> Iterator[tuple[str, Callable]]:
    prior, sparse, scored = case.prior.values, case.sparse, case.observation.scored
    for name, method in METHODS.items():
        yield name, partial(method.predict, case)
    out = ardepth.complete(prior, sparse)
    depth, rejected = np.asarray(out.depth), np.asarray(out.rejected)
    yield "fit_response", partial(ardepth.fit_response, prior, sparse)
    yield "solve_residual", partial(ardepth.solve_residual, np.asarray(out.calibrated), sparse)
    yield "uncertainty", partial(ardepth.uncertainty, out, sparse)
    yield "absrel", partial(metrics.absrel, depth, case.truth, scored)
    yield "nmed", partial(metrics.nmed, depth, case.truth, scored, case.frame.intrinsics)
    draw = partial(draw_preview, prior, sparse, depth, rejected, "")
    yield "preview", lambda: save_preview(folder / "preview.png", draw())
    studies = scoring_studies({"default": METHODS["default"]})
    entries, protocol = find_entries(folder / "frames"), runs.Protocol((case.pattern,))
    yield (
        "evaluate",
        lambda: runs.run(entries, studies, Path(tempfile.mkdtemp(dir=folder)), protocol),
    )


def timings(frame: Frame, folder: Path) -> Iterator[dict[str, Any]]:
    (folder / "frames/scenes").mkdir(parents=True, exist_ok=True)
    prior = frame.priors["simulated"].values
    np.savez(folder / "frames/scenes/frame.npz", depth=frame.depth, depth_prior_simulated=prior)
    for pattern in PATTERNS:
        for name, call in operations(Case(frame, "simulated", pattern), folder):
            try:
                ms = harness.race({name: call}, rounds=1)[name]
            except ValueError:  # a global fit that gives negative depths
                ms = np.nan
            yield {"operation": name, "pattern": pattern, "ms": ms}


def memory(frame: Frame, folder: Path) -> Iterator[dict[str, Any]]:
    """The peak of `ardepth complete`, with a filled cache, over a process that only imports."""
    case = Case(frame, "simulated", "grid")
    np.save(folder / "prior.npy", case.prior.values)
    np.save(folder / "depth.npy", case.sparse)
    idle = harness.run_python(folder, "-c", "import ardepth").peak_mb
    for method in get_args(Method):
        line = [*harness.COMPLETE_FILES, "--method", method]
        peak = [harness.run_python(folder, *line).peak_mb for _ in range(2)][-1] - idle
        yield {"method": method, "mb": peak, "bytes_per_pixel": 2**20 * peak / case.truth.size}


def main(
    sizes: Annotated[int, typer.Option(min=1, help="How many of the sizes to time.")] = 5,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    times, peaks = [], []
    with tempfile.TemporaryDirectory() as folder:
        for shape in harness.SIZES[:sizes]:
            frame, size = generate_scene("thin", shape, seed=11), {"size": "{}×{}".format(*shape)}
            times += [size | row for row in timings(frame, Path(folder))]
            peaks += [size | row for row in memory(frame, Path(folder))]
    table = harness.save_rows(times, out, "scaling").groupby(["operation", "size"], sort=False).ms
    spans = table.agg(lambda ms: f"{ms.min():.1f}–{ms.max():.1f}")
    print(spans.unstack(sort=False).to_markdown())
    print(harness.save_rows(peaks, out, "memory").round().to_markdown(index=False))


if __name__ == "__main__":
    run_command(main)
