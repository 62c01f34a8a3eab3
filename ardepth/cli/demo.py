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

FRAMES, SIZE, MEASURED = 16, (240, 320), 100  # of the sequence, and the measurements in each frame


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder for the results.")],
    scene: Annotated[str, typer.Option(help="One of room, outdoor, thin or curved.")] = "room",
    seed: Annotated[int, typer.Option(min=0, help="Chooses the layout and the errors.")] = 0,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="Animate a moving camera and a moving object.")
    ] = False,
) -> None:
    """Complete a generated scene, print each stage's error and save a picture of the method."""
    from ardepth.batch import attempt
    from ardepth.evaluation.scenes import generate_scene
    from ardepth.runtime.cache import enable_compilation_cache
    from ardepth.runtime.compiled import rehearsing, running_once

    enable_compilation_cache()
    if sequence:
        with waiting("Completing and drawing the sequence"):
            return _show_sequence(output, scene, seed)
    frame = generate_scene(scene, SIZE, seed=seed, lam=-2.0)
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
    print(f"{title}: the paper's method fits λ = {lam:.2f}")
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


def _show_sequence(output: Path, scene: str, seed: int) -> None:
    from ardepth.evaluation.metrics import absrel
    from ardepth.evaluation.patterns import observe
    from ardepth.io.video import write_video
    from ardepth.synthetic.sequences import generate_sequence
    from ardepth.viz import animation

    shots = [*generate_sequence(FRAMES, SIZE, scene=scene, moving=True, seed=seed)]
    seen = [observe(shot.depth, f"random{MEASURED}", seed=n) for n, shot in enumerate(shots)]
    inputs = [{"prior": a.prior, "sparse": b.sparse} for a, b in zip(shots, seen, strict=True)]
    frames = (
        given | {"intrinsics": shot.intrinsics, "pose": shot.pose, "rgb": shot.rgb}
        for given, shot in zip(inputs, shots, strict=True)
    )
    runs = {
        "Each frame alone": [np.asarray(out.depth) for out in ardepth.complete_stream(inputs)],
        "As a sequence (offline)": [np.asarray(o.depth) for o in ardepth.complete_sequence(frames)],
    }

    title = f"Generated {scene} scene with a simulated prior"
    print(f"{title}: {FRAMES} frames of {MEASURED} measurements")
    print(f"{'':26}AbsRel  On the moving object")
    truth, scored = np.array([shot.depth for shot in shots]), np.array([a.scored for a in seen])
    moving = scored & [shot.moving for shot in shots]
    for name, run in runs.items():
        print(f"{name:26}{absrel(run, truth, scored):.4f}  {absrel(run, truth, moving):.4f}")

    limits = animation.colour_range(shot.depth for shot in shots)

    def draw(number: int) -> np.ndarray:
        shot, depths = shots[number], {name: run[number] for name, run in runs.items()}
        pale = 128 + shot.rgb // 64 * 32  # the dots stand out, and few colours make a small file
        photo = animation.paint_measurements(pale, seen[number].sparse, limits)
        panels = {f"Photo and {MEASURED} measurements": photo}
        panels |= {name: animation.paint_depth(depth, limits) for name, depth in depths.items()}
        panels["True depth"] = animation.paint_depth(shot.depth, limits)
        for name, depth in zip(("alone", "as a sequence"), depths.values(), strict=True):
            scale = f"black: {animation.WORST:.0%} or more"
            panels[f"Error {name} ({scale})"] = animation.paint_error(depth, shot.depth)
        return animation.draw_frame(panels, limits, f"Depth in metres. {title}.")

    palette = np.vstack([animation.PALETTE, animation.GREYS])
    write_video(output / "sequence.gif", map(draw, range(FRAMES)), 6, palette)
    print(f"Saved sequence.gif in {output}")
