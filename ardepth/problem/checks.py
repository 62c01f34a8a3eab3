"""Checks at the public entry points, and what counts as a measurement or a prediction."""

from typing import Any, get_args

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

ZONES = 16  # a time-of-flight sensor's few zones need not be square


def as_maps(valid: ArrayLike | None, **maps: ArrayLike) -> tuple[Any, ...]:
    """The named maps in float32, then `valid` as booleans, all of one (H, W) shape."""
    arrays = {name: as_real(name, value, np.float32) for name, value in maps.items()}
    if valid is not None:
        arrays["valid"] = as_real("valid", valid, np.bool_)
    shapes = ", ".join(f"{name} is {array.shape}" for name, array in arrays.items())
    try:
        chex.assert_rank(list(arrays.values()), 2)
        chex.assert_equal_shape(list(arrays.values()))
        chex.assert_scalar_positive(min(array.size for array in arrays.values()))
    except AssertionError:
        raise ValueError(
            f"maps must share one non-empty (height, width) shape, but {shapes}"
        ) from None
    if valid is None:  # a full mask costs less than a second compilation
        arrays["valid"] = jnp.ones(next(iter(arrays.values())).shape, bool)
    return tuple(arrays.values())


def as_scalar(name: str, value: ArrayLike, low: float = 0.0, high: float = 1e6) -> Any:
    """`value` in float32, checked to lie in [low, high] unless it is being traced."""
    scalar = as_real(name, value, np.float32)
    traced = isinstance(scalar, jax.core.Tracer)
    if scalar.ndim != 0 or not (traced or low <= float(scalar) <= high):
        raise ValueError(f"{name} must be one number from {low:g} to {high:g}, not {value}")
    return scalar


def check_same_view(prior: tuple[int, ...], sparse: tuple[int, ...]) -> None:
    """Raises unless `sparse` is the prior's grid, or a clearly coarser one of the same shape."""
    if len(sparse) != 2 or 0 in sparse:
        raise ValueError(f"sparse must have a non-empty (height, width) shape, not {sparse}")
    rows, columns = (p / s for p, s in zip(prior, sparse, strict=True))
    # Each side of the coarse grid may have been rounded by half a cell.
    slack = 0.01 + 0.5 / sparse[0] + 0.5 / sparse[1]
    stretched = abs(rows / columns - 1) > slack and max(sparse) > ZONES
    if prior != sparse and (min(rows, columns) < 1.1 or stretched):
        raise ValueError(
            f"prior is {prior}, sparse is {sparse}: sparse must have the prior's shape, or be a "
            "coarser grid with the same aspect ratio"
        )


def check_choice(name: str, value: str, choices: Any) -> None:
    """Raises unless `value` is one of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise ValueError(f"{name} must be one of {get_args(choices)}, not {value!r}")


def positive(values: Array) -> Array:
    """Where a depth map holds a value: zero, negative and non-finite entries mean none."""
    return (values > 0) & (values < jnp.inf)


def as_real(name: str, value: Any, dtype: type) -> Any:
    """`value` as an array of `dtype`; masked entries become NaN, or False."""
    array: Any = value if isinstance(value, jax.Array) else np.asanyarray(value)
    if not (array.dtype.kind in "biu" or jnp.issubdtype(array.dtype, jnp.floating)):
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if np.ma.isMaskedArray(array):
        return np.ma.filled(array.astype(dtype), False if dtype is np.bool_ else np.nan)
    return array.astype(dtype, copy=False)
