"""`View`, the form in which every source of files delivers a frame."""

import dataclasses
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ardepth.problem.camera import Camera
from ardepth.problem.measurements import Measurements
from ardepth.problem.prior import Prior

Noise = float | Literal["auto"] | None


@dataclasses.dataclass(frozen=True)
class View:
    """One frame's measurements, camera, prior and photo, all for one image size."""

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

    def arguments(self, anchor_noise: Noise = None) -> dict[str, Any]:
        """The keyword arguments for `ardepth.complete`.

        An `anchor_noise` of "auto" becomes each measurement's own σ, where the source gives one. A
        number is the σ of the most confident measurements, and the others' grows as 1/√confidence.
        """
        if self.prior is None:
            raise ValueError(f"the view {self.name} has no prior")
        arguments: dict[str, Any] = {"prior": self.prior.values, "prior_kind": self.prior.kind}
        arguments |= {"sparse": self.sparse, "keep_zeros": self.keep_zeros}
        if anchor_noise is None:
            return arguments
        found = self.measurements
        sigma = found.sigma if anchor_noise == "auto" else None
        if anchor_noise != "auto" and 0 < anchor_noise <= 1 and found.confidence is not None:
            weight = np.maximum(found.confidence / (found.confidence.max() or 1), anchor_noise**2)
            sigma = np.minimum(anchor_noise / np.sqrt(weight), 1)
        if sigma is None:
            return arguments | {"anchor_noise": anchor_noise}
        return arguments | {"anchor_noise": dataclasses.replace(found, sigma=sigma).sigma_map()}
