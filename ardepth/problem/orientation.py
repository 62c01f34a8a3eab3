"""How compiled code interprets a prior: depth or disparity, and which pixels are predicted."""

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

# Which of a prior's values are predictions. A response takes the log of a "positive" prior.
Domain = Literal["positive", "finite"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Orientation:
    """A `PriorKind` as a pytree, so that depths and disparities share their compiled code."""

    direction: ArrayLike  # 1 if a larger prior is farther, −1 if nearer, 0 if that is unknown
    logarithmic: bool = dataclasses.field(metadata={"static": True})
    metric: bool = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, kind: PriorKind) -> Orientation:
        check_choice("prior_kind", kind, PriorKind)
        direction = np.int32({"auto": 0, "disparity": -1}.get(kind, 1))
        return cls(direction, kind == "log", kind == "metric")


def predicted(prior: Array, domain: Domain, zeros: ArrayLike = True) -> Array:
    """A mask of the prior's predictions. `zeros` says whether zeros count in a "finite" domain."""
    if domain == "positive":
        return positive(prior)
    return jnp.isfinite(prior) & ((prior != 0) | zeros)
