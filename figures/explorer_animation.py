"""Records explorer.gif beside this file, on a generated scene."""

from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL import Image

import ardepth


def main() -> None:
    explorer = ardepth.explore(display="none")
    fitted = float(explorer.outcome.trial.fitted.lam)
    drag = np.sinh(np.linspace(np.arcsinh(1), np.arcsinh(fitted), 9))[1:-1].round(2)
    steps: list[tuple[dict[str, Any], int]] = [  # what changes, and milliseconds on screen
        ({}, 1800),
        *(({"lam": float(lam)}, 260) for lam in drag),
        ({"lam": None}, 1800),
        ({"stage": "paper"}, 1800),
        ({"remove": [(300, 190, 560, 450)]}, 1800),
        ({"stage": "default"}, 2500),
    ]
    frames = []
    for changes, _ in steps:
        explorer.set(**changes)
        frames.append(np.array(cast(Any, explorer.figure.canvas).buffer_rgba())[..., :3])
    # One palette, so that a frame stores only what changed.
    palette = Image.fromarray(np.vstack(frames)).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    images = map(Image.fromarray, frames)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [duration for _, duration in steps]
    path = Path(__file__).with_name("explorer.gif")
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)


if __name__ == "__main__":
    main()
