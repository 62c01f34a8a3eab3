"""Lists the paper's figures, and saves them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ardepth.runtime.atomic import atomic_write
from paper_repro import pictures, plots
from paper_repro.results import Results

_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,  # a $ in a name is text
}


class Item(NamedTuple):
    """One figure."""

    caption: str
    draw: Callable[[Any], Figure]  # from the results, or from the example of its name
    shows_scene: bool = False


_GAIN = "gain in held-out MAE of the adaptive response over the best fixed coordinate"
FIGURES = {
    "figure_2": Item(
        f"Figure 2. Linearity, on the entry with the median {_GAIN}.",
        pictures.linearity_panels,
        True,
    ),
    "figure_3": Item(
        f"Figure 3. Linearity, on the entry with the largest {_GAIN}.",
        pictures.linearity_panels,
        True,
    ),
    "figure_4": Item(
        "Figure 4. The main comparison: macro values, and each subset's.", plots.main_comparison
    ),
    "figure_5": Item(
        "Figure 5. The central case on which the paper's method has its median AbsRel, with each "
        "method's MAE and NMed in the hole.",
        pictures.paired_maps,
        True,
    ),
    "figure_6": Item("Figure 6. Percentiles over each subset's entries.", plots.percentiles),
    "figure_7": Item("Figure 7. AbsRel by stage.", partial(plots.stages, metric="absrel")),
    "figure_8": Item("Figure 8. NMed by stage.", partial(plots.stages, metric="nmed")),
    "figure_e": Item("Section E. Transfer across priors.", plots.across_priors),
}


def write_figures(results: Results, folder: Path) -> dict[str, Item]:
    """Saves each figure as PNG and PDF. A scene's figure is skipped if it has no example."""
    written = {}
    for name, item in FIGURES.items():
        source: Any = results
        if item.shows_scene:
            if not (path := results.folder / "examples" / f"{name}.npz").exists():
                continue
            with np.load(path) as arrays:
                source = dict(arrays)
            if source.get("chosen"):
                item = item._replace(
                    caption=f"{name.replace('figure_', 'Figure ')}. {source['title']}."
                )
        with matplotlib.rc_context(_STYLE):
            figure = item.draw(source)
            for suffix, metadata in [("png", {}), ("pdf", {"CreationDate": None})]:
                with atomic_write(folder / f"{name}.{suffix}") as temporary:
                    figure.savefig(temporary, dpi=200, metadata=metadata)
                figure.set_layout_engine("none")  # the first save has laid it out
        written[name] = item
    return written
