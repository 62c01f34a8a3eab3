"""`ardepth demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import typer

import ardepth
from ardepth.runtime.waiting import waiting

if TYPE_CHECKING:
    from ardepth.evaluation.frames import Frame


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")],
    scene: Annotated[str, typer.Option(help="room, outdoor, thin or curved.")] = "room",
    seed: Annotated[int, typer.Option(min=0, help="Chooses the layout and the errors.")] = 0,
) -> None:
    """Complete a generated scene, print each stage's error and save a picture of the method."""
    from ardepth.batch import attempt
    from ardepth.evaluation.scenes import generate_scene
    from ardepth.runtime.cache import enable_compilation_cache
    from ardepth.runtime.compiled import rehearsing, running_once

    enable_compilation_cache()
    frame = generate_scene(scene, (240, 320), seed=seed, lam=-2.0)
    output.mkdir(parents=True, exist_ok=True)
    with running_once():
        with rehearsing():  # both methods compile while the rest loads
            for method in ("default", "paper"):
                attempt(frame.depth, frame.depth, method=method)
        with waiting("Completing and drawing the scene"):
            _show(frame, output, scene, seed)


def _show(frame: Frame, output: Path, scene: str, seed: int) -> None:
    from ardepth.evaluation.metrics import absrel, mae, nmed
    from ardepth.evaluation.patterns import observe
    from ardepth.viz.overview import draw_overview

    prior = frame.priors["simulated"].values
    sparse, scored = observation = observe(frame.depth, "random500", seed=seed)
    affine = np.polynomial.Polynomial.fit(prior[sparse > 0], sparse[sparse > 0], 1)
    paper = ardepth.complete(prior, sparse, method="paper")
    stages = {
        "Scale and shift in depth": affine(prior) * (prior > 0),
        "The paper: 1. adaptive response": np.asarray(paper.calibrated),
        "The paper: 2. residual spread": np.asarray(paper.depth),
        "The default method": np.asarray(ardepth.complete(prior, sparse).depth),
    }

    title = f"Generated {scene} scene with a simulated prior"
    lam = float(paper.response.lam)
    print(f"{title}: fitted λ = {lam:.2f}")
    print(f"{'':38}AbsRel  MAE (m)  NMed (°)")
    for name, depth in stages.items():
        maps = depth, frame.depth, scored
        print(f"{name:38}{absrel(*maps):.4f}{mae(*maps):9.4f}{nmed(*maps, frame.intrinsics):10.2f}")
    responses: dict[str, Callable] = {
        "scale and shift (λ = 1)": affine,
        f"adaptive (λ = {lam:.2f})": paper.response,
    }
    figure = draw_overview(frame, prior, observation, responses, stages, title)
    figure.savefig(output / "demo.png", dpi=100)
    np.save(output / "simulated_prior.npy", prior)
    np.save(output / "simulated_sparse.npy", sparse)
    print(f"Saved demo.png, simulated_prior.npy and simulated_sparse.npy in {output}")
