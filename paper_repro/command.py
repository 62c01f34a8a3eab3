"""The whole run: measure first, then draw from what was saved."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ardepth.cli.evaluate import Clean, Data, Datasets, Focal, Models, Out, Predictions, gather
from ardepth.evaluation.datasets import Options
from ardepth.evaluation.exchange import parse_predictions
from ardepth.evaluation.methods import METHODS
from ardepth.evaluation.runs import run
from ardepth.runtime import cluster
from paper_repro.examples import save_examples
from paper_repro.results import Results
from paper_repro.studies import all_studies


def reproduce(
    out: Out = Path("results/paper"),
    data: Data = None,
    datasets: Datasets = None,
    models: Models = None,
    predictions: Predictions = None,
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
    if stage != "draw":
        cluster.join()
        methods = METHODS | parse_predictions(predictions or (), METHODS)
        entries = gather(data, out, datasets, models, Options(diode_focal, diode_clean))
        if not run(entries, all_studies(methods), out):
            return
        save_examples(Results.load(out, main_prior), entries, methods)
    if stage != "measure":
        from paper_repro.report import write_report  # matplotlib is slow to load

        write_report(Results.load(out, main_prior))
