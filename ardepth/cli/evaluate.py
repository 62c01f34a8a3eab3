"""`ardepth evaluate`, and the options that it shares with `python -m paper_repro`."""

from pathlib import Path
from typing import Annotated

import typer
from tabulate import tabulate

from ardepth.evaluation.aggregates import MACRO, check_some_succeeded, summarise
from ardepth.evaluation.datasets import DATASETS, Entry, Options, find_entries, generated_entries
from ardepth.evaluation.datasets.entry import DiodeFocal
from ardepth.evaluation.exchange import export_inputs, parse_predictions
from ardepth.evaluation.methods import METHODS
from ardepth.evaluation.patterns import PAPER_PATTERNS, PATTERNS
from ardepth.evaluation.prior_sources import with_priors
from ardepth.evaluation.rows import read_rows, write_rows
from ardepth.evaluation.runs import Protocol, claim, run, track
from ardepth.evaluation.scoring import METRICS, scoring_studies
from ardepth.runtime import cluster
from ardepth.runtime.atomic import check_outputs, destination

Data = Annotated[
    Path | None, typer.Option(help="A folder with data sets in it; without it, generated scenes.")
]
Out = Annotated[
    Path, typer.Option("--out", "-o", help="Folder for the results. A run resumes from it.")
]
Datasets = Annotated[
    list[str] | None,
    typer.Option("--dataset", help=f"Only this one, which must be there: {', '.join(DATASETS)}."),
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model", help="Compute priors: a model such as moge-2-small, an ONNX file, or simulated."
    ),
]
Predictions = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=FOLDER", help="Also score another method's saved predictions."),
]
Focal = Annotated[DiodeFocal, typer.Option(help="DIODE's disputed focal length, for normals.")]
Clean = Annotated[bool, typer.Option(help="Drop DIODE's stray returns at depth edges.")]


def gather(
    data: Path | None,
    out: Path,
    datasets: list[str] | None,
    models: list[str] | None,
    options: Options,
) -> list[Entry]:
    """The frames that the shared options name, with their priors."""
    if datasets and not data:
        raise ValueError("--dataset needs --data, the folder that holds it")
    entries = find_entries(data, datasets or (), options) if data else generated_entries()
    place = destination(out)
    for file in (file for entry in entries for file in entry.files[:1]):
        if file.is_relative_to(place) or file.resolve().is_relative_to(place):
            raise ValueError(f"{out} holds the data: give the results a folder of their own")
    entries = with_priors(entries, data, models or (), place / "priors")
    # A file that is there may be a link to the data. Saved priors and models are never written.
    present = (file for level in ("*", "*/*", "inputs/*/*/*") for file in place.glob(level))
    written = {destination(f) for f in present if f.suffix not in (".npy", ".onnx")}
    check_outputs(written, (f for e in entries for f in e.files))
    return entries


def evaluate(
    out: Out,
    data: Data = None,
    datasets: Datasets = None,
    models: Models = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", help=f"Any of {', '.join(METHODS)}; else all.")
    ] = None,
    patterns: Annotated[
        list[str] | None,
        typer.Option("--pattern", help=f"Any of {', '.join(PATTERNS)}; else the first three."),
    ] = None,
    predictions: Predictions = None,
    export: Annotated[
        bool, typer.Option("--export", help="Score nothing: save the inputs in OUT/inputs.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the random patterns.")] = 0,
    diode_focal: Focal = "published",
    diode_clean: Clean = True,
) -> None:
    """Score methods against true depth. Options that take a name can be repeated."""
    cluster.join()
    if unknown := set(methods or ()) - set(METHODS):
        raise ValueError(f"a method must be one of {tuple(METHODS)}, not {min(unknown)!r}")
    chosen = {name: METHODS[name] for name in methods or METHODS}
    chosen |= parse_predictions(predictions or (), METHODS)
    protocol = Protocol(tuple(dict.fromkeys(patterns or PAPER_PATTERNS)), seed)
    entries = gather(data, out, datasets, models, Options(diode_focal, diode_clean))
    if export:
        _export(entries, out, protocol)
    elif run(entries, scoring_studies(chosen), out, protocol):
        _report(out)


def _export(entries: list[Entry], out: Path, protocol: Protocol) -> None:
    claim(out)
    failed = 0
    for entry in track(cluster.share(entries), "Exporting"):
        try:
            export_inputs(entry.load(), out / "inputs", protocol.patterns, protocol.seed)
        except ValueError as error:
            typer.echo(f"warning: {error}", err=True)
            failed += 1
    if failed := cluster.total(failed):
        raise ValueError(f"{failed} of {len(entries)} frames could not be exported")
    print(f"Saved the inputs of {len(entries)} frames in {out / 'inputs'}")


def _report(out: Path) -> None:
    rows = read_rows(out / "scores.csv")
    check_some_succeeded(rows)
    summaries = {metric: summarise(rows, metric) for metric in METRICS}
    write_rows(
        out / "summary.csv",
        (
            {"metric": metric} | row
            for metric, summary in summaries.items()
            for row in summary.reset_index().to_dict("records")
        ),
    )
    macro = {metric: summary.xs(MACRO, level="subset") for metric, summary in summaries.items()}
    table = {
        "method": macro["absrel"].index,
        "AbsRel": macro["absrel"]["p50"],
        "MAE (m)": macro["mae"]["p50"],
        "NMed (°)": macro["nmed"]["p50"],
        "failed": [f"{row.failures} of {row.entries}" for row in macro["absrel"].itertuples()],
    }
    print(f"Mean of each subset's median, over {', '.join(rows['subset'].cat.categories)}")
    print(tabulate(table, "keys", floatfmt=("", ".4f", ".4f", ".2f"), disable_numparse=[0]))
    print(f"Per-image rows, with the cause of each failure, are in {out / 'scores.csv'}")
