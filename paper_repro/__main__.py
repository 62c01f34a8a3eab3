"""`python -m paper_repro`."""

from ardepth.cli import run
from paper_repro.command import reproduce

run(reproduce)
