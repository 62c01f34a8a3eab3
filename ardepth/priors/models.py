"""Finds a model's ONNX file, and pairs it with its family's pre- and post-processing."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ardepth.priors import depth_anything, moge
from ardepth.problem.prior import Prior, PriorKind
from ardepth.runtime.extras import require
from ardepth.runtime.files import FileError, Unusable, reading

Model = Callable[[np.ndarray], Prior]  # takes an (H, W, 3) uint8 RGB photo


class Published(NamedTuple):
    """A model on Hugging Face."""

    repository: str
    file: str
    kind: PriorKind
    revision: str


def _moge(size: str, revision: str) -> Published:
    return Published(f"Ruicheng/moge-2-vit{size}-normal-onnx", "model.onnx", "depth", revision)


def _depth_anything(size: str, revision: str) -> Published:
    repository = f"onnx-community/depth-anything-v2-{size}"
    return Published(repository, "onnx/model.onnx", "disparity", revision)


MODELS = {
    "moge-2-small": _moge("s", "e50ffda41565591092adea54c6ac83d6212e1e23"),
    "moge-2-base": _moge("b", "2d247a122ada42ce700fe59273cd62e076da1f32"),
    "moge-2-large": _moge("l", "1c02388b024dd34da413e1a934d7a941785f1460"),
    "depth-anything-v2-small": _depth_anything("small", "4472b7362082ad9968fee890ca0f1e5aca36b93d"),
    "depth-anything-v2-base": _depth_anything("base", "dd4557d492cd7b563738ac8d9ccff9094620983c"),
    "depth-anything-v2-large": _depth_anything("large", "1fa1591c7b080e98da9655827c3a33a3972a4a83"),
}
DEFAULT_MODEL = "moge-2-small"


def load_model(name_or_path: str | Path = DEFAULT_MODEL) -> Model:
    """Loads a model from `MODELS` or an ONNX file, as a function from a photo to a `Prior`."""
    runtime = require("onnxruntime", "priors")
    published = MODELS.get(str(name_or_path))
    if not (published or Path(name_or_path).exists()):
        raise FileError(name_or_path, f"is neither an ONNX file nor one of {', '.join(MODELS)}")
    with reading(_download(published) if published else name_or_path, "an ONNX model") as path:
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # its errors are raised as well as logged
        # Idle threads would otherwise keep the cores from the solver.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [
            name
            for name in runtime.get_available_providers()
            if name in ("CUDAExecutionProvider", "CPUExecutionProvider")
        ]
        session = runtime.InferenceSession(str(path), options, providers=providers)
        kind: PriorKind
        if moge.matches(session):
            predict, kind = moge.predict, "depth"
        elif depth_anything.matches(session):  # its metric variants give depth from the same graph
            predict, kind = depth_anything.predict, published.kind if published else "auto"
        else:
            raise Unusable("has the inputs and outputs of neither MoGe-2 nor Depth Anything V2")

    def model(rgb: np.ndarray) -> Prior:
        rgb = np.asarray(rgb)
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            raise ValueError(f"a photo must be (H, W, 3) uint8, not {rgb.shape} {rgb.dtype}")
        try:
            return Prior(predict(session, rgb), kind)
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise FileError(name_or_path, f"the model failed on this photo ({error})") from error

    return model


def _download(model: Published) -> str:
    hub = require("huggingface_hub", "priors")
    where = {"repo_id": model.repository, "filename": model.file, "revision": model.revision}
    if isinstance(cached := hub.try_to_load_from_cache(**where), str):
        return cached
    print(f"Downloading {model.repository} to {hub.constants.HF_HUB_CACHE}", file=sys.stderr)
    try:
        return hub.hf_hub_download(**where)  # which shows a progress bar
    except OSError as error:
        raise FileError(
            model.repository,
            f"{model.file} could not be downloaded from Hugging Face ({type(error).__name__}): "
            "check the connection, or give a local copy as the model",
        ) from error
