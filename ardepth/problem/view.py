"""One moment of one camera, whatever it was read from."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from ardepth.problem.camera import Camera
from ardepth.problem.measurements import Measurements
from ardepth.problem.prior import Prior


@dataclasses.dataclass(frozen=True)
class View:
    """Its measurements, which may be none, and its camera, prior and photo, all for one size."""

    name: str
    measurements: Measurements
    camera: Camera | None = None
    prior: Prior | None = None  # a capture's views have one
    rgb: np.ndarray | None = None  # (H, W, 3) uint8
    keep_zeros: bool = False  # the prior's zeros are predictions
    integer: bool = False  # the depths were stored as integers, so not in metres
    notes: tuple[str, ...] = ()  # warnings for the user
    time: float | None = None  # of the photo, in seconds, where the source has a clock

    @cached_property
    def sparse(self) -> np.ndarray:
        """The measurements as a map."""
        return self.measurements.depth_map()

    def arguments(self) -> dict[str, Any]:
        """For `ardepth.complete(**view.arguments())`."""
        if self.prior is None:
            raise ValueError(f"the view {self.name} has no prior")
        arguments = {"prior": self.prior.values, "prior_kind": self.prior.kind}
        if self.measurements.sigma is not None:
            arguments["anchor_noise"] = self.measurements.sigma_map()
        return arguments | {"sparse": self.sparse, "keep_zeros": self.keep_zeros}
