"""`python -m paper_repro.refresh --data DIR`: renews docs/paper.md's tables and figures/."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from ardepth.cli import run
from ardepth.runtime.atomic import atomic_write
from paper_repro.command import reproduce
from paper_repro.figures import FIGURES
from paper_repro.formats import write_text

_BLOCK = re.compile(r"(<!-- (real|generated) (table_\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def refresh(
    data: Annotated[Path, typer.Option(help="The real frames.")],
    out: Annotated[Path, typer.Option(help="Folder for both runs.")] = Path("results"),
    page: Annotated[Path, typer.Option(help="The page with the tables.")] = Path("docs/paper.md"),
    figures: Annotated[Path, typer.Option(help="Folder for the figures.")] = Path("figures"),
) -> None:
    """Run the studies on real frames and on generated scenes, and update the documentation."""
    page.stat()  # fail now, not after the runs
    runs = {"real": out / "real", "generated": out / "generated"}
    reproduce(runs["real"], data)
    reproduce(runs["generated"])
    publish(runs, page, figures)


def publish(runs: Mapping[str, Path], page: Path, figures: Path) -> None:
    """Fills the page's marked blocks. Pictures of a scene never come from the real frames."""

    def fill(block: re.Match) -> str:
        table = runs[block[2]] / "tables" / f"{block[3]}.md"
        return f"{block[1]}{table.read_text(encoding='utf-8')}{block[4]}"

    write_text(page, _BLOCK.sub(fill, page.read_text(encoding="utf-8")))
    for name, item in FIGURES.items():
        source = runs["generated" if item.shows_scene else "real"] / "figures" / f"{name}.png"
        with atomic_write(figures / source.name) as temporary:
            shutil.copyfile(source, temporary)


if __name__ == "__main__":
    run(refresh)
