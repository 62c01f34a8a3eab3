"""Chooses the cases of Figures 2, 3 and 5, and saves the pixels that they show."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ardepth.evaluation.aggregates import ENTRY
from ardepth.evaluation.cases import Case
from ardepth.evaluation.datasets import Entry
from ardepth.evaluation.frames import known_depth
from ardepth.evaluation.linearity import held_out_sample, relative_depth, sweep_coordinates
from ardepth.evaluation.methods import Contender, fit
from ardepth.evaluation.scoring import score
from ardepth.runtime.atomic import atomic_write
from ardepth.runtime.provenance import file_versions
from paper_repro.results import Results
from paper_repro.studies import COORDINATES, linearity

NAMES = ("figure_2", "figure_3", "figure_5")


def save_examples(
    results: Results,
    entries: Sequence[Entry],
    methods: Mapping[str, Contender],
    frames: Mapping[str, str],
) -> None:
    """Writes `examples/<name>.npz` for each of NAMES that has a case.

    `frames` may name the frame for a figure. The case is then chosen among that frame's priors.
    """
    errors = results.linearity.set_index([*ENTRY, "coordinate"])["mae"].unstack()
    gain = errors.drop(columns="adaptive").min(axis=1) / errors["adaptive"]
    paper = results.scores.query("method == 'paper' and pattern == 'central'")
    maps = partial(_maps, {name: methods[name] for name in results.compared if name in methods})
    choices: list[tuple[pd.Series, float, Callable]] = [
        (gain, 0.5, _scatter),
        (gain, 1, _scatter),
        (paper.set_index(ENTRY).dropna(subset="mae")["absrel"], 0.5, maps),
    ]
    by_name = {entry.name: entry for entry in entries}
    for name, (values, rank, measure) in zip(NAMES, choices, strict=True):
        path = results.folder / "examples" / f"{name}.npz"
        allowed = [frames[name]] if name in frames else by_name
        key = _at_rank(values[[f"{k[0]}/{k[1]}" in allowed for k in values.index]], rank)
        if name in frames and not key:
            raise ValueError(f"{frames[name]} has no case with errors in metres for {name}")
        path.unlink(missing_ok=True)
        if key:
            subset, frame, model, pattern = key
            case = Case(by_name[f"{subset}/{frame}"].load(), model, pattern)
            title = f"{case.frame.name}, prior {model}, {pattern} case"
            with atomic_write(path) as temporary:
                np.savez_compressed(
                    temporary,
                    title=title,
                    chosen=name in frames,
                    **file_versions(),
                    truth=case.truth,
                    **measure(case),
                )


def _at_rank(values: pd.Series, rank: float) -> tuple[str, ...] | None:
    ranked = values.dropna().sort_values(kind="stable")
    return ranked.index[round(rank * (len(ranked) - 1))] if len(ranked) else None


def _scatter(case: Case) -> dict[str, Any]:
    prior, pixels = case.prior.as_depth(), held_out_sample(case.observation.scored)
    fits = [fit(case, lam) for lam in COORDINATES.values()]
    adaptive = float(fits[-1][0].lam)
    lams = np.linspace(max(min(adaptive - 1, -3), -10), min(max(adaptive + 1, 3), 10), 41)
    everywhere = np.flatnonzero(case.observation.scored)
    sweep = sweep_coordinates(prior, case.sparse, case.truth, everywhere, lams, prior_kind="depth")
    return {
        "pixels": pixels,
        "relative": relative_depth(fits[-1][0], case.prior.values.ravel()[pixels]),
        "predicted": np.stack([depth.ravel()[pixels] for _, depth in fits]),
        **pd.DataFrame([linearity(lam, case) for lam in COORDINATES.values()]).to_dict("list"),
        **{f"sweep_{field}": values for field, values in sweep._asdict().items()},
    }


def _maps(methods: Mapping[str, Contender], case: Case) -> dict[str, Any]:
    depths, scores = {}, []
    for name, method in methods.items():
        with contextlib.suppress(Exception, SystemExit):  # the tables count it
            depth = known_depth(np.asarray(method.predict(case)))
            scores.append(score(depth, case))
            depths[name] = depth
    return {
        "methods": list(depths),
        "depths": np.stack(list(depths.values())),
        "sparse": case.sparse,
        "intrinsics": case.frame.intrinsics,
        **pd.DataFrame(scores).to_dict("list"),
    }
