"""What happened to a frame, as integer flags that can pass through `jit` and `vmap`."""

import enum
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Status(enum.IntFlag):
    """`Status(int(out.status))` is the readable form of a result's flags; 0 is a clean result."""

    OK = 0
    # Failures: the frame has no valid pixel.
    NO_PRIOR = enum.auto()
    NO_ANCHOR = enum.auto()
    UNKNOWN_DIRECTION = enum.auto()
    NOT_CONVERGED = enum.auto()
    # Weak input: the result is the best that it allows.
    SCALE_ONLY = enum.auto()
    FIXED_COORDINATE = enum.auto()
    WEAK_PRIOR = enum.auto()
    UNRELATED_PRIOR = enum.auto()
    UNSURE = enum.auto()
    SHIFTED = enum.auto()
    STEP_LIMIT = enum.auto()
    # In a sequence. NO_SHARED_SURFACE always comes with NO_ANCHOR.
    ALONE = enum.auto()
    NO_SHARED_SURFACE = enum.auto()

    def explain(self) -> str:
        """The flags in words."""
        return "; ".join(_MEANINGS[flag] for flag in self) or "ok"


FAILURES = Status.NO_PRIOR | Status.NO_ANCHOR | Status.UNKNOWN_DIRECTION | Status.NOT_CONVERGED

_MEANINGS = {
    Status.NO_PRIOR: "the prior has no valid pixel (all are masked, zero, non-finite or, where a "
    "positive prior is needed, negative)",
    Status.NO_ANCHOR: "there is no measurement: no positive, finite depth lies on a valid pixel "
    "of the prior",
    Status.UNKNOWN_DIRECTION: "the measurements do not tell whether the prior is a depth or a "
    "disparity (too few, too close in depth, or unrelated to it): set prior_kind",
    Status.NOT_CONVERGED: "the solver did not converge",
    Status.SCALE_ONLY: "the measurements have one depth or one prior value, so only a scale "
    "was fitted",
    Status.FIXED_COORDINATE: "two measurements cannot choose a coordinate, so λ was not fitted",
    Status.WEAK_PRIOR: "the prior follows the measurements only weakly",
    Status.UNRELATED_PRIOR: "the prior is unrelated to the measurements or runs against them: "
    "check prior_kind, and that both show the same view",
    Status.UNSURE: "much of the image is unsure: the measurements miss it or contradict the prior",
    Status.SHIFTED: "the measurements were clearly shifted against the prior, and were moved back",
    Status.STEP_LIMIT: "a fit reached its limit of steps, and gave its best result so far",
    Status.ALONE: "no neighbouring frame agrees with this one, so it was completed alone: that is "
    "a cut or a lost track, or the poses are wrong (they must lead from the camera to the world, "
    "in the measurements' units)",
    Status.NO_SHARED_SURFACE: "it shares no surface with a frame that has measurements",
}


def flag(condition: Array, status: Status) -> Array:
    """`status` where `condition` holds, else 0."""
    return jnp.where(condition, jnp.int32(status.value), jnp.int32(0))


def succeeded(status: Array) -> Array:
    """Whether no failure flag is set."""
    return status & FAILURES.value == 0


def then(status: Array, later: Array) -> Array:
    """Combines two stages' flags. If the first stage failed, the `later` flags are dropped."""
    return jnp.where(succeeded(status), status | later, status)


def raise_on_failure(status: Array) -> None:
    """Raises a ValueError that names the cause, unless `status` is being traced."""
    if not isinstance(status, jax.core.Tracer) and (causes := FAILURES & int(status)):
        raise ValueError(causes.explain())


class Reported:
    """A base class that gives a result with a `status` its `ok` and `message`."""

    status: Array

    @property
    def ok(self) -> Array:
        """False if the frame failed. Weak input sets a flag but leaves this True."""
        return succeeded(self.status)

    @property
    def message(self) -> str:
        """`status` in words, one line a frame."""
        return "\n".join(Status(int(flags)).explain() for flags in np.ravel(self.status))


def raising[**P, R: Reported](function: Callable[P, R]) -> Callable[P, R]:
    """Adds `raise_on_failure` to a function; `inspect.unwrap` takes it off again."""

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        result = function(*args, **kwargs)
        raise_on_failure(result.status)
        return result

    return checked
