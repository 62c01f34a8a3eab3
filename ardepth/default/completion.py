"""The default method: one model of log depth, then the paper's Dirichlet solve.

    log depth = response(prior) + f,      measurementᵢ = log depth(positionᵢ + shift) + noiseᵢ,

where f is a Gaussian process, and a measurement is wrong altogether at some rate. Each step is a
program of its own. The two large ones see only a fixed-size view of the frame, so they compile
once.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from ardepth.default import outliers
from ardepth.default.constants import TUNED, Constants
from ardepth.default.doubt import is_unsure
from ardepth.default.footprint import footprint_bias
from ardepth.default.process import Line, posterior_mean
from ardepth.default.registration import find_shift, moved
from ardepth.default.response import domain_of, fit_default_response
from ardepth.default.view import (
    FINE,
    Extent,
    Observations,
    Sketch,
    cell_of,
    cells_over,
    local_mean,
    position_of,
)
from ardepth.numerics.barrier import materialise, stored
from ardepth.numerics.lattice import Shape, enlarge, sample
from ardepth.numerics.samples import (
    MAX_ANCHORS,
    cauchy_weight,
    extremes_by_group,
    locate,
    typical_size,
    weighted_mean,
)
from ardepth.paper.completion import correct
from ardepth.problem import cells
from ardepth.problem.checks import positive
from ardepth.problem.orientation import Orientation, predicted
from ardepth.problem.status import Status, flag, succeeded, then
from ardepth.response.anchors import Anchors, gather_anchors, judge
from ardepth.response.fitted import Response
from ardepth.response.results import Completion
from ardepth.runtime.cache import storable
from ardepth.runtime.canvas import on_canvas
from ardepth.runtime.compiled import bounded_jit, pipeline

FITTED = 4096  # the response is fitted to an even sample of this many measurements
# Of the Dirichlet solve, in log depth. Its estimate is cautious: about a tenth of this is left.
TOLERANCE = 2e-3


class Options(NamedTuple):
    """`complete`'s arguments in the form that is traced."""

    orientation: Orientation
    keep_zeros: ArrayLike
    noise: ArrayLike  # a number or a map; 0 where a measurement is exact
    smooth: ArrayLike  # whether to allow for the noise that is estimated, where none is given
    weights: tuple[ArrayLike, ArrayLike]  # λ_data and λ_lap


@on_canvas
def default(
    size: Shape, prior: Array, sparse: Array, valid: Array, options: Options, k: Constants = TUNED
) -> Completion:
    """The whole method on checked arguments. Failures are left in the status."""
    extent, reading = Extent.of(size, prior, sparse), (options.orientation, options.keep_zeros)
    mean = fit_mean(*survey(prior, sparse, valid, extent, *reading), *reading, k)
    frame, evidence = compare(prior, sparse, valid, extent, options.noise, mean, k)
    posterior = infer(evidence, options.smooth, k)
    out, targets = render(frame, valid, extent, mean.response, posterior, options.smooth)
    if targets is None:
        return out
    solution = correct(out.depth, targets, valid, *options.weights, out.status, TOLERANCE)
    return dataclasses.replace(out, **vars(solution))


def default_data_weight(shape: Shape, k: Constants = TUNED) -> float:
    """The λ_data under which a correction fades over `fade` cells."""
    return float(np.prod(cells_over(shape)) / np.prod(shape) / k.fade**2)


@bounded_jit()
def survey(
    prior: Array,
    sparse: Array,
    valid: Array,
    extent: Extent,
    orientation: Orientation,
    keep_zeros: Array,
) -> tuple[Anchors, Array, Sketch]:
    """A sample of the measurements, their positions, and a sketch of the prior."""
    domain = domain_of(orientation)
    known = predicted(prior, domain, keep_zeros | orientation.logarithmic) & valid
    prior_cells, known_cells = cells.cell_means(prior, known, sparse.shape)
    anchors = gather_anchors(prior_cells, sparse, known_cells, FITTED)
    sketch = Sketch.sampled(prior, predicted(prior, domain) & valid, extent)
    return anchors, position_of(anchors.pixel, sparse.shape, extent.grid), sketch


@storable
class Mean(NamedTuple):
    response: Response
    trend: Array  # the local mean of its residuals, on the cells
    shift: Array  # in shares of the image's sides


@bounded_jit(brief=True)
def fit_mean(
    anchors: Anchors,
    position: Array,
    prior: Sketch,
    orientation: Orientation,
    keep_zeros: Array,
    k: Constants,
) -> Mean:
    """The response, and what the search for wrong and shifted measurements needs of it."""
    anchors, keep_zeros = judge(anchors, orientation), keep_zeros | orientation.logarithmic
    response = fit_default_response(anchors, position, prior, orientation, keep_zeros, k)
    anchors, prior, still, k = lax.stop_gradient((anchors, prior, response, k))
    measured = jnp.log(anchors.depth / still.depth_scale)
    residual = measured - still.log_depth(anchors.prior)
    weight = anchors.used * cauchy_weight(residual, k.gap)
    mean = materialise(lambda: prior._replace(values=still.log_depth(prior.values)))
    shift = find_shift(position, measured, anchors.used, mean, k)
    return Mean(response, local_mean(position, residual, weight, prior.cells), shift)


