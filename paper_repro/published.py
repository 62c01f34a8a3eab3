"""The values that the summary of arXiv:2609.36168 quotes, each beside what this run measured."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ardepth.evaluation.aggregates import MACRO
from paper_repro.formats import Table
from paper_repro.results import METRIC_LABELS, Results, label

SUBSETS = (
    "DIODE-in",
    "ETH3D",
    "iBims",
    "ARKit",
    "Barn",
    "Caterpillar",
    "Ignatius",
    "Meetingroom",
    "Truck",
)
MAIN_PRIOR = "MoGe-3 (inferred)"


class Value(NamedTuple):
    """One published score."""

    source: str
    method: str
    metric: str
    subset: str
    value: float
    statistic: str = "p50"
    prior: str = MAIN_PRIOR


def _each(
    source: str, method: str, metric: str, values: dict[str, float], *more: str
) -> list[Value]:
    return [Value(source, method, metric, *item, *more) for item in values.items()]


SCORES = [
    Value("Table 1", "paper", "absrel", MACRO, 0.0301),
    Value("Table 1", "paper", "nmed", MACRO, 14.04),
    Value("§4.4", "response", "absrel", MACRO, 0.0382),
    Value("§4.4", "response", "nmed", MACRO, 11.46),
    Value("§4.4", "gdisp", "absrel", MACRO, 0.0524),
    Value("§4.4", "gdisp", "nmed", MACRO, 13.38),
    *_each("§A.5", "paper", "absrel", {"iBims": 0.0208, "ARKit": 0.0154, "Barn": 0.0251}),
    *_each("§A.5", "paper", "absrel", {"Meetingroom": 0.0569, "Caterpillar": 0.0469}),
    *_each("§A.5", "paper", "absrel", {"Caterpillar": 0.1174, "Ignatius": 0.0399}, "p93"),
    *_each("§A.5", "LDCM", "absrel", {"iBims": 0.0203, "ARKit": 0.0145, "Barn": 0.0207}),
    Value("§A.5", "LDCM", "absrel", "Meetingroom", 0.0507),
    Value("§A.5", "LDCM", "absrel", "Ignatius", 0.5687, "p93"),
    Value("§A.5", "Any2Full", "absrel", "Caterpillar", 0.0571),
    Value("§A.5", "Any2Full", "absrel", "Caterpillar", 0.1069, "p93"),
    *_each("Table B.1", "response", "absrel", {"Caterpillar": 0.0701, "ETH3D": 0.0269}),
    Value("Table B.1", "paper", "absrel", "ETH3D", 0.0180),
    Value("Table B.1", "response", "mae", "iBims", 0.0604),
    Value("Table B.1", "paper", "mae", "iBims", 0.0610),
    *_each("Table C.2", "paper", "nmed", {"Caterpillar": 22.6456, "Truck": 14.5495}),
    Value("Table C.2", "paper", "nmed", "Meetingroom", 19.3755),
    *_each("Table C.2", "response", "nmed", {"Meetingroom": 13.1470, "Truck": 9.9316}),
    *_each("Table C.2", "Any2Full", "nmed", {"Caterpillar": 21.1007, "Truck": 14.0926}),
    Value("§F.1", "response", "absrel", "DIODE-in", 0.0356, prior="MoGe-3"),
    Value("§F.1", "glog", "absrel", "DIODE-in", 0.0416, prior="MoGe-3"),
    Value("§F.2", "response", "nmed", "ETH3D", 10.6771, prior="MoGe-3"),
    *_each("§F.2", "glog", "nmed", {"ETH3D": 10.6612, "Meetingroom": 13.0269}, "p50", "MoGe-3"),
    *_each("§F.3", "gmetric", "absrel", {"DIODE-in": 25, "ETH3D": 23}, "failures", "DAV2-B"),
    *_each("§F.3", "glog", "absrel", {"DIODE-in": 21, "ETH3D": 19}, "failures", "DAV2-B"),
]
# Table D.1, by metric and λ_data. At 0.01 it gives 0.1353–0.1354 and 13.86–13.87.
SWEEP = {("mae", 1e-4): 0.1326, ("mae", 1e-2): 0.1353, ("nmed", 1e-4): 14.31, ("nmed", 1e-2): 13.86}
SUPPORT = {
    ("Ignatius", "coverage"): 15.54,
    ("Ignatius", "largest_component"): 99.99,
    ("Ignatius", "interior_holes"): 0.0,
    ("Ignatius", "depth_p93"): 3.822,
    ("ETH3D", "coverage"): 68.01,
    ("ETH3D", "largest_component"): 58.16,
    ("ETH3D", "interior_holes"): 9.00,
    ("ETH3D", "depth_p93"): 15.967,
    ("ARKit", "depth_p50"): 1.198,
    ("Barn", "depth_p50"): 5.964,
}
# Single images, which the summary does not identify.
IMAGES = {
    ("Figure 2", "λ, one iBims image"): 2.00,
    ("Figure 3", "λ, one image"): 7.66,
    ("Figure 3", "Response only, MAE (m), one image"): 0.028,
    ("Figure 3", "Best fixed coordinate, MAE (m), one image"): 0.044,
    ("Figure 3", "Response only, Pearson, one image"): 0.9984,
    ("Figure 5", "Paper's method, MAE (m), one ARKit image"): 0.029,
    ("Figure 5", "PriorDA, MAE (m), one ARKit image"): 0.131,
    ("Figure 5", "LDCM, MAE (m), one ARKit image"): 0.055,
    ("Figure 5", "Any2Full, MAE (m), one ARKit image"): 0.112,
}


def comparison(results: Results) -> Table:
    """Every published value, ours where it was measured, and how the two settings differ."""
    count = len(results.priors)
    priors = results.priors[0] if count == 1 else f"{count} priors pooled"
    same = set(results.subsets) == set(SUBSETS)
    data = "" if same else f"; other data: {', '.join(results.subsets)}"
    records = []
    for v in SCORES:
        ours = results.by_subset[v.metric][v.statistic].get((v.method, v.subset), np.nan)
        what = (
            "failures" if v.statistic == "failures" else f"{v.statistic} {METRIC_LABELS[v.metric]}"
        )
        differs = f"{priors} for {v.prior}{data if v.subset == MACRO else ''}"
        records.append(
            (v.source, f"{label(v.method)}, {what}, {v.subset.strip('()')}", differs, v.value, ours)
        )
    for (metric, weight), value in SWEEP.items():
        ours = results.by_weights[metric].loc[(weight, 1e-3), "p50"]
        what = f"λ_data = {weight:g}, {METRIC_LABELS[metric]}, macro"
        records.append(("Table D.1", what, f"{priors} for {MAIN_PRIOR}{data}", value, ours))
    for (subset, column), value in SUPPORT.items():
        what = f"{column.replace('_', ' ')} ({'m' if 'depth' in column else '%'}), {subset}"
        ours = results.support[column].get(subset, np.nan)
        records.append(("§G.1", what, "our preparation of the truth", value, ours))
    records += [(source, what, "", value, np.nan) for (source, what), value in IMAGES.items()]
    numbers = pd.DataFrame(records, columns=["source", "quantity", "differs", "published", "ours"])
    numbers.loc[numbers["ours"].isna(), "differs"] = ""
    rows = [
        [*words, f"{published:g}", "not run" if np.isnan(ours) else f"{ours:.4g}"]
        for *words, published, ours in numbers.itertuples(index=False)
    ]
    note = (
        "Published values are the authors', as a summary of the paper quotes them. Ours come from "
        "a reconstruction of the method, and are comparable only where prior and data are the same."
    )
    header = ["Source", "Quantity", "This run differs by", "Published", "This run"]
    return Table("table_published", "Published values beside ours", note, header, rows, numbers, 3)
