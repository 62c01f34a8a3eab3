"""AbsRel of the default method and its training-free peers, relative to the paper's method."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import typer
from numpy.typing import ArrayLike

from ardepth.evaluation.cases import Case
from ardepth.evaluation.datasets import find_entries, generated_entries
from ardepth.evaluation.methods import METHODS
from ardepth.evaluation.metrics import absrel
from ardepth.evaluation.patterns import PATTERNS
from ardepth.evaluation.rows import Row
from ardepth.evaluation.runs import Protocol, run
from ardepth.evaluation.scoring import Study
from experiments import harness

Predict = Callable[[Case], ArrayLike]


def absrel_table(
    frames: Path | None, methods: Mapping[str, Predict], patterns: Sequence[str], out: Path
) -> pd.DataFrame:
    """A row for each case and a column for each method; a failure counts as an error of 1."""

    def measure(predict: Predict, case: Case) -> Row:
        return {"absrel": absrel(predict(case), case.truth, case.observation.scored)}

    studies = [Study("absrel", {"method": n}, partial(measure, f)) for n, f in methods.items()]
    entries = find_entries(frames) if frames else generated_entries()
    rows = run(entries, studies, out, Protocol(tuple(patterns)))["absrel"]
    rows["pattern"] = pd.Categorical(rows["pattern"], patterns)
    print(f"{rows.absrel.isna().sum()} failures in {len(rows)} rows")
    table = rows.pivot(index=["pattern", "subset", "frame", "model"], columns="method")["absrel"]
    return table.fillna(1)[list(methods)]


def by_pattern(ratios: pd.DataFrame) -> str:
    means = ratios.groupby("pattern", observed=True).agg(harness.geometric_mean)
    return means.T.to_markdown(floatfmt=".3f")


def main(frames: harness.FramesOption = None, out: harness.OutOption = harness.RESULTS) -> None:
    names = "paper", "paper_tuned", "knn", "lwlr", "founref", "poisson", "default"
    methods = {name: METHODS[name].predict for name in names}
    table = absrel_table(frames, methods, list(PATTERNS), out / "accuracy")
    ratios = table.div(table["paper"], axis=0)
    tuned = table["default"] / table["paper_tuned"]
    print(by_pattern(ratios.assign(**{"default over paper_tuned": tuned})))
    print("The paper's median AbsRel:", table.paper.groupby("pattern").median().round(4).to_dict())
    worse = (ratios["default"] > 1.25).groupby("pattern").sum()
    print(f"Of {len(ratios)} entries, over 1.25× the paper's error: {worse.to_dict()}")


if __name__ == "__main__":
    typer.run(main)
