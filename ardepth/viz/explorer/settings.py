"""Everything that the explorer's controls can change."""

import dataclasses
from numbers import Real
from typing import Literal

import numpy as np

from ardepth.paper.response import LAM_LIMIT
from ardepth.problem.checks import as_scalar
from ardepth.problem.choices import check_choice

Stage = Literal["response", "paper", "default"]
MapName = Literal["measurements", "prior", "truth", "depth", "error", "normals", "uncertainty"]
View = Literal["overview", "maps", "compare", MapName]
Box = tuple[int, int, int, int]  # left, top, right, bottom in pixels; the last two are excluded

MAX_NOISE = 0.1
MAX_ZOOM = 200
STAGES_OF_VIEW: dict[str, tuple[Stage, ...]] = {  # the views that not every stage has
    "compare": ("paper", "default"),
    "uncertainty": ("default",),
}
FITTED = "fitted"  # how a command spells lam=None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """One view. Each field is also an option of `ardepth explore`."""

    lam: float | Literal["auto"] | None = "auto"  # None follows the fitted value
    stage: Stage = "response"
    use_prior: str | None = None  # None is the first
    pattern: str | None = None  # None is the first
    anchors: int | None = None  # keeps at most this many measurements
    noise: float = 0.0  # relative standard deviation of the noise added to the measurements
    data_weight: float | None = None  # None is the stage's own
    laplacian_weight: float | None = None
    remove: tuple[Box, ...] = ()  # boxes whose measurements are removed
    seed: int = 0
    view: View = "overview"
    zoom: tuple[float, float, float] | None = None  # the column and row at the centre, the factor
    # A scatter plot's horizontal axis, "prior" or "predicted", its range, and a range of depth.
    select: tuple[str, float, float, float, float] | None = None

    def __post_init__(self) -> None:
        check_choice("stage", self.stage, Stage)
        check_choice("view", self.view, View)
        as_scalar("noise", self.noise, 0, MAX_NOISE * (1 + 1e-6))
        if self.lam not in (None, "auto"):
            as_scalar("lam", self.lam, -LAM_LIMIT, LAM_LIMIT)
        for name, weight in self.weights.items():
            as_scalar(name, weight)
        for name, least in (("anchors", 1), ("seed", 0)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= least):
                raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")
        if self.zoom is not None and not (_numbers(self.zoom, 3) and 1 <= self.zoom[2] <= MAX_ZOOM):
            raise ValueError(f"zoom is a column, a row and a factor from 1 to {MAX_ZOOM}")
        if self.select is not None and not (
            _numbers(self.select[1:], 4) and self.select[0] in ("prior", "predicted")
        ):
            raise ValueError("select is prior or predicted, its two limits, and two of depth")
        object.__setattr__(self, "remove", tuple(map(_as_box, self.remove)))
        if self.stage not in (stages := STAGES_OF_VIEW.get(self.view, (self.stage,))):
            object.__setattr__(self, "stage", stages[0])

    def held_lam(self, stage: Stage) -> float | None:
        """The fixed λ, or None if it is fitted. "auto" is 1 for the response alone, else fitted."""
        if self.lam == "auto":
            return 1.0 if stage == "response" else None
        return None if stage == "default" else self.lam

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
            if value != field.default:
                for one in value if field.name == "remove" else [value]:
                    text = ",".join(map(str, one)) if isinstance(one, tuple | list) else one
                    words.append(f"{flag}={FITTED if one is None else text}")
        return words


def _numbers(values: tuple, count: int) -> bool:
    return np.shape(values) == (count,) and all(
        isinstance(value, Real) and np.isfinite(float(value)) for value in values
    )


def _as_box(box: Box) -> Box:
    try:
        left, top, right, bottom = map(int, box)
        if 0 <= left < right and 0 <= top < bottom:
            return left, top, right, bottom
    except TypeError, ValueError:
        pass
    raise ValueError(f"a box to remove is left, top, right, bottom in pixels, not {box!r}")
