"""The model's mean: the response T_λ(D) = α x + β.

The prior x is read as already being in the coordinate λ, so its scale and offset do not matter and
it may be negative. With y = log D, and e the misfit in log depth, θ = (λ, log α, β) minimises

    n · mean(e² α^(−2u)) / s²  +  ((λ − λ₀) / τ_λ)²  +  u · asinh²(log(spread / ordinary) / τ).

The first term is the fit. Its mean has Cauchy weights, and s is the typical misfit. n is the number
of measurements, but levels off, since their errors are far from independent. The second term draws
λ toward λ₀, the prior's own coordinate.

u is the share of the image that lies outside the measured range of depth. A narrow range makes a
plain fit too flat. So as u grows, the fit turns toward a regression of the prior on depth, the
third term prefers a scene whose log depth has an ordinary spread, and λ is held more firmly.
"""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ardepth.default.constants import Constants
from ardepth.default.view import SKETCH, Sketch, cell_sums
from ardepth.numerics.grid import shift
from ardepth.numerics.levenberg import differentiable, least_squares
from ardepth.numerics.samples import (
    cauchy_weight,
    concordance,
    even_ranks,
    extent,
    locate,
    typical_size,
    weighted_mean,
)
from ardepth.problem.orientation import Domain, Orientation
from ardepth.problem.status import Status, flag
from ardepth.response.anchors import Anchors
from ardepth.response.family import log_inverse, transform_log
from ardepth.response.fitted import Response, as_response, oriented
from ardepth.runtime.cache import storable

ROUNDS = 4
LIMITS = (2.0, 12.0, 10.0)  # on |λ|, |log α| and |β|
WIDEST = 5.0  # further out in log depth, 1 + λ T_λ cancels in float32


@storable
class BoundedCurve(NamedTuple):
    """T_λ(e^y) = α x + β for y in `trusted`. Beyond, y levels off smoothly within one unit."""

    lam: Array
    alpha: Array
    beta: Array
    trusted: Array

    def __call__(self, x: Array) -> Array:
        z = self.alpha * x + self.beta
        ends, slopes = transform_log(self.trusted, self.lam), jnp.exp(-self.lam * self.trusted)
        inside = jnp.clip(z, ends[0], ends[1])
        beyond = (z - inside) * jnp.where(z > inside, slopes[1], slopes[0])
        return log_inverse(inside, self.lam) + beyond / (1 + jnp.abs(beyond))

    @property
    def of_log_prior(self) -> bool:
        return False


def domain_of(orientation: Orientation) -> Domain:
    return "positive" if orientation.metric else "finite"


