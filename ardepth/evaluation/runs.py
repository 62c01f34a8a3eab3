"""`evaluate`, and the one loop over frames that it shares with the paper's studies."""

import dataclasses
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ardepth.evaluation.cases import Case
from ardepth.evaluation.datasets import Entry, Options, find_entries, generated_entries
from ardepth.evaluation.datasets.entry import DiodeFocal
from ardepth.evaluation.exchange import with_predictions
from ardepth.evaluation.fingerprints import code_fingerprint
from ardepth.evaluation.frames import Frame
from ardepth.evaluation.methods import Methods, choose
from ardepth.evaluation.outputs import add_run, claim, read_run, write_summaries
from ardepth.evaluation.patterns import check_pattern
from ardepth.evaluation.prior_sources import with_priors
from ardepth.evaluation.records import record_path, saved_rows, update
from ardepth.evaluation.scoring import METRICS, Study, scoring_studies
from ardepth.runtime import cluster
from ardepth.runtime.atomic import destination, remove_leftovers

Data = str | Path | Frame | Iterable[Frame | Entry] | None
# A method may change its own state while it runs, as by loading its network. That is not an edit,
# so this maps its fingerprint after a run to the one before.
_BEFORE_RUNNING: dict[str, str] = {}


@dataclasses.dataclass(frozen=True)
class Protocol:
    """The patterns that each frame is scored under, and the seed of their random draws."""

    patterns: tuple[str, ...] = ()  # else those of its data set
    seed: int = 0

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            check_pattern(pattern, benchmarks=True)
        if self.seed < 0:
            raise ValueError(f"the seed must not be negative, but is {self.seed}")


def evaluate(
    methods: Methods = None,
    data: Data = None,
    *,
    output: str | Path | None = None,
    patterns: str | Sequence[str] | None = None,
    models: str | Sequence[str] | None = None,
    datasets: str | Sequence[str] | None = None,
    predictions: Mapping[str, str | Path] | None = None,
    reference: str | None = None,
    seed: int = 0,
    diode_focal: DiodeFocal = "published",
    diode_clean: bool = True,
) -> pd.DataFrame:
    """Scores methods against true depth, with a row for each frame, prior, pattern and method.

    Args:
        methods: names of built-in methods, functions or "module:function", in a list or by name in
            a mapping; else all that are built in. A function takes an object with `prior`,
            `sparse`, `rgb` and `intrinsics`, and returns depth. If it raises, the row's `error`
            says so.
        data: a folder with data sets in it, or frames; else generated scenes.
        output: a folder that keeps the results. A later call reuses its rows and adds to them.
        patterns: how measurements are drawn; else as is usual for each data set.
        models: monocular models that compute priors: names, ONNX files or "simulated".
        datasets: only these of the data sets in the folder.
        predictions: folders of depth maps that were computed elsewhere, by method name.
        reference: the method that `ratios.csv` divides by; else "default", or the first.
        seed: chooses the random patterns.
        diode_focal, diode_clean: how DIODE is prepared.

    Returns:
        This call's rows. In a cluster, only process 0 gets them.
    """
    cluster.join()
    chosen = with_predictions(choose(methods), predictions or {})
    protocol = Protocol(_names(patterns), seed)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(output or scratch).expanduser()
        earlier = read_run(out)["studies"] if (out / "run.json").exists() else []
        if reference not in (None, *chosen, *(study.get("method") for study in earlier)):
            raise ValueError(f"the reference must be one of the methods, not {reference!r}")
        options = Options(diode_focal, diode_clean)
        entries = gather(data, out, _names(datasets), _names(models), options)
        rows = run(entries, scoring_studies(chosen), out, protocol).get("scores", pd.DataFrame())
        if output and len(rows):
            write_summaries(out, reference)
    return rows.reindex(columns=[*dict.fromkeys([*rows.columns, *METRICS])])


def gather(
    data: Data, out: Path, datasets: Sequence[str], models: Sequence[str], options: Options
) -> list[Entry]:
    """The frames that `evaluate`'s arguments name, with their priors."""
    root = None
    if isinstance(data, str | Path):
        entries = find_entries(root := Path(data).expanduser(), datasets, options)
    elif datasets:
        raise ValueError("a data set can be chosen only with the folder that holds it")
    elif data is None:
        entries = generated_entries()
    else:
        frames = [data] if isinstance(data, Frame) else data
        entries = [frame if isinstance(frame, Entry) else Entry.of(frame) for frame in frames]
        if not entries or len({entry.name for entry in entries}) < len(entries):
            raise ValueError("there must be at least one frame, and each needs a name of its own")
    return with_priors(entries, root, models, destination(out) / "priors")


def run(
    entries: Sequence[Entry], studies: Sequence[Study], out: Path, protocol: Protocol | None = None
) -> dict[str, pd.DataFrame]:
    """Measures what `out` does not hold yet, adds it to the tables there, and returns its rows.

    The processes of a cluster share the frames. Only process 0 writes the tables and gets rows.
    """
    protocol = protocol or Protocol()
    entries = [entry._replace(patterns=protocol.patterns or entry.patterns) for entry in entries]
    prints = [code_fingerprint(study.measure, Case, Entry) for study in studies]
    studies = [
        s._replace(settings=_BEFORE_RUNNING.get(p, p)) for s, p in zip(studies, prints, strict=True)
    ]
    claim(out, entries)
    out, mine = destination(out), cluster.share(entries)
    remove_leftovers(record_path(out, entry) for entry in mine)
    try:
        reused = sum(update(out, entry, studies, protocol.seed) for entry in track(mine, "Scoring"))
    finally:
        _BEFORE_RUNNING.update(
            {code_fingerprint(s.measure, Case, Entry): s.settings for s in studies}
        )
    reused = cluster.total(reused)
    if not cluster.is_first():
        return {}

    tables = {}
    for table in dict.fromkeys(study.table for study in studies):
        chosen = [study for study in studies if study.table == table]
        tables[table] = [row for entry in entries for row in saved_rows(out, entry, chosen)]
    add_run(out, tables, studies, entries, {"frames_reused": reused, "seed": protocol.seed})
    return {table: pd.DataFrame(rows) for table, rows in tables.items()}


def track[T](items: Sequence[T], description: str) -> Iterable[T]:
    """Shows progress: a bar on a terminal, and otherwise a line for every 5%."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        for done, item in enumerate(progress.track(items, description=description), 1):
            yield item
            if not console.is_terminal and done % -(-len(items) // 20) == 0:
                console.print(f"{description}: {done}/{len(items)} frames")


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return (
        (str(given),) if isinstance(given, str | Path) else (*dict.fromkeys(map(str, given or ())),)
    )
