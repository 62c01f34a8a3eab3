"""Seconds from a new process to a result at 480×640, with an empty and a filled cache."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import typer

from ardepth.api import Method
from experiments import harness


def main(out: harness.OutOption = harness.RESULTS) -> None:
    commands = {
        "import jax": ["-c", "import jax"],
        "import ardepth": ["-c", "import ardepth"],
        "demo": ["-m", "ardepth", "demo", "-o", "demo"],
    }
    commands |= {
        f"complete, {name}": [*harness.COMPLETE_FILES, "--method", name]
        for name in get_args(Method)
    }
    case = next(harness.vga_cases(None, 1))
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/prior.npy", case.prior.values)
        np.save(f"{folder}/depth.npy", case.sparse)
        for name, arguments in commands.items():
            cache = {"JAX_COMPILATION_CACHE_DIR": f"{folder}/cache{len(rows)}"}
            run = partial(harness.run_python, Path(folder), *arguments, **cache)
            empty, *filled = (run().seconds for _ in range(4))
            rows.append({"command": name, "empty": empty, "filled": np.median(filled)})
    print(harness.save_rows(rows, out, "startup").to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    typer.run(main)
