"""The paper's claims, each tested on the rows that were run."""

from typing import NamedTuple

import pandas as pd

from ardepth.evaluation.aggregates import MACRO
from paper_repro.formats import Best, Table
from paper_repro.results import ENTRY, FIXED, Results

TRAINED = ("PriorDA", "LDCM", "Any2Full")
NEGLIGIBLE = 0.01  # the largest relative change that "hardly matters"


class Claim(NamedTuple):
    """A statement, and what the rows say."""

    claim: str
    verdict: str  # "holds", "fails" or "not tested"
    evidence: str


def all_claims(results: Results) -> list[Claim]:
    absrel, nmed = (results.p50(metric).drop(MACRO) for metric in ("absrel", "nmed"))
    by_prior = results.p50_by_prior("absrel")
    return [
        _response_beats_fixed(results),
        _lower("Completion lowers AbsRel on every subset", absrel["paper"], absrel["response"]),
        _lower("It does so with every prior", by_prior["paper"], by_prior["response"]),
        _lower("Completion raises NMed on every subset", nmed["response"], nmed["paper"]),
        _laplacian_weight(results),
        _data_weight(results),
        _beats_trained(results),
    ]


def claims_table(results: Results) -> Table:
    claims = all_claims(results)
    rows = [[claim, Best(verdict), evidence] for claim, verdict, evidence in claims]
    note = 'A claim about "every" subset or prior fails on one exception.'
    header = ["Claim", "Verdict", "Evidence"]
    return Table(
        "table_claims",
        "The paper's claims on this data",
        note,
        header,
        rows,
        pd.DataFrame(claims),
        3,
    )


def _verdict(holds: bool, measured: bool = True) -> str:
    return ("holds" if holds else "fails") if measured else "not tested"


def _lower(claim: str, low: pd.Series, high: pd.Series) -> Claim:
    """Whether `low` < `high` wherever `high` has a value."""
    low, high = low[high.notna()], high.dropna()
    against = [
        key if isinstance(key, str) else " on ".join(key) for key in low.index[~(low < high)]
    ]
    unit = "subsets" if low.index.nlevels == 1 else "prior–subset pairs"
    evidence = f"True of {len(low) - len(against)} of {len(low)} {unit}."
    if against:
        evidence += f" Not of {', '.join(against[:4])}{' and others' if against[4:] else ''}."
    return Claim(claim, _verdict(not against, len(low) > 0), evidence)


def _response_beats_fixed(results: Results) -> Claim:
    """A fixed fit's median omits its failures, so it is also compared on the same entries."""
    table = results.p50_by_prior("absrel")
    text = "The adaptive response beats the best fixed coordinate with every prior on every subset"
    claim = _lower(text, table["response"], table[FIXED].min(axis=1))
    entries = results.all_scores.set_index([*ENTRY, "method"])["absrel"].unstack()
    behind = set()
    for fixed in FIXED:
        medians = (
            entries[["response", fixed]]
            .dropna()
            .groupby(["model", "subset"], observed=True)
            .median()
        )
        behind |= set(medians.index[medians["response"] >= medians[fixed]])
    ahead = len(table) - len(behind)
    paired = f"Comparing only entries that both fits solved, true of {ahead} of {len(table)}."
    return claim._replace(evidence=f"{claim.evidence} {paired}")


def _laplacian_weight(results: Results) -> Claim:
    tables = [results.by_weights[m]["p50"].unstack() for m in ("absrel", "mae", "nmed")]
    change = pd.concat([t.max(axis=1) / t.min(axis=1) - 1 for t in tables]).max(skipna=False)
    return Claim(
        f"λ_lap hardly matters (under {NEGLIGIBLE:.0%})",
        _verdict(change < NEGLIGIBLE, pd.notna(change)),
        f"From 0.0001 to 0.01 it moves macro AbsRel, MAE and NMed by at most {change:.2%}.",
    )


def _data_weight(results: Results) -> Claim:
    mae, nmed = (
        results.by_weights[m]["p50"].loc[[(1e-4, 1e-3), (1e-2, 1e-3)]].tolist()
        for m in ("mae", "nmed")
    )
    return Claim(
        "A larger λ_data raises MAE and lowers NMed",
        _verdict(mae[0] < mae[1] and nmed[0] > nmed[1], pd.notna(sum(mae + nmed))),
        "From 0.0001 to 0.01, macro MAE goes from {:.4f} to {:.4f} m, and NMed from {:.2f}° to "
        "{:.2f}°.".format(*mae, *nmed),
    )


def _beats_trained(results: Results) -> Claim:
    macro = pd.DataFrame({metric: results.p50(metric).loc[MACRO] for metric in ("absrel", "nmed")})
    rivals = macro.reindex(TRAINED).dropna()
    ahead = list(rivals.index[~(rivals > macro.loc["paper"]).all(axis=1)])
    absent = [name for name in TRAINED if name not in rivals.index]
    evidence = [
        f"{words} {', '.join(names)}."
        for words, names in [
            ("Lower in both than", rivals.index.difference(ahead)),
            ("Not lower in both than", ahead),
            ("Predictions are missing from", absent),
        ]
        if len(names)
    ]
    return Claim(
        "The method beats PriorDA, LDCM and Any2Full in macro AbsRel and NMed",
        _verdict(not ahead, bool(ahead) or not absent),
        " ".join(evidence),
    )