@storable
class Frame(NamedTuple):
    """The maps of a frame. From here on, depths are log(depth / depth_scale)."""

    level: Array  # after the response
    known: Array
    sparse: Array  # as measured, but shifted
    noise: Array
    hidden: Array  # see-through returns
    shift: Array


@storable
class Evidence(NamedTuple):
    """All that the model sees of a frame."""

    every: Observations
    suspects: Observations
    suspected: Array  # of `every`
    trend: Array
    mean: Sketch


@bounded_jit()
def compare(
    prior: Array,
    sparse: Array,
    valid: Array,
    extent: Extent,
    noise: Array,
    mean: Mean,
    k: Constants,
) -> tuple[Frame, Evidence]:
    """Sets the measurements beside the response."""
    grid, response = sparse.shape, mean.response
    shift = jnp.int32(jnp.round(mean.shift * jnp.array(extent.grid, jnp.float32)))
    sparse = materialise(moved, jnp.where(positive(sparse), sparse, 0), shift)
    noise = moved(noise, shift) if noise.ndim else noise
    level, known = materialise(
        lambda: (response.log_depth(prior), response.predicted(prior) & valid)
    )
    anchors, measured, residual = materialise(residuals, level, known, sparse, response)

    still, fixed = lax.stop_gradient((measured, k))
    alone = anchors & ~outliers.in_company(still, anchors, fixed)
    hidden = alone & outliers.seen_through(still, anchors, extent, fixed)
    far_off = jnp.abs(residual - enlarge(mean.trend, grid, target=extent.grid)) > k.gap + 3 * noise
    hidden, suspect = materialise(lambda *a: a, hidden, alone & far_off & ~hidden)
    # One pass lists both, which compiles half as much.
    lists = jax.vmap(lambda chosen: observe(chosen, measured, residual, noise, extent))(
        jnp.stack([anchors & ~hidden, suspect])
    )
    every, suspects = (Observations(*(a[i] for a in lists)) for i in (0, 1))
    sketch = Sketch.interpolated(level, known, extent)
    evidence = Evidence(every, suspects, suspect.ravel()[every.pixel], mean.trend, sketch)
    return Frame(level, known, sparse, noise, hidden, shift), evidence


def residuals(
    level: Array, known: Array, sparse: Array, response: Response
) -> tuple[Array, Array, Array]:
    anchors = cells.cell_means(level, known, sparse.shape)[1] & (sparse > 0)
    measured = jnp.log(jnp.where(anchors, sparse / response.depth_scale, 1))
    return (
        anchors,
        measured,
        anchors * (measured - cells.log_cell_means(level, known, sparse.shape)),
    )


def observe(
    chosen: Array, measured: Array, residual: Array, noise: Array, extent: Extent
) -> Observations:
    """An even sample of the `chosen` measurements."""
    pixel, used = locate(chosen, MAX_ANCHORS)
    measured, residual, noise = (
        jnp.where(used, a.ravel()[pixel] if a.ndim else a, 0) for a in (measured, residual, noise)
    )
    position = position_of(pixel, chosen.shape, extent.grid)
    return Observations(pixel, position, measured - residual, residual, noise, used)


@storable
class Posterior(NamedTuple):
    f: Line
    wrong: Array  # the pixels of wrong measurements, padded with an index beyond any map
    noise: Array  # as estimated
    status: Array


@bounded_jit(brief=True)
def infer(evidence: Evidence, smooth: Array, k: Constants) -> Posterior:
    """Leaves out the wrong measurements, and conditions the process on the rest."""
    seen, wrong, noise = believed(evidence, smooth, k)
    told = jnp.all((evidence.every.noise > 0) | ~seen.used)
    f, converged = posterior_mean(seen, evidence.mean, smooth | told, k)
    finite = jnp.isfinite(jnp.sum(f.offset + f.gain))
    unsure = is_unsure(*lax.stop_gradient((seen, evidence.mean, f, k)))
    status = flag(~converged, Status.STEP_LIMIT) | flag(unsure, Status.UNSURE)
    return Posterior(f, wrong, noise, then(flag(~finite, Status.NOT_CONVERGED), status))


