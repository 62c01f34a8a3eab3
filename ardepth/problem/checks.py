"""Checks at the public entry points, and what counts as a measurement or a prediction."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

SATURATED = 65535  # what sensors and clipping exporters write for "too far"
# A grid of up to this many cells a side is a multizone sensor's, and may have any aspect ratio.
ZONES = 16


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
        arrays["valid"] = np.broadcast_to(True, next(iter(arrays.values())).shape)
    return tuple(arrays.values())


def as_scalar(name: str, value: ArrayLike, low: float = 0.0, high: float = 1e6) -> Any:
    """`value` in float32, checked to lie in [low, high] unless it is being traced."""
    scalar = as_real(name, value, np.float32)
    traced = isinstance(scalar, jax.core.Tracer)
    if scalar.ndim != 0 or not (traced or low <= float(scalar) <= high):
        raise ValueError(f"{name} must be one number from {low:g} to {high:g}, not {value}")
    return scalar


def as_measurements(sparse: ArrayLike, shape: tuple[int, ...]) -> Any:
    """`sparse` in float32, checked to be a map of the view that has `shape`."""
    sparse = as_real("sparse", sparse, np.float32)
    if sparse.shape != shape and _lists_points(sparse, shape):
        raise ValueError(
            f"sparse is {sparse.shape} and looks like a list of (u, v, depth), but must be a map: "
            "start from zeros of the prior's shape, and set `sparse[v, u] = depth`"
        )
    check_same_view(shape, sparse.shape)
    return sparse


def _lists_points(sparse: Any, shape: tuple[int, ...]) -> bool:
    """Whether an array with three columns or rows looks like a list of (u, v, depth)."""
    if sparse.ndim != 2 or 3 not in sparse.shape or not sparse.size:
        return False
    if sparse.shape[1] == 3 and len(sparse) > 6 * max(shape[0] / shape[1], 1):
        return True  # too many rows for a multizone sensor
    if isinstance(sparse, jax.core.Tracer):
        return False
    for lines in (a for a in (np.asarray(sparse).T, np.asarray(sparse)) if len(a) == 3):
        place, depth = np.abs(lines[:2]).mean(), np.abs(lines[2]).mean()
        spread = max(shape) / 8 < lines[:2].max() <= max(shape)
        if spread and not place / 4 < depth < place * 4:
            return True
    return False


def as_noise(noise: Any, sparse: Any) -> tuple[Any, bool]:
    """`anchor_noise` as a number or a map, and whether it is to be estimated."""
    if noise is None or isinstance(noise, str):
        if noise not in (None, "auto"):
            raise ValueError(f'anchor_noise must be a number, a map or "auto", not {noise!r}')
        return np.float32(0), noise is not None
    if not np.ndim(noise):
        return as_scalar("anchor_noise", noise, high=1), False
    noise = as_real("anchor_noise", noise, np.float32)
    if noise.shape != sparse.shape:
        raise ValueError(f"anchor_noise is {noise.shape}, but sparse is {sparse.shape}")
    if isinstance(noise, jax.core.Tracer):
        return jnp.where((noise >= 0) & (noise <= 1), noise, 1), False
    noise = np.asarray(noise)  # on the host, where a new size compiles nothing
    usable = (noise >= 0) & (noise <= 1)
    if not isinstance(sparse, jax.core.Tracer) and not usable[positive(np.asarray(sparse))].all():
        raise ValueError("anchor_noise must be from 0 to 1 wherever there is a measurement")
    return np.where(usable, noise, np.float32(1)), False


def check_same_view(prior: tuple[int, ...], sparse: tuple[int, ...]) -> None:
    """Raises unless `sparse` has the prior's size, or is coarser with the same aspect ratio."""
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


def positive(values: Any) -> Array:
    """Where a depth map holds a value: zero, negative and non-finite entries mean none."""
    return (values > 0) & (values < jnp.inf)


def as_real(name: str, value: Any, dtype: type) -> Any:
    """`value` as an array of `dtype`; masked entries become NaN, or False.

    A 16-bit sensor's largest value means that it saturated, so in `sparse` it becomes 0.
    """
    array: Any = value if isinstance(value, jax.Array) else np.asanyarray(value)
    if not (array.dtype.kind in "biu" or jnp.issubdtype(array.dtype, jnp.floating)):
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if name == "sparse" and (array.dtype.kind, array.dtype.itemsize) == ("u", 2):
        array = array * (array != SATURATED)
    if np.ma.isMaskedArray(array):
        return np.ma.filled(array.astype(dtype), False if dtype is np.bool_ else np.nan)
    return array.astype(dtype, copy=False)
