"""A monocular network's prediction, and how to read it."""

from typing import Literal, NamedTuple

import numpy as np

PriorKind = Literal["auto", "depth", "disparity", "log", "metric"]


class Prior(NamedTuple):
    """A model's prediction."""

    values: np.ndarray  # (H, W); NaN where there is none, as in the sky
    kind: PriorKind

    def predicted(self) -> np.ndarray:
        """A mask of the pixels that are finite and, except in a log depth, positive."""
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
