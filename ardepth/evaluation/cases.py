"""A case is one problem for a method: a frame, one of its priors, and one pattern.

The tables and the manual call it an entry.
"""

import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property

import jax.numpy as jnp
import numpy as np

from ardepth.evaluation.frames import Frame, known_depth, oriented
from ardepth.evaluation.metrics import normals
from ardepth.evaluation.patterns import BENCHMARKS, NYU500, SENSOR, Observation, observe
from ardepth.problem.cells import at_centres
from ardepth.problem.checks import check_same_view
from ardepth.problem.prior import Prior


@dataclasses.dataclass(frozen=True)
class Inputs:
    """All that a user's method is given."""

    prior: Prior  # its kind is "depth", "disparity" or "log"
    sparse: np.ndarray  # (H, W) float32; 0 means none
    rgb: np.ndarray | None  # (H, W, 3) uint8
    intrinsics: np.ndarray  # (3, 3)


@dataclasses.dataclass(frozen=True)
class Case:
    """One frame with one prior and one pattern.

    Pixels without a prediction are neither measured nor scored, except in a benchmark.
    """

    frame: Frame
    model: str
    pattern: str
    seed: int = 0

    @cached_property
    def truth(self) -> np.ndarray:
        if self.pattern in BENCHMARKS:
            return self.frame.depth
        return self.frame.depth * self.frame.priors[self.model].predicted()

    @cached_property
    def true_normals(self) -> np.ndarray:
        return normals(self.truth, self.frame.intrinsics)

    @cached_property
    def observation(self) -> Observation:
        """The random draw is seeded by the frame's name, so it depends on no other frame."""
        seed = zlib.crc32(self.frame.name.encode(errors="replace")) + (self.seed << 32)
        if self.pattern not in BENCHMARKS:
            return observe(self.truth, self.pattern, seed=seed)
        if self.pattern == NYU500:
            return Observation(observe(self.truth, "random500", seed=seed).sparse, self.truth > 0)
        if (sparse := self.frame.sparse) is None:
            raise ValueError(f"the frame has no measurements of its own for the pattern {SENSOR}")
        if sparse.dtype.kind != "f":
            raise ValueError(f"its `sparse` holds {sparse.dtype}, not floating-point metres")
        check_same_view(self.truth.shape, sparse.shape)
        sparse = np.asarray(at_centres(jnp.asarray(known_depth(sparse)), self.truth.shape))
        return Observation(sparse, self.truth > 0)

    @property
    def sparse(self) -> np.ndarray:
        return self.observation.sparse

    @cached_property
    def prior(self) -> Prior:
        return oriented(self.frame.priors[self.model], self.sparse)

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.model, "pattern": self.pattern}

    @cached_property
    def checksum(self) -> str:
        """A checksum of the inputs and the truth. Rows are comparable only if they share it."""
        maps = self.truth, self.sparse, np.nan_to_num(self.prior.values)
        return f"#{zlib.crc32(b''.join(a.tobytes() for a in maps)):08x}"

    def inputs(self) -> Inputs:
        """Copies of the inputs, so that a method may write to them."""
        rgb = None if self.frame.rgb is None else self.frame.rgb.copy()
        prior = self.prior._replace(values=self.prior.values.copy())
        return Inputs(prior, self.sparse.copy(), rgb, self.frame.intrinsics.copy())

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
