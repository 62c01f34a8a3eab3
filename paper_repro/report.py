"""Writes every table and figure, and the page that shows them."""

import jinja2
import pandas as pd

from ardepth.evaluation.datasets import DATASETS, describe
from paper_repro.claims import claims_table
from paper_repro.figures import write_figures
from paper_repro.formats import Best, Table, write_table, write_text
from paper_repro.published import SUBSETS, comparison
from paper_repro.results import Results, label
from paper_repro.tables import all_tables

# Each section shows the tables and figures whose names start like these, in this order.
SECTIONS = {
    "Claims": ["table_claims"],
    "Linearity": ["figure_2", "figure_3", "table_linearity"],
    "Main comparison": [
        "table_1",
        "figure_4",
        "table_cases",
        "table_metrics",
        "table_ratios",
        "figure_5",
        "figure_6",
    ],
    "Ablation": ["table_b1", "figure_7", "table_c2", "figure_8"],
    "Weights": ["table_d1"],
    "Priors": ["figure_e", "table_f"],
    "Support": ["table_g1"],
    "Failures": ["table_failures"],
    "Published values": ["table_published"],
}


def write_report(results: Results) -> None:
    """Fills `tables/` and `figures/`, writes `report.html`, and prints the claims' verdicts."""
    claims, out = claims_table(results), results.folder
    tables = {
        t.name: t for t in [claims, *all_tables(results), _failures(results), comparison(results)]
    }
    for table in tables.values():
        write_table(table, out / "tables")
    figures = write_figures(results, out / "figures")
    for old in [*out.glob("tables/table_f[12]_*"), *out.glob("figures/figure_[235].*")]:
        if old.stem not in {*tables, *figures}:  # only some runs have these
            old.unlink()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("paper_repro", "."), autoescape=True
    )
    environment.tests["best"] = lambda cell: isinstance(cell, Best)
    page = environment.get_template("report.html").render(
        results=results,
        tables=tables,
        figures=figures,
        sections={
            title: [
                name for start in starts for name in (*tables, *figures) if name.startswith(start)
            ]
            for title, starts in SECTIONS.items()
        },
        simulated=any(prior.startswith("simulated") for prior in results.priors),
        absent=[subset for subset in SUBSETS if subset not in results.subsets],
        layouts=[describe(name) for name in DATASETS],
    )
    write_text(out / "report.html", page)
    for claim, verdict, _ in claims.rows:
        print(f"{verdict:>12}  {claim}")
    failed = results.all_scores["error"] != ""
    print(f"{failed.sum()} of {failed.size} scores failed. The report is {out / 'report.html'}")


def _failures(results: Results) -> Table:
    failed = results.all_scores[results.all_scores["error"] != ""]
    causes = failed.groupby(["method", "error"], observed=True).size().rename("entries")
    numbers: pd.DataFrame = causes.sort_values(ascending=False, kind="stable").reset_index()
    rows = [[label(m), error, str(n)] for m, error, n in numbers.head(20).itertuples(index=False)]
    note = f"{len(failed)} of {len(results.all_scores)} scores, over all priors; up to 20 causes."
    header = ["Method", "Cause", "Entries"]
    return Table(
        "table_failures",
        "Why entries failed",
        note,
        header,
        rows or [["none", "", "0"]],
        numbers,
        2,
    )
