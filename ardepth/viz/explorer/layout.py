"""Where things go, as (left, bottom, width, height) in fractions of the figure."""

Rectangle = tuple[float, float, float, float]

SIZE = (13.4, 6.7)  # inches, at 100 dots each: a browser on a 1366×768 screen
NOTEBOOK_SIZE = (12.4, 6.6)  # at 80 dots an inch, a cell's width on a laptop
STYLE = {"font.size": 8, "axes.titlesize": 8.5, "axes.titleweight": "bold", "legend.fontsize": 7.5}

SIDE, SIDE_WIDTH = 0.012, 0.108  # the column of controls
MAIN = 0.142
TITLE_Y, SCORES_Y, NOTE_Y = 0.975, 0.858, 0.018
LAM_SLIDER: Rectangle = (MAIN + 0.09, 0.915, 0.6, 0.04)
FIT_BUTTON: Rectangle = (0.9, 0.912, 0.085, 0.045)
_COLUMN = (1 - MAIN) / 4


def plot(column: int) -> Rectangle:
    return MAIN + column * _COLUMN + 0.042, 0.535, _COLUMN - 0.054, 0.262


def picture(column: int) -> Rectangle:
    return MAIN + column * _COLUMN + 0.002, 0.128, _COLUMN - 0.012, 0.298


def colour_bar(column: int, span: int = 1) -> Rectangle:
    return MAIN + column * _COLUMN + 0.02, 0.102, span * _COLUMN - 0.048, 0.015
