"""The steps that a frame of a sequence goes through, online or offline.

1. `alone` completes it from its own measurements.
2. `agreement.link` finds the views that agree with that, and how well.
3. `together` completes it again, with their measurements added to its own (`lending`).
4. `blending.blend` averages the result with theirs.
5. `finishing.finish` brings the change to the frame's own size.

Steps 2 to 4 work on the sketch, a copy of the frame of about 240×320 pixels, so their cost does not
depend on the image's size.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from PIL import Image

from ardepth.batch import attempt
from ardepth.default.completion import sketch_posterior
from ardepth.io.resample import resize_prior
from ardepth.numerics.samples import MAX_ANCHORS
from ardepth.problem.camera import Shape
from ardepth.problem.checks import positive
from ardepth.problem.measurements import Measurements
from ardepth.problem.orientation import Orientation
from ardepth.response.results import Completion
from ardepth.sequence.agreement import Link, held_out_error
from ardepth.sequence.frames import Frame
from ardepth.sequence.lending import borrow
from ardepth.sequence.witness import Witness


class Reading(NamedTuple):
    """A prior at the sketch's size, with NaN for no prediction, and what kind it is."""

    values: np.ndarray
    kind: Any


def own_result(frame: Frame) -> Any:
    """Completes a frame from its own measurements, and returns the result in NumPy arrays."""
    return jax.device_get(attempt(**frame.arguments))


def alone(frame: Frame) -> tuple[Completion, Witness, Reading]:
    """Completes a frame alone, and reduces the result and the prior to the sketch's size.

    If that fails, as it does without measurements, the witness has no depth.
    """
    given, sketch = frame.arguments, frame.camera.shape
    assert sketch
    out, prior, kind = own_result(frame), given["prior"], given.get("prior_kind", "auto")
    if out.ok:
        known = out.calibrated > 0
    else:
        known = given["valid"] & ((prior != 0) | bool(given.get("keep_zeros") or kind == "log"))
    depth, calibrated = resized_depth(out.depth, sketch), _nearest(out.calibrated, sketch)
    *own, noise = _kept_measurements(given, out, sketch)
    points = np.stack(own)
    error = held_out_error(points, calibrated)
    witness = Witness(frame.camera, depth, frame.grey, points, noise, calibrated, error)
    return out, witness, Reading(resize_prior(np.where(known, prior, np.nan), sketch), kind)


def together(own: Witness, prior: Reading, links: list[Link]) -> tuple[Witness, np.ndarray]:
    """Completes `own` with its neighbours' measurements, and also returns those (4, N) points."""
    if not own.depth.any():  # it needs some depth to tell which points it can see
        own = conditioned(own, prior, borrow(own, links))
    borrowed = borrow(own, links)
    return conditioned(own, prior, borrowed), borrowed


def resized_depth(depth: Any, shape: Shape) -> np.ndarray:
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


def conditioned(own: Witness, prior: Reading, borrowed: np.ndarray) -> Witness:
    """Completes the sketch from its own and the `borrowed` points.

    Where several points fall in one pixel, the one with the least noise is used.
    """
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
