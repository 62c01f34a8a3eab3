"""Gives all methods one interface: each turns a `Case` into depth, or raises a ValueError."""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ardepth import api
from ardepth.api import fit_response
from ardepth.evaluation import baselines
from ardepth.evaluation.cases import Case, Inputs
from ardepth.evaluation.founref import founref
from ardepth.response.fitted import Response

Function = Callable[[Inputs], Any]
Methods = str | Function | Sequence[str | Function] | Mapping[str, str | Function] | None
TUNED_DATA_WEIGHT = 1e-6  # on the real frames, the paper's method is at its best from here to 0


class Contender(NamedTuple):
    """A method to be scored."""

    predict: Callable[[Case], ArrayLike]
    files: Callable[[str], list[Path]] = lambda frame_name: []  # those it reads for a frame


def complete_case(case: Case, **options: Any) -> api.Completion:
    return api.complete(case.prior.values, case.sparse, prior_kind=case.prior.kind, **options)


def fit(case: Case, lam: float | None) -> tuple[Response, np.ndarray]:
    """The paper's response and its depth. λ is held at `lam`, or fitted if that is None."""
    if lam is None:
        out = complete_case(case, method="paper")
        return out.response, np.asarray(out.calibrated)
    prior, kind = case.prior
    response = fit_response(prior, case.sparse, lam=lam, prior_kind=kind)
    return response, np.asarray(response(prior))


def paper_with(**weights: float) -> Contender:
    """The paper's method with other weights in its solve."""
    return Contender(lambda case: complete_case(case, method="paper", **weights).depth)


def _baseline(function: Callable[..., np.ndarray], **options: int) -> Contender:
    return Contender(lambda case: function(case.prior, case.sparse, **options))


METHODS: dict[str, Contender] = {
    "gmetric": _baseline(baselines.global_affine, lam=1),
    "glog": _baseline(baselines.global_affine, lam=0),
    "gdisp": _baseline(baselines.global_affine, lam=-1),
    "fixed_disparity": Contender(lambda case: fit(case, -1)[1]),
    "response": Contender(lambda case: fit(case, None)[1]),
    "knn": _baseline(baselines.knn),
    "lwlr": _baseline(baselines.lwlr),
    "founref": _baseline(founref),
    "poisson": _baseline(baselines.poisson),
    "paper": paper_with(),
    "paper_tuned": paper_with(data_weight=TUNED_DATA_WEIGHT),
    "default": Contender(lambda case: complete_case(case).depth),
}


def choose(methods: Methods) -> dict[str, Contender]:
    """The methods that `evaluate` is given, by name."""
    if methods is None:
        return dict(METHODS)
    if isinstance(methods, Mapping):
        named = list(methods.items())
    else:
        given = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
        named = [_named(m) for i, m in enumerate(given) if m not in given[:i]]
    chosen: dict[str, Contender] = {}
    for name, method in named:
        if not (isinstance(name, str) and name):
            raise ValueError(f"a method's name must be text, not {name!r}")
        if name in chosen or (name in METHODS and method != name):
            raise ValueError(
                f"there is already a method named {name!r}: give this one another name"
            )
        if isinstance(method, str) and method in METHODS:
            chosen[name] = METHODS[method]
        else:
            chosen[name] = Contender(
                partial(_call, method if callable(method) else _import(method))
            )
    return chosen


def _named(method: str | Function) -> tuple[str, str | Function]:
    if isinstance(method, str):
        name, equals, target = method.partition("=")
        return name, target if equals else method
    inner = method.func if isinstance(method, partial) else method
    return getattr(inner, "__name__", type(inner).__name__), method


def _import(target: str) -> Function:
    """The function in "module:function" or "folder/module.py:function"."""
    module, _, function = str(target).rpartition(":")
    if not (module and function):
        raise ValueError(
            f"a method must be one of {tuple(METHODS)} or module:function, not {target!r}"
        )
    file = Path(module).expanduser().absolute() if module.endswith(".py") else None
    # As `python` would for a script there, so that the module can import its neighbours later.
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    try:
        importlib.invalidate_caches()
        loaded = importlib.import_module(file.stem if file else module)
        if file and not file.samefile(loaded.__file__ or ""):
            raise ImportError(f"another module is already named {file.stem}")
        found: Any = reduce(getattr, function.split("."), loaded)
    except (Exception, SystemExit) as error:
        raise ValueError(f"{target} cannot be imported: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise ValueError(f"{target} is not a function")
    return found


def _call(function: Function, case: Case) -> np.ndarray:
    """A function may return an array, a tensor such as (1, 1, H, W), or a result with `depth`."""
    result: Any = function(case.inputs())
    result = result.depth if hasattr(result, "depth") else result
    depth = np.asarray(result.detach().cpu().float() if hasattr(result, "detach") else result)
    if depth.dtype.kind not in "fiuV":  # V is the kind of bfloat16
        raise ValueError(f"the method returned {type(result).__name__}, not a map of depths")
    return (depth.squeeze() if depth.ndim > 2 else depth).astype(np.float32)
