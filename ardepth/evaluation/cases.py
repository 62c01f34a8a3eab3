"""A case is one problem for a method: a frame, one of its priors, and one observation pattern."""

import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ardepth.evaluation.frames import Frame, Prior, oriented
from ardepth.evaluation.metrics import normals
from ardepth.evaluation.patterns import Observation, observe


@dataclasses.dataclass(frozen=True)
class Case:
    """Pixels without a prediction are neither observed nor scored."""

    frame: Frame
    model: str
    pattern: str
    seed: int = 0

    @cached_property
    def truth(self) -> np.ndarray:
        return self.frame.depth * self.frame.priors[self.model].predicted()

    @cached_property
    def true_normals(self) -> np.ndarray:
        return normals(self.truth, self.frame.intrinsics)

    @cached_property
    def observation(self) -> Observation:
        """Drawn by the frame's name, so that it depends on no other frame."""
        seed = zlib.crc32(self.frame.name.encode(errors="replace")) + (self.seed << 32)
        return observe(self.truth, self.pattern, seed=seed)

    @property
    def sparse(self) -> np.ndarray:
        return self.observation.sparse

    @cached_property
    def prior(self) -> Prior:
        return oriented(self.frame.priors[self.model], self.sparse)

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.model, "pattern": self.pattern}

    def check(self) -> None:
        """Raises if no method could be scored on this case."""
        if problem := self.frame.lost_priors.get(self.model):
            raise ValueError(problem)
        if not self.observation.scored.any():
            raise ValueError("no held-out pixel has both true depth and a prediction")


def cases(frame: Frame, patterns: Sequence[str], seed: int = 0) -> Iterator[Case]:
    """Every prior of the frame with every pattern."""
    if not (models := [*frame.priors, *frame.lost_priors]):
        raise ValueError(f"{frame.name} has no prior")
    return (Case(frame, model, pattern, seed) for model in models for pattern in patterns)
