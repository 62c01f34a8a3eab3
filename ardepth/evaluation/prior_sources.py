"""Gives frames their priors: from files beside the data, or from a model, computed once."""

import contextlib
import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from ardepth.evaluation.datasets import PRIORS_FOLDER, Entry
from ardepth.evaluation.datasets.entry import Source, read_prior
from ardepth.evaluation.fingerprints import code_fingerprint
from ardepth.evaluation.frames import Frame, parse_prior_name
from ardepth.priors import MODELS, Model, load_model
from ardepth.problem.prior import Prior, PriorKind
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.extras import require
from ardepth.runtime.files import FileError, reading
from ardepth.runtime.provenance import fingerprint
from ardepth.synthetic.priors import simulate_prior

SIMULATED = "simulated"
LAYOUT = f"{PRIORS_FOLDER}/{{depth,disparity,log}}_prior_<model>/<subset>/<frame>.npy"


def with_priors(
    entries: Sequence[Entry], root: Path | None, models: Sequence[str], cache: Path
) -> list[Entry]:
    """`entries` with the priors saved under `root`, and those of `models`, kept in `cache`.

    Saved priors are used for each subset that has a sub-folder among them. A model is a name or a
    file for `ardepth.priors.load_model`, or "simulated".
    """
    computed = [_computed(model, cache) for model in models]
    folders = {f: _saved(f) for f in sorted(root.glob(f"{PRIORS_FOLDER}/[!.]*/"))} if root else {}
    extended = []
    for entry in entries:
        saved = [source for folder, source in folders.items() if (folder / entry.subset).is_dir()]
        if not (saved or computed or entry.has_priors):
            raise ValueError(
                f"{entry.subset} has no priors: name a model with --model, or save them as {LAYOUT}"
            )
        sources = (*entry.sources, *saved, *computed)
        added = sources and f"priors added: {', '.join(source.model for source in sources)}"
        note = "; ".join(part for part in (entry.note, added) if part)
        extended.append(entry._replace(sources=sources, note=note))
    return extended


def _saved(folder: Path) -> Source:
    if not (parsed := parse_prior_name(folder.name)):
        raise FileError(folder, f"does not say what its priors hold: the layout is {LAYOUT}")
    model, kind = parsed
    read = partial(_read, folder, kind)
    return Source(model, read, lambda name: (folder / f"{name}.npy",), code_fingerprint(read))


def _read(folder: Path, kind: PriorKind, frame: Frame) -> Prior:
    return read_prior(folder / f"{frame.name}.npy", kind, frame.depth.shape)


def _computed(model: str, cache: Path) -> Source:
    if model == SIMULATED:
        return Source(model, _simulate, identity=code_fingerprint(_simulate))
    predict, files = load_model(model), _weights(model)
    name = model if model in MODELS else Path(model).stem
    identity = fingerprint(code_fingerprint(load_model), model in MODELS, [*map(_digest, files)])
    folder = cache / f"{quote(name, safe='')}-{identity[:12]}"
    return Source(name, partial(_predict, predict, folder), identity=identity)


def _simulate(frame: Frame) -> Prior:
    return Prior(simulate_prior(frame.depth), "depth")


def _weights(model: str) -> tuple[Path, ...]:
    """The files of a model that has been loaded. A large one keeps its tensors in a second file."""
    if published := MODELS.get(model):
        hub = require("huggingface_hub", "priors")
        model = hub.try_to_load_from_cache(
            published.repository, published.file, revision=published.revision
        )
    path = Path(model)
    return tuple(
        sorted(f for f in path.parent.iterdir() if f.name.startswith(path.name) and f.is_file())
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _predict(model: Model, folder: Path, frame: Frame) -> Prior:
    if frame.rgb is None:
        raise FileError(frame.name, "has no photo for the model")
    photo = hashlib.sha256(repr(frame.rgb.shape).encode() + frame.rgb.tobytes()).hexdigest()
    path = folder / f"{photo}.npz"
    # A saved prior that is missing or damaged is computed again.
    with contextlib.suppress(FileError), reading(path, "a prior"), path.open("rb") as file:
        arrays = dict(np.load(file))
        return Prior(arrays["values"], arrays["kind"].item())
    values, kind = model(frame.rgb)
    with atomic_write(path) as temporary:
        np.savez(temporary, values=values, kind=kind)
    return Prior(values, kind)