def believed(evidence: Evidence, smooth: Array, k: Constants) -> tuple[Observations, Array, Array]:
    """The measurements that the process sees, the pixels of wrong ones, and the sensor's noise."""
    every, suspects, suspected, trend, mean = evidence
    trend = sample(trend, every.position)
    judged = lax.stop_gradient((suspects, every, suspected, trend, mean, k))
    chance, doubt = outliers.weigh_suspects(*judged)
    every = every._replace(used=every.used & (doubt < 0.5))
    every = every._replace(residual=every.residual - footprint_bias(every, trend, mean, k))
    noise = estimate_noise(every, mean.cells)
    variance = jnp.where(every.noise > 0, every.noise, noise * smooth) ** 2
    variance += (doubt * (every.residual - trend)) ** 2
    wrong = jnp.where(chance >= 0.5, suspects.pixel, jnp.iinfo(jnp.int32).max)
    return stored(every._replace(noise=jnp.sqrt(variance + 1e-12))), wrong, noise


def estimate_noise(seen: Observations, cells: Shape) -> Array:
    """The sensor's own noise, from pairs of measurements that share a node of the fine lattice."""
    nodes = tuple(FINE * n for n in cells)
    node = cell_of(seen.position, nodes)
    first, last = extremes_by_group(node, seen.pixel, seen.used, nodes[0] * nodes[1])
    paired, measured = first != last, seen.level + seen.residual
    # The depth varies between the two, and so does the prior's error: the steadier one counts.
    sizes = (typical_size(a[first] - a[last], paired) for a in (measured, seen.residual))
    count = jnp.sum(paired, dtype=jnp.float32)
    return jnp.minimum(*sizes) * np.float32(0.5**0.5) * count / (count + 10)


@bounded_jit()
def render(
    frame: Frame,
    valid: Array,
    extent: Extent,
    response: Response,
    posterior: Posterior,
    smooth: Array,
) -> tuple[Completion, Array | None]:
    """The posterior mean on every pixel, and the depths that it must yet be made to pass through.

    A coarse grid is matched here, which leaves none.
    """
    level, known, sparse, noise, hidden, shift = frame
    grid, scale = sparse.shape, response.depth_scale
    status = then(
        then(response.status, posterior.status), flag(jnp.any(shift != 0), Status.SHIFTED)
    )
    y = materialise(lambda f: level + f.on(level, extent.image), posterior.f)
    anchors, measured, left = materialise(residuals, y, known, sparse, response)
    rejected = hidden.ravel().at[posterior.wrong].set(True, mode="drop").reshape(grid)
    rejected &= succeeded(status)

    # A noisy sensor keeps only the part of each last residual that its noise cannot explain.
    noise = jnp.where(smooth & (noise == 0), posterior.noise, noise)
    dropped = jnp.where(noise > 0, left * cauchy_weight(left, jnp.maximum(3 * noise, 1e-6)) ** 2, 0)

    def metric(y: Array) -> Array:
        return jnp.where(known & succeeded(status), scale * jnp.exp(y), 0)

    # A lone near return may be an obstacle. It keeps its own pixel, and affects no other.
    obstacle = rejected & ~hidden & (left < 0)
    if grid == level.shape:
        depth = jnp.where(obstacle, 0, metric(y))
        targets = jnp.where(rejected, obstacle * sparse, sparse * jnp.exp(-dropped))
    else:
        depth = metric(cells.match_cells(y, known, measured - dropped, anchors & ~rejected))
        depth = jnp.where(known, depth, cells.fill_cells(sparse * ~anchors, level.shape))
        obstacles = cells.fill_cells(obstacle * sparse, level.shape)
        depth = jnp.where(valid & succeeded(status), jnp.where(obstacles > 0, obstacles, depth), 0)
        targets = None
    given = weighted_mean(jnp.broadcast_to(noise, grid), anchors) if noise.ndim else noise
    typical = jnp.where(given > 0, given, posterior.noise)
    return Completion(
        depth,
        depth > 0,
        jnp.int32(cells.MATCHING_STEPS),
        status,
        metric(level),
        response,
        moved(rejected, -shift),
        shift,
        typical,
    ), targets


@pipeline
def sketch_posterior(
    prior: Array, sparse: Array, noise: Array, orientation: Orientation
) -> tuple[Array, Array]:
    """The posterior mean and the response's depth, for maps of the sketch's size; 0 if it fails."""
    extent, valid = Extent.of(prior.shape, prior, sparse), np.ones(prior.shape, bool)
    reading = orientation, np.True_
    mean = fit_mean(*survey(prior, sparse, valid, extent, *reading), *reading, TUNED)
    unshifted = mean._replace(shift=np.zeros(2, np.float32))  # type: ignore[arg-type]
    frame, evidence = compare(prior, sparse, valid, extent, noise, unshifted, TUNED)
    return _depths(frame, mean.response, infer(evidence, np.False_, TUNED))


@bounded_jit()
def _depths(frame: Frame, response: Response, posterior: Posterior) -> tuple[Array, Array]:
    scale = response.depth_scale * (frame.known & succeeded(response.status | posterior.status))
    final = frame.level + posterior.f.on(frame.level)
    return jnp.where(scale > 0, scale * jnp.exp(final), 0), scale * jnp.exp(frame.level)
