"""How traced code reads a prior: which way it runs, and where it holds a prediction."""

import dataclasses
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ardepth.problem.checks import positive
from ardepth.problem.choices import check_choice
from ardepth.problem.prior import PriorKind

# The values of a prior that are predictions. A "positive" prior enters a response by its log.
Domain = Literal["positive", "finite"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Orientation:
    """A `PriorKind` in the form that is traced, so that depths and disparities share their code."""

    direction: ArrayLike  # 1 if a larger prior is farther, −1 if nearer, 0 if the anchors must tell
    logarithmic: bool = dataclasses.field(metadata={"static": True})
    metric: bool = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, kind: PriorKind) -> Orientation:
        check_choice("prior_kind", kind, PriorKind)
        direction = np.int32({"auto": 0, "disparity": -1}.get(kind, 1))
        return cls(direction, kind == "log", kind == "metric")


def predicted(prior: Array, domain: Domain, zeros: ArrayLike = True) -> Array:
    """Where `prior` holds a prediction. `zeros` says whether a finite prior's zeros do."""
    if domain == "positive":
        return positive(prior)
    return jnp.isfinite(prior) & ((prior != 0) | zeros)
