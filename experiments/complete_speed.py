"""`complete`, NumPy in and out, beside LDCM's Poisson stage at 480×640."""

from functools import partial
from typing import Any, get_args

import numpy as np
import typer

import ardepth
from ardepth.api import Method
from ardepth.evaluation.cases import Case
from experiments import harness


def run(case: Case, method: Method) -> np.ndarray:
    return np.asarray(ardepth.complete(case.prior.values, case.sparse, method=method).depth)


def main(
    frames: harness.FramesOption = None,
    ldcm: harness.LdcmOption = None,
    count: int = 5,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    peer = harness.load_ldcm(ldcm) if ldcm else None
    rows: list[dict[str, Any]] = []
    for case in harness.vga_cases(frames, count):
        calls = {method: partial(run, case, method) for method in get_args(Method)}
        if peer:  # converting its prior is not timed
            calls["LDCM"] = partial(
                peer, harness.as_depth_prior(case.prior, case.sparse), case.sparse
            )
        times = harness.race(calls)
        rows += [
            {"frame": case.frame.name, **case.labels}
            | {"method": name, "ms": ms, "speedup": times.get("LDCM", np.nan) / ms}
            for name, ms in times.items()
        ]
    table = harness.save_rows(rows, out, "complete_speed")
    for keys in (["method", "pattern"], ["method"]):
        print(table.groupby(keys)[["ms", "speedup"]].agg(harness.geometric_mean).round(1))


if __name__ == "__main__":
    typer.run(main)
