"""Generated scenes as a data set, for runs without any download."""

import dataclasses
from functools import partial

from ardepth.evaluation.datasets.entry import Entry
from ardepth.evaluation.frames import Frame, Prior
from ardepth.evaluation.scenes import SCENES, generate_scene

# Real networks stray from their nominal coordinate by an amount that changes with the image.
OFFSETS = (-1.0, 0.5, 0.0, 1.0, -0.5)


def generated_entries(count: int = 5, size: tuple[int, int] = (240, 320)) -> list[Entry]:
    """`count` scenes of each kind, each with a simulated depth prior and a simulated disparity."""
    note = f"generated at {size[0]}×{size[1]}, with simulated priors"
    return [
        Entry(f"simulated_{kind}/{seed:04d}", partial(_load, kind, size, seed), (), note, True)
        for kind in SCENES
        for seed in range(count)
    ]


def _load(kind: str, size: tuple[int, int], seed: int) -> Frame:
    offset = OFFSETS[seed % len(OFFSETS)]
    frame, other = (generate_scene(kind, size, seed=seed, lam=lam + offset) for lam in (1, -1))
    priors = {
        "simulated_depth": frame.priors["simulated"],
        "simulated_disparity": Prior(other.priors["simulated"].as_disparity(), "disparity"),
    }
    return dataclasses.replace(frame, priors=priors)
