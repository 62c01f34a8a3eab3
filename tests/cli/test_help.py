"""Help and mistakes in the options are answered without the libraries that are slow to load."""

import os
import re
import subprocess
import sys

import pytest

import ardepth

SLOW = {"jax", "jaxlib", "pandas", "matplotlib", "scipy"}
INPUTS = "complete --depth d.png --prior p.npy -o out"


@pytest.mark.parametrize(
    ("arguments", "status", "answer"),
    [
        ("--help", 0, "Score methods"),
        ("compleet", 2, "No such command"),
        ("demo --help", 0, "Folder for the results"),
        ("complete --help", 0, "RealSense"),
        ("complete", 2, "Missing option"),
        (f"{INPUTS} --clowd c.ply", 2, "No such option"),
        (f"{INPUTS} --method best", 2, "is not one of"),
        (f"{INPUTS} --anchor-noise much", 1, "takes a number or auto"),
        (f"{INPUTS} --model m.onnx", 1, "either --prior or --model"),
        (f"{INPUTS} --output-scale -1", 1, "must be a positive number"),
    ],
)
def test_the_answer_needs_no_slow_import(arguments, status, answer):
    command = [sys.executable, "-X", "importtime", "-m", "ardepth", *arguments.split()]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"COLUMNS": "200"}
    )
    imported = set(re.findall(r"(?m)^import time:.*\| +(\w+)", done.stderr))
    assert done.returncode == status and answer in done.stdout + done.stderr
    assert "typer" in imported and not imported & SLOW


def test_every_public_name_loads():
    assert all(getattr(ardepth, name).__name__ == name for name in ardepth.__all__)
    assert set(ardepth.__all__) <= set(dir(ardepth))
