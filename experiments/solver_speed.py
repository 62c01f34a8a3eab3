"""The residual solve beside plain CG, SciPy's CG and PyAMG, each run until it is as accurate."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import pyamg
import scipy.sparse.linalg
import typer
from jax import Array

import ardepth
from ardepth.evaluation.cases import Case
from ardepth.numerics.cg import Operator
from ardepth.numerics.grid import neighbour_sum
from ardepth.paper.completion import PAPER_WEIGHT, energy_gradient, spread
from experiments import harness
from experiments.sparse_reference import assemble, solve_directly

OURS = "ardepth"
MAX_STEPS = 2048
WEIGHTS = (np.float32(PAPER_WEIGHT),) * 2
multigrid_cg = jax.jit(spread)


def textbook_operator(valid: Array, free: Array, data: Array, curvature: Array) -> Operator:
    """`energy_gradient` as a sum of shifts, left to XLA to fuse."""
    degree = neighbour_sum(valid.astype(np.float32))

    def laplacian(r: Array) -> Array:
        return valid * (degree * r - neighbour_sum(r))

    return lambda r: free * (laplacian(r) + data * r + curvature * laplacian(laplacian(r)))


@partial(jax.jit, static_argnums=0)
def plain_cg(build: Callable, residual: Array, anchors: Array, valid: Array, steps: Array) -> Array:
    """JAX's own CG. On the package's operator, only the preconditioner differs."""
    operator = build(valid, valid & ~anchors, *map(jax.numpy.asarray, WEIGHTS))
    return jax.scipy.sparse.linalg.cg(operator, -operator(residual), tol=0, maxiter=steps)[0]  # type: ignore[arg-type]


def fewest_steps(accurate: Callable[[int], bool]) -> int:
    """The smallest accurate step count, by doubling and bisection, and at most MAX_STEPS."""
    low, high = 0, 1
    while high < MAX_STEPS and not accurate(high):
        low, high = high, 2 * high
    while high - low > 1 + low // 100:
        middle = (low + high) // 2
        low, high = (low, middle) if accurate(middle) else (middle, high)
    return high


def compare(case: Case) -> list[dict[str, Any]]:
    response = ardepth.fit_response(case.prior.values, case.sparse, prior_kind=case.prior.kind)
    calibrated = np.asarray(response(case.prior.values))
    valid = calibrated > 0
    anchors = valid & (case.sparse > 0)
    free, residual = valid & ~anchors, np.zeros_like(calibrated)
    residual[anchors] = np.log(case.sparse[anchors] / calibrated[anchors])
    exact = solve_directly(residual, anchors, valid)[free]
    matrix, rhs = assemble(residual, anchors, valid)  # not timed
    system = jax.device_put((residual, anchors, valid))

    def error(solution: Any) -> float:
        return np.abs(
            (np.asarray(solution)[free] if solution.ndim == 2 else solution) - exact
        ).max()

    def scipy_cg(steps: int, **options: Any) -> np.ndarray:
        return scipy.sparse.linalg.cg(matrix, rhs, rtol=1e-12, maxiter=steps, **options)[0]

    def pyamg_cg(steps: int, **options: Any) -> np.ndarray:
        return scipy_cg(steps, M=pyamg.ruge_stuben_solver(matrix).aspreconditioner(), **options)

    def watched_steps(solver: Callable[..., Any]) -> int:
        errors: list[float] = []
        with contextlib.suppress(StopIteration):
            solver(MAX_STEPS, callback=partial(record, errors))
        return len(errors)

    def record(errors: list[float], iterate: np.ndarray) -> None:
        errors.append(error(iterate))
        if errors[-1] <= target:
            raise StopIteration

    def jitted(build: Callable) -> tuple[Callable, int]:
        run = partial(plain_cg, build, *system)
        return run, fewest_steps(lambda steps: error(run(steps)) <= target)

    solution, convergence = multigrid_cg(*system, *WEIGHTS)
    target = error(solution)
    solvers: dict[str, tuple[Callable[[Any], Any], int]] = {
        OURS: (lambda _: multigrid_cg(*system, *WEIGHTS)[0], int(convergence.iterations)),
        "plain jitted CG, our operator": jitted(energy_gradient),
        "plain jitted CG, textbook operator": jitted(textbook_operator),
        "SciPy CG": (scipy_cg, watched_steps(scipy_cg)),
        "PyAMG + CG": (pyamg_cg, watched_steps(pyamg_cg)),
    }
    calls = {name: partial(run, steps) for name, (run, steps) in solvers.items()}
    times = harness.race(calls, rounds=2)
    return [
        {"frame": case.frame.name, **case.labels}
        | {
            "solver": name,
            "iterations": solvers[name][1],
            "error": error(call()),
            "ms": times[name],
        }
        | {"ratio": times[name] / times[OURS]}
        for name, call in calls.items()
    ]


def main(
    frames: harness.FramesOption = None, count: int = 3, out: harness.OutOption = harness.RESULTS
) -> None:
    rows = [row for case in harness.vga_cases(frames, count) for row in compare(case)]
    table = harness.save_rows(rows, out, "solver_speed").groupby("solver", sort=False)
    print(table[["iterations", "error", "ms", "ratio"]].agg(harness.geometric_mean).to_string())


if __name__ == "__main__":
    typer.run(main)
