"""Enlarges the change that a sequence made on the sketch, and keeps the measurements exact."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from ardepth.io.resample import resize_prior
from ardepth.problem.cells import match_means
from ardepth.problem.checks import positive
from ardepth.problem.measurements import Measurements
from ardepth.problem.status import Status
from ardepth.response.results import Completion
from ardepth.sequence.frames import Frame
from ardepth.sequence.lending import LEAST_NOISE
from ardepth.sequence.steps import own_result, resized_depth
from ardepth.sequence.witness import Witness

FADE = 1.2  # the change fades in over this many sketch pixels around an exact measurement


class Result(NamedTuple):
    """A finished frame."""

    completion: Completion
    sparse: np.ndarray  # the measurements that `uncertainty` needs: its own, or else borrowed ones
    from_world: np.ndarray | None  # its pose, as given or estimated
    track: int


def finish(
    frame: Frame, out: Any, before: Witness, after: Witness, borrowed: np.ndarray, lone: bool
) -> Result:
    """Applies the change from `before` to `after` to the frame's own result, `out`.

    A frame that failed alone is completed from its `borrowed` points. `lone` says that the frame
    agreed with no neighbour.
    """
    given, sparse, shape = frame.arguments, frame.arguments["sparse"], out.depth.shape
    if out.ok and after.depth is not before.depth:
        out = dataclasses.replace(out, depth=_changed(out, before, after, given))
    elif not out.ok and after.depth.any():
        own = sparse if sparse.shape == shape else np.zeros(shape, np.float32)
        lent = Measurements(after.depth.shape, borrowed[0], borrowed[1], borrowed[2])
        sparse = np.where(positive(own), own, lent.resized(shape).depth_map())
        arguments = given | {"sparse": sparse, "anchor_noise": LEAST_NOISE}
        out = own_result(frame._replace(arguments=arguments))
        start = resized_depth(out.calibrated, after.depth.shape)
        depth = out.calibrated * resize_prior(_ratio(after.depth, start), shape)
        if own is given["sparse"] and out.ok:
            depth = np.where(_exact(given) & given["valid"] & ~out.rejected, own, depth)
        rejected = out.rejected & (own > 0)
        out = dataclasses.replace(out, depth=depth, valid=depth > 0, rejected=rejected)
    status = Status(int(out.status))
    if Status.NO_ANCHOR in status:
        status |= Status.NO_SHARED_SURFACE
    elif lone and out.ok:
        status |= Status.ALONE
    out = dataclasses.replace(out, status=np.int32(status))
    return Result(out, sparse, after.camera.from_world, after.track)


def _changed(out: Any, before: Witness, after: Witness, given: dict[str, Any]) -> np.ndarray:
    """`out.depth` times the change, except where it holds a measurement or a cell's mean."""
    change, sparse, shape = _ratio(after.depth, before.depth), given["sparse"], out.depth.shape
    if sparse.shape != shape:
        depth = out.depth * resize_prior(change, shape)
        return np.asarray(match_means(depth, out.depth, _exact(given)))
    held = (out.depth == np.roll(sparse, tuple(out.shift), (0, 1))) & out.valid
    marks = np.zeros_like(change)
    places = zip(np.divmod(np.flatnonzero(held), shape[1]), marks.shape, shape, strict=True)
    marks[*((2 * index + 1) * new // (2 * old) for index, new, old in places)] = 2 * np.pi * FADE**2
    change **= 1 - np.minimum(gaussian_filter(marks, FADE, truncate=3), 1)
    return np.where(held, out.depth, out.depth * resize_prior(change, shape))


def _exact(given: dict[str, Any]) -> np.ndarray:
    noise = given.get("anchor_noise")
    noisy = isinstance(noise, str) or np.asarray(0 if noise is None else noise) > 0
    return np.asarray(positive(given["sparse"])) & ~np.asarray(noisy)


def _ratio(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    return np.divide(new, old, out=np.ones_like(old), where=(new > 0) & (old > 0))
