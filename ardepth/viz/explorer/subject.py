"""What is being explored: priors of one view, with true depth or measurements or both."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
from jax.typing import ArrayLike
from scipy.stats import kendalltau

from ardepth.evaluation.frames import known_depth, parse_prior_name
from ardepth.evaluation.patterns import PATTERNS
from ardepth.evaluation.scenes import generate_scene
from ardepth.problem.camera import default_intrinsics
from ardepth.problem.cells import at_centres
from ardepth.problem.checks import as_maps, check_same_view
from ardepth.problem.choices import check_choice
from ardepth.problem.prior import Prior, PriorKind
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.files import FileError, Unusable, reading
from ardepth.runtime.provenance import FORMAT_VERSION, file_versions

UNNAMED = "prior"
MEASURED = "measured"  # the pattern that takes the caller's own measurements
# A generated scene's priors, and the coordinate in which each is affine to depth.
SIMULATED_PRIORS = {"warped": -2.0, "disparity-like": -1.0, "log-like": 0.0, "depth-like": 1.0}


@dataclasses.dataclass(frozen=True)
class Subject:
    """Maps of one size. A depth of 0 means none."""

    name: str
    priors: dict[str, Prior]
    truth: np.ndarray | None
    sparse: np.ndarray | None
    intrinsics: np.ndarray
    rgb: np.ndarray | None = None
    keep_zeros: bool = False
    source: tuple[str, ...] | None = None  # the options of `ardepth explore` that load it

    @property
    def depth(self) -> np.ndarray:
        """The truth, or else the measurements."""
        return cast(np.ndarray, self.sparse if self.truth is None else self.truth)

    @property
    def patterns(self) -> list[str]:
        """The first is the default. With no `sparse`, MEASURED takes the truth as measurements."""
        drawn = [*PATTERNS] * (self.truth is not None)
        return [*drawn, MEASURED] if self.sparse is None else [MEASURED, *drawn]


def from_scene(scene: str, size: tuple[int, int], seed: int) -> Subject:
    """A generated scene with the SIMULATED_PRIORS."""
    if min(size) < 16:
        raise ValueError(f"a generated scene needs at least 16 pixels a side, not {size}")
    priors = {}
    for name, lam in SIMULATED_PRIORS.items():
        frame = generate_scene(scene, size, seed=seed, lam=lam)
        priors[name] = frame.priors["simulated"]
    name = f"Generated {scene} scene with simulated priors"
    source = (f"--scene={scene}", f"--size={size[0]}x{size[1]}")
    return Subject(name, priors, frame.depth, None, frame.intrinsics, frame.rgb, source=source)


def from_arrays(
    prior: ArrayLike | Mapping[str, ArrayLike | Prior],
    sparse: ArrayLike | None,
    truth: ArrayLike | None,
    *,
    prior_kind: PriorKind = "auto",
    valid: ArrayLike | None = None,
    rgb: ArrayLike | None = None,
    intrinsics: ArrayLike | None = None,
    keep_zeros: bool = False,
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
    clean = {key: known_depth(np.asarray(a)) * keep for key, a in zip(depths, maps, strict=True)}
    for key, depth in clean.items():
        if not depth.any():
            raise ValueError(f"{key} has no positive, finite depth on a valid pixel")
    if rgb is not None and np.shape(rgb) != (*shape, 3):
        raise ValueError(f"rgb must have shape {(*shape, 3)}, not {np.shape(rgb)}")
    camera = default_intrinsics(shape) if intrinsics is None else np.asarray(intrinsics, float)
    if camera.shape != (3, 3) or not (np.isfinite(camera).all() and min(np.diag(camera)) > 0):
        raise ValueError("intrinsics must be a 3×3 camera matrix with positive focal lengths")
    image = None if rgb is None else np.asarray(rgb)
    return Subject(name, priors, clean.get("truth"), clean.get("sparse"), camera, image, keep_zeros)


def from_file(path: Path) -> Subject:
    """An .npz file of priors, with true `depth` or `sparse` measurements or both."""
    with reading(path, "an .npz frame"), path.open("rb") as file, np.load(file) as saved:
        arrays = dict(saved)
        if (version := int(arrays.get("format_version", 1))) > FORMAT_VERSION:
            raise Unusable(f"has format version {version}, which needs a newer ardepth")
    try:
        priors = {}
        for key, values in arrays.items():
            if parsed := parse_prior_name(key):
                if parsed[0] in priors:
                    raise ValueError(f"has two priors named {parsed[0]}")
                priors[parsed[0]] = Prior(values, parsed[1])
            elif key in ("depth", "sparse") and values.dtype.kind != "f":
                raise ValueError(f"its `{key}` holds {values.dtype}, not floating-point metres")
        truth = arrays["depth"] if np.any(arrays.get("depth", 0) > 0) else None
        if not priors or (truth is None and "sparse" not in arrays):
            raise ValueError("needs `depth` or `sparse`, and a prior such as `depth_prior_<name>`")
        subject = from_arrays(
            priors,
            arrays.get("sparse"),
            truth,
            rgb=arrays.get("rgb"),
            intrinsics=arrays.get("K"),
            keep_zeros=bool(arrays.get("keep_zeros")),
            name=f"{path.resolve().parent.name}/{path.stem}",
        )
    except ValueError as error:
        raise FileError(path, error) from None
    return dataclasses.replace(subject, source=(f"--frame={path.resolve()}",))


def to_file(subject: Subject, path: Path) -> Subject:
    """Writes what `from_file` reads, and returns the subject with that file as its source."""
    truth = np.zeros_like(subject.depth) if subject.truth is None else subject.truth
    arrays: dict = {"depth": truth, "sparse": subject.sparse, "K": subject.intrinsics}
    arrays |= {"rgb": subject.rgb, "keep_zeros": subject.keep_zeros or None}
    for name, (values, kind) in subject.priors.items():
        if kind == "auto":  # the file names each prior's kind
            depth = truth if subject.sparse is None else subject.sparse
            both = (depth > 0) & np.isfinite(values) & (values != 0)
            kind = "disparity" if kendalltau(values[both], depth[both]).statistic < 0 else "depth"
        arrays[f"{kind}_prior_{name}"] = values
    present = {key: array for key, array in arrays.items() if array is not None}
    with atomic_write(path) as temporary:
        np.savez_compressed(temporary, **present, **file_versions())
    return dataclasses.replace(subject, source=(f"--frame={path.resolve()}",))


def _as_prior(given: Any, kind: PriorKind) -> Prior:
    return Prior(*given) if hasattr(given, "kind") else Prior(given, kind)
