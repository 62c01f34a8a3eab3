"""Tests the paper's claims on a run's rows, by the intervals of paired ratios."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from ardepth.evaluation.aggregates import ENTRY, MACRO
from ardepth.evaluation.intervals import LEVEL, ratios
from paper_repro.formats import Best, Table
from paper_repro.results import FIXED, METRIC_LABELS, SWEPT, Results, label, with_interval
from paper_repro.studies import WEIGHTS

TRAINED = ("PriorDA", "LDCM", "Any2Full")
NEGLIGIBLE = 0.01  # the largest relative change that "hardly matters"
COVERAGE = 0.9  # the share of the entries that a trained method must have predictions for
HOLDS, FAILS, INCONCLUSIVE, NOT_TESTED = "holds", "fails", "inconclusive", "not tested"
NOISY = "The true normals are too noisy to judge by"
# One part of a claim. Given a confidence level, it returns named ratios with their intervals.
Part = Callable[[float], pd.DataFrame]


class Claim(NamedTuple):
    """A statement, and what the rows say."""

    claim: str
    verdict: str
    evidence: str


def all_claims(results: Results) -> list[Claim]:
    every, main = results.all_scores, results.scores
    noisy = [subset for subset in results.subsets if subset not in results.clear_normals]
    return [
        _each(
            "The adaptive response beats each fixed coordinate with every prior on every subset",
            [_part(every, "absrel", "response", f, ["model"], f"{label(f)}, ") for f in FIXED],
        ),
        _each(
            "Completion lowers AbsRel on every subset", [_part(main, "absrel", "paper", "response")]
        ),
        _each(
            "It does so with every prior", [_part(every, "absrel", "paper", "response", ["model"])]
        ),
        _each(
            "Completion raises NMed on every subset",
            [_part(_judged(results, main, "nmed"), "nmed", "response", "paper")],
            f"{NOISY} on {', '.join(noisy)}." if noisy else "",
        ),
        _laplacian_weight(results),
        _data_weight(results),
        _beats_trained(results),
    ]


def claims_table(results: Results) -> Table:
    claims = all_claims(results)
    rows = [[claim, Best(verdict), evidence] for claim, verdict, evidence in claims]
    note = (
        "Each comparison is a paired ratio, with a 95% interval from resampling scenes. A claim "
        "holds if all its intervals support it, and fails if one contradicts it even when widened "
        "for their number."
    )
    header, title = ["Claim", "Verdict", "Evidence"], "The paper's claims on this data"
    return Table("table_claims", title, note, header, rows, pd.DataFrame(claims), 3)


def _judged(results: Results, rows: pd.DataFrame, metric: str) -> pd.DataFrame:
    return rows[rows["subset"].isin(results.clear_normals)] if metric == "nmed" else rows


def _part(
    rows: pd.DataFrame,
    metric: str,
    method: str,
    other: str,
    by: Sequence[str] = (),
    name: str = "",
    macro: bool = False,
) -> Part:
    """`method` over `other` on each subset, or with `macro` over all, where both have a value."""
    rows = rows[rows["method"].isin([method, other])]

    def part(level: float) -> pd.DataFrame:
        table = ratios(rows, metric, other, by, level).reset_index().dropna(subset="ratio")
        table = table[(table["method"] == method) & ((table["subset"] == MACRO) == macro)]
        places = (" on ".join(place) for place in table[[*by, "subset"]].to_numpy())
        return table.set_axis([name if macro else name + place for place in places])

    return part


def _decide(parts: Sequence[Part], least: float = 0, most: float = 1) -> tuple[str, pd.DataFrame]:
    """The verdict on whether every ratio lies between the bounds, and the table of the ratios.

    The table's columns `shown` and `refuted` say which ratios support and contradict that.
    """
    table = pd.concat([part(LEVEL) for part in parts])
    wide = pd.concat([part(1 - (1 - LEVEL) / max(len(table), 1)) for part in parts])
    table["shown"] = (table["low"] > least) & (table["high"] < most)
    table["refuted"] = ((wide["low"] > most) | (wide["high"] < least)).to_numpy()
    if table.empty or table["refuted"].any():
        return NOT_TESTED if table.empty else FAILS, table
    return HOLDS if table["shown"].all() else INCONCLUSIVE, table


def _each(claim: str, parts: Sequence[Part], remark: str = "") -> Claim:
    verdict, table = _decide(parts)
    against = list(table.index[table["refuted"]])
    counted = f"Of {len(table)} comparisons, {table['shown'].sum()} support it"
    counted += f" and {len(against)} contradict it"
    counted += (
        f": {'; '.join(against[:3])}{'; and others' if against[3:] else ''}." if against else "."
    )
    single = int((table["scenes"] < 2).sum())
    counted += f" One scene gives no interval, as in {single} of them." if single else ""
    return Claim(claim, verdict, f"{counted if len(table) else ''} {remark}".strip())


def _listed(table: pd.DataFrame) -> str:
    cells = (with_interval(row.ratio, row.low, row.high, 3) for row in table.itertuples())
    return "; ".join(f"{name} {cell}" for name, cell in zip(table.index, cells, strict=True))


def _swept(results: Results, metric: str, first: tuple, second: tuple, name: str) -> Part:
    """The macro ratio of one setting of (λ_data, λ_lap) over another."""
    rows = _judged(results, results.sweep, metric)
    rows = rows.assign(method=[str(tuple(map(float, pair))) for pair in rows[SWEPT].to_numpy()])
    return _part(rows, metric, str(first), str(second), name=name, macro=True)


def _laplacian_weight(results: Results) -> Claim:
    parts = [
        _swept(results, metric, (data, WEIGHTS[-1]), (data, WEIGHTS[0]), metric)
        for metric in ("absrel", "mae", "nmed")
        for data in WEIGHTS
    ]
    verdict, table = _decide(parts, 1 - NEGLIGIBLE, 1 + NEGLIGIBLE)
    moved = ", ".join(METRIC_LABELS[metric].split()[0] for metric in table.index.unique())
    change = (table["ratio"] - 1).abs().max()
    evidence = f"From 0.0001 to 0.01 it moves {moved} by at most {change:.2%}." if moved else ""
    return Claim(f"λ_lap hardly matters (under {NEGLIGIBLE:.0%})", verdict, evidence)


def _data_weight(results: Results) -> Claim:
    small, large = (WEIGHTS[0], WEIGHTS[1]), (WEIGHTS[-1], WEIGHTS[1])
    verdict, table = _decide(
        [
            _swept(results, "mae", small, large, "MAE at 0.0001 over 0.01:"),
            _swept(results, "nmed", large, small, "NMed at 0.01 over 0.0001:"),
        ]
    )
    evidence = [f"{_listed(table)}."] * bool(len(table)) + [f"{NOISY}."] * (
        not results.clear_normals
    )
    verdict = verdict if verdict == FAILS or len(table) == 2 else NOT_TESTED
    return Claim("A larger λ_data raises MAE and lowers NMed", verdict, " ".join(evidence))


def _beats_trained(results: Results) -> Claim:
    solved = results.scores[results.scores["error"] == ""]
    ours = solved.loc[solved["method"] == "paper", ENTRY]
    counts = solved.merge(ours, on=ENTRY)["method"].value_counts().reindex(TRAINED, fill_value=0)
    tested = counts >= COVERAGE * len(ours)
    parts = [
        _part(
            _judged(results, results.scores, metric),
            metric,
            "paper",
            rival,
            name=f"{METRIC_LABELS[metric].split()[0]} over {rival}'s:",
            macro=True,
        )
        for rival in counts.index[tested]
        for metric in ("absrel", "nmed")
    ]
    verdict, table = _decide(parts) if parts else (NOT_TESTED, pd.DataFrame())
    evidence = [f"{_listed(table)}."] * bool(len(table))
    if lacking := [f"{rival} for {n}" for rival, n in counts[~tested].items()]:
        evidence.append(f"Of {len(ours)} entries, predictions are there from {', '.join(lacking)}.")
    evidence += [f"{NOISY}."] * (not results.clear_normals)
    return Claim(
        "The method beats PriorDA, LDCM and Any2Full in AbsRel and NMed",
        verdict if verdict == FAILS or len(table) == 2 * len(TRAINED) else NOT_TESTED,
        " ".join(evidence),
    )