def fit_default_response(
    anchors: Anchors,
    position: Array,
    prior: Sketch,
    orientation: Orientation,
    keep_zeros: Array,
    k: Constants,
) -> Response:
    """The response to `anchors`. `prior` is a sketch of the whole prior, with its zeros."""
    if orientation.metric:
        return _scale_only(anchors, prior)
    known = prior.known & ((prior.values != 0) | keep_zeros)
    probes = (slice(SKETCH // 2, None, SKETCH),) * 2  # one pixel a cell
    x, image, seen = (
        oriented(anchors.prior, anchors.used, anchors.inverted, "finite"),
        oriented(prior.values[probes], known[probes], anchors.inverted, "finite"),
        known[probes],
    )
    y = jnp.clip(jnp.log(anchors.depth / anchors.depth_scale), -WIDEST, WIDEST) * anchors.used
    rank, listed = even_ranks(jnp.maximum(jnp.sum(anchors.used, dtype=jnp.int32), 1), 512)
    sample = jnp.where(listed[None], jnp.stack([x, y])[:, rank], jnp.nan)
    levels = jnp.float32([0.05, 0.2, 0.5, 0.8, 0.95])
    (low, x20, origin, x80, high), (_, y20, level, y80, _) = jnp.nanquantile(sample, levels, 1).T

    sloped = anchors.lacks(Status.SCALE_ONLY)
    # With no slope to fit, the prior's own zero is taken as true, and α is 1 in this unit.
    proportional = 1 if orientation.logarithmic else jnp.abs(origin)
    unit = jnp.where(x80 > x20, x80 - x20, weighted_mean(jnp.abs(x - origin), anchors.used))
    unit = jnp.where(sloped, unit, proportional)
    unit = jnp.where(unit > 0, unit, 1)
    spanned = weighted_mean(jnp.float32((image >= low) & (image <= high)), seen)
    own_lam = jnp.where(anchors.inverted, -1.0, jnp.float32(not orientation.logarithmic))
    start = jnp.stack([own_lam, jnp.log(y80 - y20 + 1e-3) * sloped, level])

    def standard(x: Array) -> Array:
        return jnp.clip((x - origin) / unit, -1e6, 1e6)

    points = standard(x) * anchors.used, y, anchors.used.at[0].set(True)
    scene = _Scene(standard(image), seen, jnp.maximum(1 - spanned / 0.8, 0) * sloped)
    # A prior that the whole image shows to be unrelated is made flat.
    flat = ~anchors.lacks(Status.UNRELATED_PRIOR) & (scene.unspanned == 0)
    start = start.at[1].set(jnp.where(flat, -LIMITS[1], start[1]))
    curve, converged = _fit(*points, position, scene, start, sloped & ~flat, k)
    response = as_response(curve, origin, unit, anchors, "finite", converged)

    # Lower pixels are usually nearer. A few measurements that turn the scene over are not believed.
    probe, listed = locate(seen, seen.size)
    height = -jnp.float32(probe // seen.shape[1])
    rises = concordance(image.ravel()[probe], height, jnp.sum(listed, dtype=jnp.int32))
    overturned = (orientation.direction == 0) & (-rises > spanned)
    status = jnp.where(overturned & response.ok, Status.UNKNOWN_DIRECTION.value, response.status)
    zeros = keep_zeros | _zeros_are_a_surface(response, prior, k)
    return dataclasses.replace(response, status=status, zeros=zeros)


class _Scene(NamedTuple):
    x: Array
    known: Array
    unspanned: Array  # u


def _misfit(theta: Array, x: Array, y: Array) -> Array:
    """e, to first order. This form has no pole, and is huge for a prior that is absurd."""
    lam, log_alpha, beta = theta
    return (jnp.exp(log_alpha) * x + beta - transform_log(y, lam)) * jnp.exp(-lam * y)


def _fit(
    x: Array,
    y: Array,
    used: Array,
    position: Array,
    scene: _Scene,
    start: Array,
    sloped: Array,
    k: Constants,
) -> tuple[BoundedCurve, Array]:
    """Reweighted least squares on each cell's mean, in which a sensor's own noise cancels."""
    held = jnp.array([True, True, False]) & ~sloped
    bounds = jnp.stack([jnp.where(held, start, sign * jnp.float32(LIMITS)) for sign in (-1, 1)])
    floor = k.scarcity / jnp.sum(used, dtype=jnp.float32)
    widest = extent(y, used) + jnp.float32([-1, 1])

    def weigh(theta: Array) -> tuple[Array, Array]:
        error = _misfit(theta, x, y)
        # A gross error may look small in one coordinate, but not in log depth as well.
        error = jnp.maximum(jnp.abs(error), jnp.abs(_curve(theta, widest)(x) - y))
        weight = used * cauchy_weight(error, 3 * (typical_size(error, used) + floor)) ** 2
        believed = extent(y, weight >= 0.05 * jnp.max(weight))
        # On the side away from its pole, the curve cannot run away and is followed further.
        away = jnp.clip(theta[0], jnp.float32([-1, 0]), jnp.float32([0, 1]))
        margin = jnp.where(sloped, 1, 3) * k.trusted * jnp.float32([-1, 1]) + away
        return weight, jnp.clip(believed + margin, -WIDEST, WIDEST)

    def refit(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        theta = state[0]
        weight, trusted = weigh(theta)
        terms = [used, weight, weight * x, weight * transform_log(y, theta[0])]
        count, total, *sums = cell_sums(position, terms, scene.x.shape).reshape(len(terms), -1)
        mean_x, mean_t = (a / jnp.where(total > 1e-12, total, 1) for a in sums)
        mean_y, mass = log_inverse(mean_t, theta[0]), total * 5 / (4 + count)
        scale = typical_size(_misfit(theta, mean_x, mean_y), mass) + floor
        root = jnp.sqrt(mass / (1 + jnp.sum(mass) / k.evidence) + 1e-20) / scale
        weighed = scene._replace(known=jnp.float32(scene.known))
        data = mean_x, mean_y, root, theta[1], start[0], trusted, weighed, k
        still = lax.stop_gradient(data)
        end = least_squares(lambda t: _residual(t, *still), *lax.stop_gradient((theta, bounds)))
        return differentiable(_residual, end.theta, bounds, data), end.converged

    theta, converged = lax.fori_loop(0, ROUNDS, refit, (start, jnp.bool_(True)))
    return _curve(theta, weigh(theta)[1]), converged


def _curve(theta: Array, trusted: Array) -> BoundedCurve:
    return BoundedCurve(theta[0], jnp.exp(theta[1]), theta[2], trusted)


def _residual(
    theta: Array,
    x: Array,
    y: Array,
    root_weight: Array,
    last_log_alpha: Array,
    own_lam: Array,
    trusted: Array,
    scene: _Scene,
    k: Constants,
) -> Array:
    turned = jnp.exp(scene.unspanned * (last_log_alpha - theta[1]))
    image = _curve(theta, trusted)(scene.x)
    spread = weighted_mean(jnp.abs(image - weighted_mean(image, scene.known)), scene.known)
    ordinary = jnp.sqrt(scene.unspanned) * jnp.arcsinh(
        jnp.log(spread / k.spread + 1e-3) / k.spread_doubt
    )
    lam_doubt = k.lam_doubt / jnp.minimum(0.25 + 4 * scene.unspanned, 1)
    beliefs = jnp.stack([(theta[0] - own_lam) / lam_doubt, ordinary])
    return jnp.concatenate([root_weight * turned * _misfit(theta, x, y), beliefs])


def _scale_only(anchors: Anchors, prior: Sketch) -> Response:
    """A metric prior keeps its shape, and takes more of its scale from more measurements."""
    count = jnp.sum(anchors.used, dtype=jnp.float32)
    ratio = jnp.log(anchors.depth / anchors.prior)
    scale = weighted_mean(ratio, anchors.used)
    for _ in range(ROUNDS):
        width = typical_size(ratio - scale, anchors.used)
        scale = weighted_mean(ratio, anchors.used * cauchy_weight(ratio - scale, 2 * width))
    origin = weighted_mean(jnp.log(jnp.where(prior.known, prior.values, 1)), prior.known)
    zero, one = jnp.float32(0), jnp.float32(1)
    curve = BoundedCurve(zero, one, zero, jnp.float32([-2, 2]) * WIDEST)
    status = (
        anchors.status & Status.NO_PRIOR.value
        | flag(count > 30, Status.UNRELATED_PRIOR) & anchors.status
    )
    depth_scale = jnp.exp(origin + scale * count / (count + 1))
    return Response(curve, origin, one, depth_scale, zero > 0, zero > 0, status, "positive")


def _zeros_are_a_surface(response: Response, prior: Sketch, k: Constants) -> Array:
    """Whether the scene runs on into the prior's zeros, as in a map normalised to [0, 1].

    Sky lies beyond the trusted depths or begins with a jump, and so does a masked region.
    """
    zero, other = (prior.known & mask for mask in (prior.values == 0, prior.values != 0))
    steps = [(sign * i, sign * j) for i, j in ((1, 0), (0, 1)) for sign in (-1, 1)]
    rim = other & jnp.any(jnp.stack([shift(zero, *step) for step in steps]), axis=0)
    at_zero = response.log_depth(jnp.float32(0))
    close = other & (jnp.abs(response.log_depth(prior.values) - at_zero) < k.gap / 2)
    # Nearer things may hide much of a small surface's rim, and a speck has no rim to speak of.
    count = jnp.sum(zero, dtype=jnp.float32)
    needed = jnp.minimum(0.4 + 2 * count / zero.size, 0.9)
    runs_on = weighted_mean(jnp.float32(close), rim) > needed
    runs_on = jnp.where(count < SKETCH**2, jnp.any(close), runs_on)
    assert isinstance(response.curve, BoundedCurve)
    low, high = response.curve.trusted
    return runs_on & (low < at_zero) & (at_zero < high)
