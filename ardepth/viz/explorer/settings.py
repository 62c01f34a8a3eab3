"""Everything that the explorer's controls can change."""

import dataclasses
from typing import Literal

import numpy as np

from ardepth.paper.response import LAM_LIMIT
from ardepth.problem.checks import as_scalar, check_choice

Stage = Literal["response", "paper", "default"]
Box = tuple[int, int, int, int]  # left, top, right, bottom in pixels; the last two are excluded

MAX_NOISE = 0.1
FITTED = "fitted"  # how a command spells lam=None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """One view. Each field is also an option of `ardepth explore`."""

    lam: float | None = 1.0  # None follows the fitted value
    stage: Stage = "response"
    use_prior: str | None = None  # None is the first
    pattern: str | None = None  # None is the first
    anchors: int | None = None  # keeps at most this many
    noise: float = 0.0  # relative standard deviation added to the anchors
    data_weight: float | None = None  # None is the stage's own
    laplacian_weight: float | None = None
    remove: tuple[Box, ...] = ()  # boxes whose anchors are removed
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("stage", self.stage, Stage)
        as_scalar("noise", self.noise, 0, MAX_NOISE * (1 + 1e-6))
        if self.lam is not None:
            as_scalar("lam", self.lam, -LAM_LIMIT, LAM_LIMIT)
        for name, weight in self.weights.items():
            as_scalar(name, weight)
        for name, least in (("anchors", 1), ("seed", 0)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= least):
                raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")
        object.__setattr__(self, "remove", tuple(map(_as_box, self.remove)))

    @property
    def weights(self) -> dict[str, float]:
        """The weights that were set, as keywords of `complete`."""
        names = ("data_weight", "laplacian_weight")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def options(self) -> list[str]:
        """The command-line options for the fields that are not at their default."""
        words = []
        for field in dataclasses.fields(self):
            value, flag = getattr(self, field.name), "--" + field.name.replace("_", "-")
            if field.name == "remove":
                words += [f"{flag}={','.join(map(str, box))}" for box in value]
            elif value != field.default:
                words.append(f"{flag}={FITTED if value is None else value}")
        return words


def _as_box(box: Box) -> Box:
    try:
        left, top, right, bottom = map(int, box)
        if 0 <= left < right and 0 <= top < bottom:
            return left, top, right, bottom
    except (TypeError, ValueError):
        pass
    raise ValueError(f"a box to remove is left, top, right, bottom in pixels, not {box!r}")
