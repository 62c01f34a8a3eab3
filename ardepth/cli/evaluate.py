"""`ardepth evaluate`, and the options that it shares with `python -m paper_repro`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from tabulate import tabulate

from ardepth.evaluation import runs
from ardepth.evaluation.aggregates import ENTRY, MACRO, check_some_succeeded, padded, summarise
from ardepth.evaluation.datasets import DATASETS, Entry, Options
from ardepth.evaluation.datasets.entry import DiodeFocal
from ardepth.evaluation.exchange import export_inputs
from ardepth.evaluation.intervals import Statistic, estimate, ratios
from ardepth.evaluation.methods import METHODS
from ardepth.evaluation.outputs import choose_reference, claim
from ardepth.evaluation.patterns import BENCHMARKS, PATTERNS
from ardepth.evaluation.rows import read_rows
from ardepth.runtime import cluster
from ardepth.runtime.atomic import destination
from ardepth.runtime.cache import enable_compilation_cache

Data = Annotated[
    Path | None, typer.Option(help="A folder of data sets. Without it, generated scenes are used.")
]
Out = Annotated[
    Path,
    typer.Option(
        "--out", "-o", help="Folder for the results. A run resumes from it, and adds to it."
    ),
]
Datasets = Annotated[
    list[str] | None,
    typer.Option("--dataset", help=f"Score only this data set: {', '.join(DATASETS)}."),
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


def parse_predictions(options: list[str] | None) -> dict[str, str]:
    folders: dict[str, str] = {}
    for option in options or ():
        name, _, folder = option.partition("=")
        if not (name and folder):
            raise ValueError(f"--predictions takes NAME=FOLDER, not {option!r}")
        if name in folders:
            raise ValueError(f"there is already a method named {name!r}")
        folders[name] = folder
    return folders


def evaluate(
    out: Out,
    data: Data = None,
    datasets: Datasets = None,
    models: Models = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            help=f"Your own module:function or NAME=module:function, "
            f"or any of {', '.join(METHODS)}. The default is all of those.",
        ),
    ] = None,
    patterns: Annotated[
        list[str] | None,
        typer.Option(
            "--pattern",
            help=f"How measurements are drawn: {', '.join([*PATTERNS, *BENCHMARKS])}. "
            "Each data set has its own default.",
        ),
    ] = None,
    predictions: Predictions = None,
    reference: Annotated[
        str | None,
        typer.Option(help="The method that ratios divide by. Without it, default or the first."),
    ] = None,
    export: Annotated[
        bool, typer.Option("--export", help="Score nothing: save the inputs in OUT/inputs.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the random patterns.")] = 0,
    diode_focal: Focal = "published",
    diode_clean: Clean = True,
) -> None:
    """Score methods against true depth. Options that take a name can be repeated."""
    enable_compilation_cache()
    if export:
        cluster.join()
        protocol = runs.Protocol(tuple(patterns or ()), seed)
        options = Options(diode_focal, diode_clean)
        return _export(runs.gather(data, out, datasets or (), models or (), options), out, protocol)
    rows = runs.evaluate(
        methods or None,
        data,
        output=out,
        patterns=patterns,
        models=models,
        datasets=datasets,
        predictions=parse_predictions(predictions),
        reference=reference,
        seed=seed,
        diode_focal=diode_focal,
        diode_clean=diode_clean,
    )
    if len(rows):
        check_some_succeeded(rows)
        _report(rows, out, reference)


def _export(entries: list[Entry], out: Path, protocol: runs.Protocol) -> None:
    claim(out, entries)
    failed = 0
    for entry in runs.track(cluster.share(entries), "Exporting"):
        try:
            patterns = protocol.patterns or entry.patterns
            export_inputs(entry.load(), out / "inputs", patterns, protocol.seed)
        except ValueError as error:
            typer.echo(f"warning: {error}", err=True)
            failed += 1
    if failed := cluster.total(failed):
        raise ValueError(f"{failed} of {len(entries)} frames could not be exported")
    print(f"Saved the inputs of {len(entries)} frames in {out / 'inputs'}")


def _report(latest: pd.DataFrame, out: Path, reference: str | None) -> None:
    """Prints every method that the folder holds, on the cases of this run."""
    rows = read_rows(destination(out) / "scores.csv")
    ours = pd.MultiIndex.from_frame(rows[ENTRY]).isin(pd.MultiIndex.from_frame(latest[ENTRY]))
    rows = padded(rows[ours] if ours.any() else rows)
    official = rows["pattern"].isin(BENCHMARKS)
    if not official.all():
        drawn = rows[~official]
        print(f"Mean of each subset's median, over {', '.join(drawn['subset'].unique())}")
        _print(
            drawn,
            "median",
            reference,
            {"mae": ("MAE (m)", 1, 4), "rmse": ("RMSE (m)", 1, 4)} | {"nmed": ("NMed (°)", 1, 2)},
        )
    for names, group in rows[official].groupby(["subset", "model", "pattern"], observed=True):
        print("{}, prior {}, pattern {}: means over frames".format(*names))
        lengths = {"rmse": ("RMSE (mm)", 1000, 1), "mae": ("MAE (mm)", 1000, 1)}
        inverses = {"irmse": ("iRMSE (1/km)", 1, 2), "imae": ("iMAE (1/km)", 1, 2)}
        _print(group, "mean", reference, lengths | inverses)
    print("Brackets hold 95% intervals, from resampling scenes.")
    print(f"Per-image rows, with the cause of each failure, are in {out / 'scores.csv'}")


def _print(
    rows: pd.DataFrame,
    statistic: Statistic,
    reference: str | None,
    columns: dict[str, tuple[str, int, int]],  # by metric: a title, a factor, the decimals
) -> None:
    def cells(table: pd.DataFrame, factor: int, digits: int, bounds: bool = False) -> pd.Series:
        macro = factor * table[table.index.isin([MACRO], level="subset")].droplevel("subset")
        text = macro.iloc[:, :3].map(lambda value: f"{value:.{digits}f}".replace("nan", "n/a"))
        interval = (" [" + text["low"] + ", " + text["high"] + "]").where(macro["low"].notna(), "")
        return text.iloc[:, 0] + interval if bounds else text.iloc[:, 0]

    reference = choose_reference(rows, reference if reference in set(rows["method"]) else None)
    table = {
        "AbsRel": cells(estimate(rows, "absrel", statistic=statistic), 1, 4, bounds=True),
        f"over {reference}": cells(ratios(rows, "absrel", reference), 1, 2, bounds=True),
    }
    for metric, (title, factor, digits) in (columns | {"delta1": ("δ1", 1, 3)}).items():
        if len(values := estimate(rows, metric, statistic=statistic)):
            table[title] = cells(values, factor, digits)
    counts = summarise(rows, "absrel").xs(MACRO, level="subset").astype({"failures": int})
    table["failed"] = counts["failures"].astype(str) + " of " + counts["entries"].astype(str)
    shown = pd.DataFrame(table).reindex(counts.index).reset_index()
    print(tabulate(shown, "keys", showindex=False, disable_numparse=True), end="\n\n")
