"""`ardepth complete`."""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import ardepth
from ardepth.inputs import PriorKind
from ardepth.pipeline import Method


def complete(
    prior: Annotated[Path, typer.Option(help="Relative depth or disparity (.npy).")],
    depth: Annotated[Path, typer.Option(help="Measurements (.npy); 0 means none.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Dense depth (.npy).")],
    method: Annotated[Method, typer.Option(help="The method to run.")] = "paper",
    prior_kind: Annotated[PriorKind, typer.Option(help="What the prior holds.")] = "auto",
) -> None:
    """Complete sparse measurements with a monocular prior."""
    if output.exists() and any(output.samefile(path) for path in (prior, depth)):
        raise ValueError(f"{output}: the output would overwrite an input")
    out = ardepth.complete(np.load(prior), np.load(depth), method=method, prior_kind=prior_kind)
    if out.status:
        print(f"warning: {out.message}", file=sys.stderr)
    np.save(output, out.depth)
    print(f"{output}: λ = {float(out.response.lam):.2f}")
