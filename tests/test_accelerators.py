"""The code that only accelerators run: lowered for them, and executed here where it can be."""

import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import ardepth
from ardepth import batch
from ardepth.numerics import kernels, samples
from ardepth.numerics.barrier import materialise
from ardepth.numerics.lattice import block_means
from ardepth.numerics.ragged import fill_rows

RNG = np.random.default_rng(0)


def lowered(function, *arguments, platforms=("cpu", "cuda", "tpu")):
    traced = jax.jit(function).trace(*arguments)
    return {name: traced.lower(lowering_platforms=(name,)).as_text() for name in platforms}


@pytest.mark.parametrize("method", ["paper", "default"])
def test_a_batch_lowers_for_gpu_and_tpu(method):
    stack = jax.ShapeDtypeStruct((2, 60, 81), np.float32)
    function = jax.vmap(lambda *maps: ardepth.complete(*maps, method=method).depth)
    for module in lowered(function, stack, stack, platforms=("cuda", "tpu")).values():
        assert not re.search("callback|lapack|[x<]f64>", module)
        assert module.count("optimization_barrier") <= 1  # `infer` has one; `materialise` adds none
        products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", module)
        assert products and all("HIGHEST, HIGHEST" in line for line in products)
        # Floats that are added in the order of their arrival would differ from run to run.
        scatters = re.findall(r'"stablehlo\.scatter"(.*)\n.*\n(.*)', module)
        unordered = [body for head, body in scatters if "unique_indices = true" not in head]
        assert unordered and not any(re.search(r"stablehlo\.add.*f32", s) for s in unordered)


def test_the_target_decides_on_barriers_and_on_the_dense_solver():
    def solve(kernel, rhs):
        return materialise(kernels.solve_dense, kernel, rhs, rhs)

    for name, module in lowered(solve, np.eye(16, dtype="f"), np.ones(16, "f")).items():
        assert (
            ("optimization_barrier" in module) == ("stablehlo.while" in module) == (name == "cpu")
        )
        assert bool(re.search("cholesky|potrf", module)) == (name != "cpu")


def test_the_cholesky_solve_matches_float64_and_reports_a_failure():
    x = RNG.random(64)
    kernel, noise, rhs = 100 * np.exp(-30 * (x - x[:, None]) ** 2), x + 0.5, np.sin(9 * x)
    solve = jax.jit(kernels._by_cholesky)
    found, converged = solve(kernel, noise, rhs)
    np.testing.assert_allclose(found, np.linalg.solve(kernel + np.diag(noise), rhs), atol=1e-4)
    assert converged and not solve(-kernel, noise, rhs)[1]


def test_sums_in_integers_are_accurate_in_any_order():
    group = np.int32(RNG.integers(0, 9, 16_384) ** 2 // 10)  # some are crowded, and some empty
    terms = RNG.standard_normal((group.size, 2)) * 10.0 ** (4 * group[:, None] - 12)
    terms[:, 1], terms[::3] = 10.0 ** (4 * group - 12), 0  # equal terms come nearest to overflow
    terms, order = np.float32(terms), RNG.permutation(group.size)
    add = jax.jit(samples._sum_in_integers, static_argnums=2)
    found = np.asarray(add(terms, group, 8))
    np.testing.assert_array_equal(found, add(terms[order], group[order], 8))
    members = np.float64(group == np.arange(8)[:, None])
    assert np.all(np.abs(found - members @ terms) <= 1e-5 * (members @ np.abs(terms)))


def test_a_batch_of_loops_costs_the_sum_of_their_lengths():
    computed = []

    def row(i, scale, offset):
        jax.debug.callback(computed.append, i)
        return scale * i + offset

    def fill(count, scale):
        return fill_rows(row, count, -np.ones(9, np.float32), scale, 0.5)

    counts, scales, i = np.int32([1, 9, 0, 1]), np.float32([2, 3, 4, 5]), np.arange(9)
    expected = np.where(i < counts[:, None], scales[:, None] * i + 0.5, -1)
    np.testing.assert_array_equal(jax.jit(jax.vmap(fill))(counts, scales), expected)
    jax.effects_barrier()
    assert len(computed) == 12  # three rounds of four, where a plain loop takes nine
    nested = jax.jit(jax.vmap(jax.vmap(fill)))(counts.reshape(2, 2), scales.reshape(2, 2))
    np.testing.assert_array_equal(nested.reshape(4, 9), expected)
    np.testing.assert_array_equal(jax.jit(fill)(counts[1], scales[1]), expected[1])


@pytest.mark.parametrize("grid", [(2, 3), (9, 13)])
def test_block_means_match_a_loop_over_cells(grid):
    image = np.float32(RNG.random((50, 71)))
    rows, columns = (np.arange(n) * m // n for n, m in zip(image.shape, grid, strict=True))
    means = [image[rows == i][:, columns == j].mean() for i, j in np.ndindex(grid)]
    found = jax.jit(block_means, static_argnums=1)(image, grid)
    np.testing.assert_allclose(found.ravel(), means, rtol=1e-5)


def test_large_zones_do_not_make_a_large_program():
    image = jax.ShapeDtypeStruct((1440, 1920), np.float32)
    [module] = lowered(lambda a: block_means(a, (8, 8)), image, platforms=["cuda"]).values()
    assert len(module.splitlines()) < 400


@pytest.mark.parametrize(
    ("shape", "count", "free", "expected"),
    [
        ((60, 81), 10_000, 80e9, batch.CHUNK_FRAMES),
        ((60, 81), 10_000, batch.IN_FLIGHT * 13e6 * 20, 16),
        ((60, 81), 5, 80e9, 8),
        ((4032, 6048), 100, 80e9, 1),
        ((60, 81), 100, 0, 1),
    ],
)
def test_a_chunk_fits_the_memory_that_its_program_needs(monkeypatch, shape, count, free, expected):
    def program(*signature):
        sizes = {f"{part}_size_in_bytes": 1e6 * signature[-1] for part in ("argument", "output")}
        analysis = SimpleNamespace(temp_size_in_bytes=11e6 * signature[-1], **sizes)
        return SimpleNamespace(memory_analysis=lambda: analysis)

    gpu = SimpleNamespace(memory_stats=lambda: {"bytes_limit": free + 1e9, "bytes_in_use": 1e9})
    monkeypatch.setattr(batch, "_program", program)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", lambda: [gpu])
    assert batch._largest_program((), (), (("prior", shape),), count)[1] == expected
