"""What a monocular model is to the rest of the package."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ardepth.inputs import PriorKind


class Prior(NamedTuple):
    """A model's prediction."""

    values: np.ndarray  # (H, W); NaN where there is none, as in the sky
    kind: PriorKind


Model = Callable[[np.ndarray], Prior]  # takes an (H, W, 3) uint8 RGB photo
