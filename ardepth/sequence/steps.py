"""The steps that a frame of a sequence goes through, online or offline.

1. `alone` completes it from its own measurements.
2. `agreement.link` finds the views that agree with that, and how well.
3. `together` conditions the same model on their measurements as well (`lending`).
4. `blending.blend` averages the result with theirs.
5. `finish` brings the change to the frame's own size, and pins its measurements again.

Steps 2 to 4 work on the model's sketch, so their cost does not depend on the image's size.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

from ardepth.batch import attempt
from ardepth.default.completion import default_data_weight, sketch_posterior
from ardepth.io.resample import resize_prior
from ardepth.numerics.samples import MAX_ANCHORS
from ardepth.paper.completion import PAPER_WEIGHT, solve_maps
from ardepth.problem.camera import Shape
from ardepth.problem.cells import match_means
from ardepth.problem.checks import positive
from ardepth.problem.measurements import Measurements
from ardepth.problem.orientation import Orientation
from ardepth.problem.status import Status
from ardepth.response.results import Completion
from ardepth.sequence.agreement import Link, held_out_error
from ardepth.sequence.frames import Frame
from ardepth.sequence.lending import LEAST_NOISE, borrow
from ardepth.sequence.witness import Witness


class Reading(NamedTuple):
    """A prior at the sketch's size, with NaN for no prediction, and what kind it is."""

    values: np.ndarray
    kind: Any


class Result(NamedTuple):
    """A finished frame."""

    completion: Completion
    sparse: np.ndarray  # the measurements that `uncertainty` needs: its own, or else borrowed ones
    from_world: np.ndarray | None  # its pose, as given or estimated
    track: int


def own_result(frame: Frame) -> Any:
    """The `Completion` from its own measurements, in NumPy arrays."""
    return jax.device_get(attempt(**frame.arguments))


def alone(frame: Frame) -> tuple[Completion, Witness, Reading]:
    """A frame that fails alone, as for want of measurements, gives a witness with no depth."""
    given, sketch = frame.arguments, frame.camera.shape
    assert sketch
    out, prior, kind = own_result(frame), given["prior"], given.get("prior_kind", "auto")
    if out.ok:
        known = out.calibrated > 0
    else:
        known = given["valid"] & ((prior != 0) | bool(given.get("keep_zeros") or kind == "log"))
    depth, calibrated = _resized_depth(out.depth, sketch), _nearest(out.calibrated, sketch)
    *own, noise = _kept_measurements(given, out, sketch)
    points = np.stack(own)
    error = held_out_error(points, calibrated)
    witness = Witness(frame.camera, depth, frame.grey, points, noise, calibrated, error)
    return out, witness, Reading(resize_prior(np.where(known, prior, np.nan), sketch), kind)


def together(
    own: Witness, prior: Reading, links: list[Link], more: np.ndarray | None = None
) -> tuple[Witness, np.ndarray]:
    """`own` given its neighbours' measurements and `more` (4, N), and all that it borrowed."""
    if not own.depth.any():  # it needs some depth to tell which points it can see
        own = _conditioned(own, prior, borrow(own, links))
    borrowed = borrow(own, links)
    borrowed = borrowed if more is None else np.concatenate([more, borrowed], axis=1)
    return _conditioned(own, prior, borrowed), borrowed


def finish(
    frame: Frame, out: Any, before: Witness, after: Witness, borrowed: np.ndarray, lone: bool
) -> Result:
    """`out` with the change from `before` to `after`. A `lone` frame agreed with no neighbour."""
    given, sparse, sketch = frame.arguments, frame.arguments["sparse"], before.depth.shape
    shape, start, start_sketch = out.depth.shape, out.depth, before.depth
    if not out.ok and after.depth.any():
        sparse = _with_borrowed(sparse, borrowed, sketch, shape)
        out = jax.device_get(attempt(**given | {"sparse": sparse, "anchor_noise": LEAST_NOISE}))
        start, start_sketch = out.calibrated, _resized_depth(out.calibrated, sketch)
        own = given["sparse"] if given["sparse"].shape == shape else np.zeros(shape, np.float32)
        out = dataclasses.replace(out, rejected=out.rejected & (own > 0))
    if out.ok and after.depth is not before.depth:
        both = (after.depth > 0) & (start_sketch > 0)
        change = np.divide(after.depth, start_sketch, out=np.ones(sketch, np.float32), where=both)
        out = _pinned(out, start * resize_prior(change, shape), given)
    status = Status(int(out.status))
    if Status.NO_ANCHOR in status:
        status |= Status.NO_SHARED_SURFACE
    elif lone and out.ok:
        status |= Status.ALONE
    out = dataclasses.replace(out, status=np.int32(status))
    return Result(out, sparse, after.camera.from_world, after.track)


