"""A monocular network's prediction, and how to read it."""

import dataclasses
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ardepth.problem.checks import check_choice, positive

PriorKind = Literal["auto", "depth", "disparity", "log", "metric"]
# The values of a prior that are predictions. A "positive" prior enters a response by its log.
Domain = Literal["positive", "finite"]


class Prior(NamedTuple):
    """A model's prediction."""

    values: np.ndarray  # (H, W); NaN where there is none, as in the sky
    kind: PriorKind

    def predicted(self) -> np.ndarray:
        """Where it is finite and, unless it is a log depth, positive."""
        return np.isfinite(self.values) & (self.kind == "log" or self.values > 0)

    def as_depth(self) -> np.ndarray:
        """Relative depth in float32, and 0 where nothing is predicted."""
        return self._power(1)

    def as_disparity(self) -> np.ndarray:
        """The reciprocal of `as_depth`, and 0 where nothing is predicted."""
        return self._power(-1)

    def _power(self, exponent: int) -> np.ndarray:
        if self.kind == "auto":
            raise ValueError('the prior\'s kind must be "depth", "disparity" or "log", not "auto"')
        predicted = self.predicted()
        values = np.where(predicted, self.values, 1).astype(np.float32, copy=False)
        if self.kind == "log":
            return np.exp(exponent * values) * predicted
        return values ** (-exponent if self.kind == "disparity" else exponent) * predicted


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Orientation:
    """A `PriorKind` in the form that is traced, so that depths and disparities share their code."""

    direction: ArrayLike  # 1 if a larger prior is farther, −1 if nearer, 0 if the anchors must tell
    logarithmic: bool = dataclasses.field(metadata={"static": True})
    metric: bool = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, kind: PriorKind) -> "Orientation":
        check_choice("prior_kind", kind, PriorKind)
        direction = np.int32({"auto": 0, "disparity": -1}.get(kind, 1))
        return cls(direction, kind == "log", kind == "metric")


def predicted(prior: Array, domain: Domain, zeros: ArrayLike = True) -> Array:
    """Where `prior` holds a prediction. `zeros` says whether a finite prior's zeros do."""
    if domain == "positive":
        return positive(prior)
    return jnp.isfinite(prior) & ((prior != 0) | zeros)
