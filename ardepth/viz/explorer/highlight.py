"""The marks on selected pixels, alike in every panel."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D


class Highlight(Line2D):
    """A few marks are large and outlined; many are small, so that the map shows between them."""

    def __init__(self, ax: Axes) -> None:
        super().__init__([], [], linestyle="", marker="o", color="#FF2BD6", mec="black", zorder=4)
        ax.add_line(self)

    def mark(self, x: np.ndarray, y: np.ndarray) -> None:
        self.set_data(x, y)
        self.set_markersize(np.clip(50 / np.sqrt(x.size + 1), 1.6, 4.5))
        self.set_markeredgewidth(0.5 if x.size < 300 else 0)
