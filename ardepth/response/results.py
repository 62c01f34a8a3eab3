"""What a method returns."""

import dataclasses

from jax import Array

from ardepth.problem.status import Reported, Status
from ardepth.response.fitted import Response
from ardepth.runtime.cache import storable


@storable
@dataclasses.dataclass(frozen=True)
class Solution(Reported):
    """Dense depth, and how its solve went."""

    depth: Array  # (H, W), in the measurements' units; 0 where `valid` is False
    valid: Array
    iterations: Array
    status: Array

    @property
    def converged(self) -> Array:
        return self.status & Status.NOT_CONVERGED.value == 0


@storable
@dataclasses.dataclass(frozen=True)
class Completion(Solution):
    """The result of `complete`."""

    calibrated: Array  # (H, W) depth after the response alone; 0 where there is none
    response: Response
    rejected: Array  # the measurements that were set aside, as a mask of their shape
    shift: Array  # the rows and columns of their grid by which they were moved
    noise: Array  # their relative standard deviation: as given, else as estimated