def _resized_depth(depth: Any, shape: Shape) -> np.ndarray:
    resized = resize_prior(np.where(depth > 0, depth, np.float32("nan")), shape)
    return np.where(resized > 0, resized, 0)


def _nearest(image: np.ndarray, shape: Shape) -> np.ndarray:
    return np.asarray(Image.fromarray(image).resize((shape[1], shape[0]), Image.Resampling.NEAREST))


def _kept_measurements(given: dict[str, Any], out: Completion, sketch: Shape) -> np.ndarray:
    """(4, N): u and v in the sketch, depth and noise of an even sample of those not set aside."""
    sparse, noise = given["sparse"], given.get("anchor_noise")
    kept = positive(sparse) & ~np.asarray(out.rejected)
    if sparse.shape == out.depth.shape:
        kept &= given["valid"]
    index = np.flatnonzero(kept)
    if len(index) > MAX_ANCHORS:
        index = np.sort(np.random.default_rng(0).choice(index, MAX_ANCHORS, replace=False))
    place = np.stack(np.divmod(index, sparse.shape[1])) + np.asarray(out.shift)[:, None]
    noise = 0 if noise is None else out.noise if isinstance(noise, str) else noise
    noise = np.broadcast_to(np.asarray(noise, np.float32), sparse.shape).flat[index]
    found = Measurements(sparse.shape, place[1], place[0], sparse.flat[index], noise)
    found = found.listed().resized(sketch)
    return np.stack([found.u, found.v, found.depth, np.asarray(found.sigma)], dtype=np.float32)


def _conditioned(own: Witness, prior: Reading, borrowed: np.ndarray) -> Witness:
    """The model's posterior mean. Of the observations in one pixel, the surest stands."""
    if not borrowed.size:
        return own
    noise = np.broadcast_to(own.noise, own.points.shape[1])
    points = np.concatenate([borrowed, np.vstack([own.points, noise])], axis=1)
    u, v, *values = points[:, np.argsort(-points[3], kind="stable")]
    sparse, noise = maps = np.zeros((2, *own.depth.shape), np.float32)
    maps[:, np.intp(v + 0.5), np.intp(u + 0.5)] = values
    found = sketch_posterior(prior.values, sparse, noise, Orientation.of(prior.kind))
    depth, calibrated = map(np.asarray, found)
    return (
        own._replace(depth=depth, calibrated=calibrated, borrowed=borrowed.shape[1])
        if depth.any()
        else own
    )


def _with_borrowed(sparse: Any, borrowed: np.ndarray, sketch: Shape, shape: Shape) -> np.ndarray:
    lent = Measurements(sketch, borrowed[0], borrowed[1], borrowed[2]).resized(shape).depth_map()
    return np.where(positive(sparse), sparse, lent) if sparse.shape == shape else lent


def _pinned(out: Any, depth: np.ndarray, given: dict[str, Any]) -> Completion:
    """`depth`, made to pass through the measurements that `complete` returns as they are."""
    sparse, noise, shape = given["sparse"], given.get("anchor_noise"), depth.shape
    noisy = isinstance(noise, str) or np.asarray(0 if noise is None else noise) > 0
    exact = np.asarray(positive(sparse)) & ~np.asarray(noisy)
    if sparse.shape != shape:
        return dataclasses.replace(out, depth=np.asarray(match_means(depth, out.depth, exact)))
    shift = tuple(np.asarray(out.shift))
    exact, rejected, sparse = (np.roll(a, shift, (0, 1)) for a in (exact, out.rejected, sparse))
    obstacle = rejected & (out.depth == sparse)
    targets = np.where(obstacle | exact & ~rejected & (out.depth > 0), sparse, 0)
    if not targets.any():
        return dataclasses.replace(out, depth=depth, valid=depth > 0)
    weight = given.get("data_weight")
    weights = (
        default_data_weight(shape) if weight is None else weight,
        given.get("laplacian_weight", PAPER_WEIGHT),
    )
    solution = solve_maps(depth * ~obstacle, targets, out.valid, *map(np.float32, weights))
    solution = jax.device_get(solution)
    return dataclasses.replace(out, **vars(solution) | {"status": out.status | solution.status})
