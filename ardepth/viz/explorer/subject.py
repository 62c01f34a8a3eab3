"""What is being explored: priors of one view, with true depth or measurements or both."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from jax.typing import ArrayLike

from ardepth.api import fit_response
from ardepth.evaluation.frames import Frame, default_intrinsics, load_frame
from ardepth.evaluation.patterns import PATTERNS
from ardepth.evaluation.scenes import generate_scene
from ardepth.problem.cells import at_centres
from ardepth.problem.checks import as_maps, check_choice, check_same_view
from ardepth.problem.prior import Prior, PriorKind
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.provenance import FORMAT_VERSION, file_versions

UNNAMED = "prior"
MEASURED = "measured"  # the pattern that takes the caller's own measurements
# A generated scene's priors, and the coordinate in which each is affine to depth.
SIMULATED_PRIORS = {"warped": -2.0, "disparity-like": -1.0, "log-like": 0.0, "depth-like": 1.0}


@dataclasses.dataclass(frozen=True)
class Subject:
    """A frame, whose `depth` is all 0 if there is no truth, and any measurements of it."""

    frame: Frame
    sparse: np.ndarray | None = None
    source: tuple[str, ...] | None = None  # the options of `ardepth explore` that load it

    @property
    def has_truth(self) -> bool:
        return bool(self.frame.depth.any())

    @property
    def patterns(self) -> list[str]:
        """The caller's measurements, and the patterns that can be drawn from the truth."""
        return [MEASURED] * (self.sparse is not None) + [*PATTERNS] * self.has_truth


def from_scene(scene: str, size: tuple[int, int], seed: int) -> Subject:
    """A generated scene with the SIMULATED_PRIORS."""
    if min(size) < 16:
        raise ValueError(f"a generated scene needs at least 16 pixels a side, not {size}")
    frames = [generate_scene(scene, size, seed=seed, lam=lam) for lam in SIMULATED_PRIORS.values()]
    priors = {name: f.priors["simulated"] for name, f in zip(SIMULATED_PRIORS, frames, strict=True)}
    name = f"Generated {scene} scene with simulated priors"
    source = (f"--scene={scene}", f"--size={size[0]}x{size[1]}")
    return Subject(dataclasses.replace(frames[0], name=name, priors=priors), source=source)


def from_arrays(
    prior: ArrayLike | Mapping[str, ArrayLike | Prior],
    sparse: ArrayLike | None,
    truth: ArrayLike | None,
    *,
    prior_kind: PriorKind = "auto",
    valid: ArrayLike | None = None,
    rgb: ArrayLike | None = None,
    intrinsics: ArrayLike | None = None,
    name: str = "",
) -> Subject:
    """Checks the caller's arrays. `prior_kind` applies to priors that are not a `Prior`."""
    named = prior if isinstance(prior, Mapping) else {UNNAMED: prior}
    depths = {key: a for key, a in (("sparse", sparse), ("truth", truth)) if a is not None}
    if not named or not depths:
        raise ValueError("exploring needs a prior, and measurements or true depth")
    shape = np.shape(_as_prior(next(iter(named.values())), prior_kind).values)
    if sparse is not None and len(shape) == 2:
        (grid, _) = as_maps(None, sparse=sparse)
        check_same_view(shape, grid.shape)
        depths["sparse"] = at_centres(grid, shape)
    priors = {}
    for key, given in named.items():
        values, kind = _as_prior(given, prior_kind)
        check_choice("prior_kind", kind, PriorKind)
        values, *maps, mask = as_maps(valid, prior=values, **depths)
        keep = np.asarray(mask)
        priors[str(key)] = Prior(np.where(keep, values, np.float32(np.nan)), kind)
    clean = {
        key: np.where(keep & (a > 0) & (a < np.inf), a, np.float32(0))
        for key, a in zip(depths, map(np.asarray, maps), strict=True)
    }
    for key, depth in clean.items():
        if not depth.any():
            raise ValueError(f"{key} has no positive, finite depth on a valid pixel")
    if rgb is not None and np.shape(rgb) != (*shape, 3):
        raise ValueError(f"rgb must have shape {(*shape, 3)}, not {np.shape(rgb)}")
    camera = default_intrinsics(shape) if intrinsics is None else np.asarray(intrinsics, float)
    if camera.shape != (3, 3) or not (np.isfinite(camera).all() and min(np.diag(camera)) > 0):
        raise ValueError("intrinsics must be a 3×3 camera matrix with positive focal lengths")
    depth = clean.get("truth", np.zeros(shape, np.float32))
    image = None if rgb is None else np.asarray(rgb)
    return Subject(Frame(name, depth, camera, priors, image), clean.get("sparse"))


def from_file(path: Path) -> Subject:
    """A frame as `load_frame` reads it, which may also hold measurements as `sparse`."""
    try:
        frame = load_frame(path)
        with np.load(path) as arrays:
            sparse, version = arrays.get("sparse"), int(arrays.get("format_version", 1))
    except (KeyError, TypeError, ValueError, EOFError, BadZipFile) as error:
        raise ValueError(f"{path}: not an .npz frame with an array named depth") from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{path}: has format version {version}, which needs a newer ardepth")
    truth = frame.depth if frame.depth.any() else None
    subject = from_arrays(
        frame.priors, sparse, truth, rgb=frame.rgb, intrinsics=frame.intrinsics, name=frame.name
    )
    return dataclasses.replace(subject, source=(f"--frame={path.resolve()}",))


def to_file(subject: Subject, path: Path) -> Subject:
    """Writes what `from_file` reads, and returns the subject with that file as its source."""
    frame = subject.frame
    arrays = {"depth": frame.depth, "K": frame.intrinsics, "rgb": frame.rgb}
    arrays["sparse"] = subject.sparse
    for name, (values, kind) in frame.priors.items():
        if kind == "auto":  # the file names each prior's kind
            fit = fit_response(values, frame.depth if subject.sparse is None else subject.sparse)
            kind = "disparity" if fit.inverted else "depth"
        arrays[f"{kind}_prior_{name}"] = values
    present: dict = {key: array for key, array in arrays.items() if array is not None}
    with atomic_write(path) as temporary:
        np.savez_compressed(temporary, **present, **file_versions())
    return dataclasses.replace(subject, source=(f"--frame={path.resolve()}",))


def _as_prior(given: Any, kind: PriorKind) -> Prior:
    return Prior(*given) if hasattr(given, "kind") else Prior(given, kind)
