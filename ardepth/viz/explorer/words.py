"""What the explorer says: the caption, the scores, the notes and the help."""

import math
from typing import Any

from ardepth.paper.response import LAM_LIMIT
from ardepth.viz.explorer.study import Outcome, Result
from ardepth.viz.explorer.subject import MEASURED, UNNAMED

STAGES = {
    "response": "the response alone",
    "paper": "the paper's method",
    "default": "the default method",
}
PATTERNS = {
    MEASURED: "the input's own measurements",
    "grid": "a grid of measurements",
    "central": "a grid with none in the centre",
    "outer": "a grid in the centre only",
    "random500": "500 random points",
    "noisy500": "500 random points with 1% noise and 5% outliers",
    "random20": "20 random points",
    "random100": "100 random points",
    "random20000": "20,000 random points",
    "lidar": "16 LiDAR rings",
    "cutoff": "a grid on the nearest 70% of the pixels",
    "holes": "every pixel but for eight holes",
}
HINT = "Drag λ until the measurements fall on the line, or press Fit λ. Point at anything for help."
ON_MAPS = "Scroll to zoom, Shift-drag to pan, double-click to enlarge, drag to remove measurements."
HELP = {
    # Panels.
    "coordinate": "The measurements against the prior, spaced so that the response is a straight "
    "line. Drag a box to find its pixels.",
    "agreement": "Pixels that the fit never saw; a perfect result lies on the identity. Drag a box "
    "to find its pixels.",
    "gain": "How many metres a step of the prior is worth at each depth. It is flat at λ = 1.",
    "sweep": "AbsRel of the paper's response alone at each λ. In the shaded range the best line "
    "would leave a pixel without depth.",
    "measurements": "The measurements that the fit is given.",
    "prior": "The network's prediction, in its own units.",
    "truth": "The depth that the result is scored against.",
    "depth": "The result.",
    "error": "The relative error: (result − truth) / truth.",
    "normals": "The result's surface under one light, which shows bumps.",
    "uncertainty": "The default method's estimate of its error.",
    # Scores.
    "α": "The response's slope in its coordinate.",
    "β": "The response's offset in its coordinate.",
    "Pearson": "The correlation of the prior and true depth in this coordinate; 1 is straight.",
    "Trend error": "The medians' mean distance from the identity. It needs three bins of 30 dots.",
    "AbsRel": "The mean of |result − truth| / truth over the scored pixels.",
    "NMed": "The median angle between the result's normals and the true ones.",
    "AbsRel in boxes": "AbsRel inside the boxes whose measurements were removed.",
}


def number(value: Any, form: str, unit: str = "") -> str:
    return f"{float(value):{form}}{unit}".replace("-", "−") if math.isfinite(value) else "n/a"


def scores(outcome: Outcome) -> dict[str, str]:
    """The response's parameters and the scores, by name."""
    found, response = outcome.scores, outcome.response
    return {
        "α": number(response.alpha, ".3g"),
        "β": number(response.beta, ".2g"),
        "Pearson": number(found.pearson, ".4f"),
        "Trend error": number(found.trend_error, ".1f", " cm"),
        "AbsRel": number(found.absrel, ".4f"),
        "NMed": number(found.nmed, ".1f", "°"),
        "AbsRel in boxes": number(found.absrel_in_boxes, ".4f"),
    }


def caption(outcome: Outcome) -> str:
    """What is shown, all that was done to its input, and what it is scored against."""
    sampling, settings, count = outcome.sampling, outcome.settings, outcome.trial.pixels.size
    how = "fitted" if outcome.result.held_lam is None else "held"
    where = " on the empty side of the green line" * (sampling.region.ndim > 0)
    parts = [
        sampling.subject.name,
        sampling.prior_name * (sampling.prior_name != UNNAMED),
        f"{STAGES[settings.stage]}, λ {how} at {number(outcome.lam, '.2f')}",
        *(f"{name.replace('_', ' ')} {value:g}" for name, value in settings.weights.items()),
        PATTERNS.get(sampling.pattern, sampling.pattern),
        f"{count:,} of {sampling.order.size:,} kept" * (count < sampling.order.size),
        f"{100 * settings.noise:g}% noise added" * (settings.noise > 0),
        f"no ground truth: scored on {sampling.scored.sum():,} held-out measurements"
        if sampling.holds_out
        else f"scored against true depth{where}",
        f"{outcome.selected.size:,} pixels selected" * (settings.select is not None),
        f"zoom {settings.zoom[2]:g}×" if settings.zoom else "",
    ]
    return " · ".join(filter(None, parts))


def summary(outcome: Outcome) -> str:
    """The view in one line, for a terminal."""
    return "; ".join([caption(outcome), *map(" ".join, scores(outcome).items())])


def warning(outcome: Outcome) -> str:
    """What a reader of these numbers should know, if anything."""
    result, left_out = outcome.result, outcome.sampling.left_out
    notes = [result.warning]
    if result.held_lam is None and abs(result.lam) > 0.999 * LAM_LIMIT:
        notes.append(
            "the fit ended at the limit of λ: no coordinate makes these measurements straight, "
            "and this one squeezes the first plot"
        )
    elif result.bent:
        notes.append("infeasible λ: the best line would leave a pixel without depth")
    if left_out:
        notes.append(
            f"{100 * left_out:.2g}% of the prior is not positive, and is neither used nor scored "
            "except in the default stage"
        )
    return "; ".join(filter(None, notes))


def readout(outcome: Outcome, pixel: int) -> str:
    """Every map's value at one flat index."""

    def metres(depth: float) -> str:
        return number(depth or math.nan, ".3f", " m")

    sampling = outcome.sampling
    results: dict[Any, Result] = outcome.compared or {"result": outcome.result}
    row, column = divmod(pixel, sampling.truth.shape[1])
    truth, prior = sampling.truth.flat[pixel], sampling.prior.values.flat[pixel]
    parts = [f"column {column}, row {row}", f"prior {number(prior, '.4g')}"]
    parts += [f"measurement {metres(outcome.trial.sparse.flat[pixel])}", f"truth {metres(truth)}"]
    for name, result in results.items():
        depth = result.depth.flat[pixel]
        error = 100 * (depth / truth - 1) if depth and truth else math.nan
        parts.append(f"{name} {metres(depth)}, error {number(error, '+.1f', '%')}")
    sigma = 100 * result.sigma.flat[pixel] if result.stage == "default" else math.nan
    return " · ".join([*parts, f"σ {number(sigma, '.1f', '%')}"])
