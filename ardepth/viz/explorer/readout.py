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
_COLUMNS = (0.0, 0.16, 0.3, 0.45, 0.585, 0.7)


def describe(outcome: Outcome) -> list[str]:
    """The response's parameters and the scores, as short phrases."""

    def number(value: float, form: str, unit: str = "") -> str:
        return "n/a" if math.isnan(value) else f"{value:{form}}{unit}".replace("-", "−")

    scores, response = outcome.scores, outcome.response
    phrases = [
        f"α {number(float(response.alpha), '.3g')}  β {number(float(response.beta), '.2g')}",
        f"Pearson {number(scores.pearson, '.4f')}",
        f"Trend error {number(scores.trend_error, '.1f', ' cm')}",
        f"AbsRel {number(scores.absrel, '.4f')}",
        f"NMed {number(scores.nmed, '.1f', '°')}",
    ]
    if outcome.settings.remove:
        phrases.append(f"AbsRel in boxes {number(scores.absrel_in_boxes, '.4f')}")
    return phrases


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


class Readout:
    """The caption above the slider, the scores below it, and a note at the foot."""

    def __init__(self, figure: Figure) -> None:
        style: dict[str, Any] = {"va": "center", "parse_math": False}
        self.caption = figure.text(layout.MAIN, layout.TITLE_Y, "", size=9.5, **style)
        self.hint = figure.text(layout.MAIN, layout.NOTE_Y, HINT, size=8.5, color="0.3", **style)
        self.note = figure.text(layout.MAIN, layout.NOTE_Y, "", size=8.5, color="#A03A00", **style)
        self._cover = figure.add_artist(
            Rectangle((layout.MAIN - 0.005, 0), 1, 2 * layout.NOTE_Y, color="white", zorder=2)
        )
        self._cover.set_in_layout(False)
        self._scores = [
            figure.text(layout.MAIN + x, layout.SCORES_Y, "", size=10.5, **style) for x in _COLUMNS
        ]

    @property
    def live(self) -> list[Artist]:
        return [*self._scores, self._cover, self.note]

    def show(self, outcome: Outcome) -> None:
        self.caption.set_text(caption(outcome))
        for text, phrase in zip(self._scores, [*describe(outcome), ""], strict=False):
            text.set_text(phrase)

    def tell(self, note: str) -> None:
        """Covers the hint with `note`, or uncovers it if that is empty."""
        self.note.set_text(note[:1].upper() + note[1:])
        self._cover.set_visible(bool(note))
