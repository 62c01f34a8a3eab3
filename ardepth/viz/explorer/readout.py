"""The explorer's lines of text: what is shown, its scores, and what to try."""

import math
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ardepth.viz.explorer import layout
from ardepth.viz.explorer.study import Outcome
from ardepth.viz.explorer.subject import UNNAMED

STAGES = {
    "response": "response only",
    "paper": "the paper's method",
    "default": "the default method",
}
HINT = (
    "Drag λ until the anchors fall on the line, or press Fit λ.   Drag a box on a map to remove "
    "anchors, or on a scatter plot to find its pixels."
)
OWN_RESPONSE = (
    "The default method fits a response of its own. The slider, α, β, Pearson, the fitted line, "
    "the gain and the error curve still show the paper's."
)
IN_BOXES = "AbsRel in boxes"
# Where each score's name ends and its value begins, from the left of the main area.
_COLUMNS = {
    "α": 0.01,
    "β": 0.085,
    "Pearson": 0.215,
    "Trend error": 0.365,
    "AbsRel": 0.495,
    "NMed": 0.61,
    IN_BOXES: 0.785,
}


def scores(outcome: Outcome) -> dict[str, str]:
    """The response's parameters and the scores, by name."""

    def number(value: Any, form: str, unit: str = "") -> str:
        return "n/a" if math.isnan(value) else f"{float(value):{form}}{unit}".replace("-", "−")

    found, response = outcome.scores, outcome.response
    values = {
        "α": number(response.alpha, ".3g"),
        "β": number(response.beta, ".2g"),
        "Pearson": number(found.pearson, ".4f"),
        "Trend error": number(found.trend_error, ".1f", " cm"),
        "AbsRel": number(found.absrel, ".4f"),
        "NMed": number(found.nmed, ".1f", "°"),
    }
    if outcome.settings.remove:
        values[IN_BOXES] = number(found.absrel_in_boxes, ".4f")
    return values


def caption(outcome: Outcome) -> str:
    """What is shown, and what it is scored against."""
    case, settings = outcome.trial.case, outcome.settings
    subject = case.subject
    prior = case.choose("use_prior", settings)
    parts = [subject.frame.name, prior * (prior != UNNAMED), STAGES[settings.stage]]
    if subject.has_truth:
        parts.append(f"{case.choose('pattern', settings)} anchors, scored against true depth")
    else:
        parts.append(f"no ground truth: scored on {case.scored.sum():,} held-out anchors")
    return "  ·  ".join(filter(None, parts))


def summary(outcome: Outcome) -> str:
    """The view in one line, for a terminal or a screen reader."""
    values = (f"{name} {value}" for name, value in scores(outcome).items())
    return "; ".join([caption(outcome), f"λ {outcome.lam:.2f}", *values])


class Readout:
    """The caption above the slider, the scores below it, and a note at the foot.

    Text is slow to draw, so only the scores' values and the note are live.
    """

    def __init__(self, figure: Figure) -> None:
        def text(x: float, y: float, content: str = "", **style: Any) -> Any:
            style |= {"va": "center_baseline", "parse_math": False}
            return figure.text(layout.MAIN + x, y, content, **style)

        self.caption = text(0, layout.TITLE_Y, size=9.5)
        self.hint = text(0, layout.NOTE_Y, size=8.5, color="0.3")
        self.note = text(0, layout.NOTE_Y, size=8.5, color="#A03A00")
        self._cover = figure.add_artist(
            Rectangle((layout.MAIN - 0.005, 0), 1, 2 * layout.NOTE_Y, color="white", zorder=2)
        )
        self._cover.set_in_layout(False)
        self._names, self._values = {}, {}
        for name, x in _COLUMNS.items():
            self._names[name] = text(x, layout.SCORES_Y, name, size=10, color="0.3", ha="right")
            self._values[name] = text(x + 0.005, layout.SCORES_Y, size=10, weight="bold")

    @property
    def live(self) -> list[Artist]:
        return [*self._values.values(), self._cover, self.note]

    def show(self, outcome: Outcome) -> None:
        self.caption.set_text(caption(outcome))
        self.hint.set_text(OWN_RESPONSE if outcome.settings.stage == "default" else HINT)
        values = scores(outcome)
        for name in _COLUMNS:
            self._names[name].set_visible(name in values)
            self._values[name].set_text(values.get(name, ""))

    def tell(self, note: str) -> None:
        """Covers the hint with `note`, or uncovers it if that is empty."""
        self.note.set_text(note[:1].upper() + note[1:])
        self._cover.set_visible(bool(note))
