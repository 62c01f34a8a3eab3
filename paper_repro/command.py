"""The command. It measures first, and then draws from the saved rows."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ardepth.cli.evaluate import (
    Clean,
    Data,
    Datasets,
    Focal,
    Models,
    Out,
    Predictions,
    parse_predictions,
)
from ardepth.evaluation.datasets import Options
from ardepth.evaluation.exchange import with_predictions
from ardepth.evaluation.methods import METHODS, choose
from ardepth.evaluation.patterns import PAPER_PATTERNS
from ardepth.evaluation.runs import Protocol, gather, run
from ardepth.runtime import cluster
from paper_repro.examples import save_examples
from paper_repro.results import Results
from paper_repro.studies import all_studies

Shown = Annotated[str | None, typer.Option(metavar="SUBSET/FRAME", help="That figure's frame.")]


def reproduce(
    out: Out = Path("results/paper"),
    data: Data = None,
    datasets: Datasets = None,
    models: Models = None,
    predictions: Predictions = None,
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", help="Add your own: module:function, or NAME=module:function."),
    ] = None,
    figure_2: Shown = None,
    figure_3: Shown = None,
    figure_5: Shown = None,
    main_prior: Annotated[
        str | None, typer.Option(help="The prior of the main tables; else all are pooled.")
    ] = None,
    stage: Annotated[
        Literal["all", "measure", "draw"],
        typer.Option(help="Only save the rows, or only draw from those saved in OUT."),
    ] = "all",
    diode_focal: Focal = "published",
    diode_clean: Clean = True,
) -> None:
    """Run the paper's studies, and write its tables, its figures and a report page."""
    named = {"figure_2": figure_2, "figure_3": figure_3, "figure_5": figure_5}
    shown = {figure: frame for figure, frame in named.items() if frame}
    if stage == "draw" and (shown or methods or predictions):
        raise ValueError("a new method or frame needs the data: leave out --stage draw")
    if stage != "draw":
        cluster.join()
        chosen = with_predictions(METHODS | choose(methods or []), parse_predictions(predictions))
        entries = gather(data, out, datasets or (), models or (), Options(diode_focal, diode_clean))
        if unknown := set(shown.values()) - {entry.name for entry in entries}:
            raise ValueError(f"there is no frame {min(unknown)}: names look like {entries[0].name}")
        if not run(entries, all_studies(chosen), out, Protocol(PAPER_PATTERNS)):
            return
        save_examples(Results.load(out, main_prior), entries, chosen, shown)
    if stage != "measure":
        from paper_repro.report import write_report  # matplotlib is slow to load

        write_report(Results.load(out, main_prior))
