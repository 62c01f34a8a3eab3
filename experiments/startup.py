"""Seconds from a new process to a result at 480×640, with an empty and a filled cache."""

import os
import subprocess
import sys
import tempfile
import time
from typing import Any, get_args

import numpy as np
import typer

from ardepth.pipeline import Method
from experiments import harness


def main(out: harness.OutOption = harness.RESULTS) -> None:
    complete = "-m ardepth complete --prior prior.npy --depth depth.npy -o out.npy --method"
    commands = {
        "import ardepth": ["-c", "import ardepth"],
        "demo": ["-m", "ardepth", "demo", "-o", "demo"],
    }
    commands |= {f"complete, {name}": [*complete.split(), name] for name in get_args(Method)}
    case = next(harness.vga_cases(None, 1))
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/prior.npy", case.prior.values)
        np.save(f"{folder}/depth.npy", case.sparse)
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache"}
        for name, arguments in commands.items():
            rows.append({"command": name})
            for cache in ("empty", "filled"):
                start = time.perf_counter()
                subprocess.run(
                    [sys.executable, *arguments], cwd=folder, env=environment, check=True
                )
                rows[-1][cache] = time.perf_counter() - start
    print(harness.save_rows(rows, out, "startup").to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    typer.run(main)
