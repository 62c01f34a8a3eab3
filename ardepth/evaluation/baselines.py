"""Training-free baselines. Each takes a prior and (H, W) measurements, and returns depth.

The depth is 0 where the prior has no prediction, and where the baseline gives none.
"""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import coo_array
from scipy.spatial import KDTree

from ardepth.api import fit_response
from ardepth.evaluation.frames import oriented
from ardepth.numerics.barrier import materialise
from ardepth.numerics.cg import conjugate_gradient
from ardepth.numerics.grid import Edges, degree, neighbour_sum, shift
from ardepth.numerics.multigrid import build_levels, v_cycle
from ardepth.problem.prior import Prior
from ardepth.runtime.compiled import bounded_jit

KNN_FARTHEST = 1000.0  # metres; without a limit one pixel near zero disparity decides AbsRel
POISSON_MEASUREMENT_WEIGHT = 5.0
POISSON_GRADIENT_LIMIT = 3.0


def global_affine(prior: Prior, sparse: np.ndarray, lam: int) -> np.ndarray:
    """Least squares in one coordinate: GMetric (`lam` = 1), GLog (0) or GDisp (−1).

    Raises:
        ValueError: if the slope, or the depth of any predicted pixel, is not positive.
    """
    if lam not in (1, 0, -1):
        raise ValueError(f"lam must be 1, 0 or -1, not {lam}")
    prior, measured_at, depths = usable_measurements(prior, sparse)
    predicted = prior.predicted()
    forward, back = (np.log, np.exp) if lam == 0 else (lambda x: x**lam,) * 2
    x = forward(np.where(predicted, prior.as_depth(), np.float32(1)))
    slope, offset = _line(x.ravel()[measured_at], forward(depths))
    if slope <= 0:
        raise ValueError("the fitted slope is not positive")
    aligned = np.where(predicted, slope * x + offset, np.float32(1))
    if lam and aligned.min() <= 0:
        raise ValueError("the fit gives some pixels a depth that is not positive")
    return back(aligned) * predicted


def knn(prior: Prior, sparse: np.ndarray, *, count: int = 5) -> np.ndarray:
    """PriorDA's first stage: a line in disparity through each pixel's nearest measurements.

    They are weighted by 1/distance², and measured pixels are returned exactly. Where the nearest
    ones share one prior value, the result is their mean; the original adds random jitter there. A
    disparity that is not positive gives no depth.
    """
    prior, measured_at, depths = usable_measurements(prior, sparse)
    disparity = prior.as_disparity().ravel()
    q, y = disparity[measured_at], (1 / depths).astype(np.float32)
    depth = np.zeros(sparse.size, np.float32)
    wanted = prior.predicted()
    wanted.flat[measured_at] = False
    # On a grid many measurements are equally far. The size of the leaves decides those ties.
    tree = KDTree(np.transpose(np.unravel_index(measured_at, sparse.shape)), leafsize=16)
    ranks = range(1, min(count, measured_at.size) + 1)
    for pixels in np.array_split(np.flatnonzero(wanted), sparse.size // 2**18 + 1):
        places = np.transpose(np.unravel_index(pixels, sparse.shape))
        distance, nearest = (a.T for a in tree.query(places, ranks, workers=-1))
        weight = distance.astype(np.float32) ** -2
        weight /= weight.sum(0)
        near_q, near_y = q[nearest], y[nearest]
        origin = near_q[0].copy()  # so that equal priors have a variance of exactly 0
        near_q -= origin
        mean_q = np.einsum("kn,kn->n", weight, near_q)
        mean_y = np.einsum("kn,kn->n", weight, near_y)
        near_q -= mean_q
        weight *= near_q
        covariance = np.einsum("kn,kn->n", weight, near_y - mean_y)
        slope = _ratio(covariance, np.einsum("kn,kn->n", weight, near_q))
        depth[pixels] = _ratio(
            np.float32(1), mean_y + slope * (disparity[pixels] - origin - mean_q)
        )
    np.minimum(depth, max(KNN_FARTHEST, 10 * float(depths.max())), out=depth)
    depth[measured_at] = depths
    return depth.reshape(sparse.shape) * prior.predicted()


def lwlr(prior: Prior, sparse: np.ndarray, *, bandwidth: float | None = None) -> np.ndarray:
    """Locally weighted linear regression: a scale and a shift at each node of a grid, interpolated.

    Measurements are weighted by a Gaussian whose σ is `bandwidth` × the longer side. The shift has
    a ridge penalty of weight 1. A node at which every weight underflows keeps the global fit. As in
    FrozenRecon, there is a node every 32 px, and σ is 25 px on KITTI and 50 px at 480×640.
    """
    prior, measured_at, depths = usable_measurements(prior, sparse)
    aligned = aligned_depth(prior, sparse)
    a = aligned.ravel()[measured_at].astype(np.float64)
    longer = max(sparse.shape)
    bandwidth = bandwidth or (25 / 1242 if longer > 3 * min(sparse.shape) else 50 / 640)
    sigma, spacing = bandwidth * longer, min(32, longer / 20)
    places = np.unravel_index(measured_at, sparse.shape)
    windows, hats = [], []
    for size in sparse.shape:
        nodes = min(round(size / spacing) + 1, size)
        centres, pixels = np.linspace(0, size - 1, nodes), np.arange(size)
        windows.append(np.exp(-0.5 * ((pixels - centres[:, None]) / sigma) ** 2))
        hats.append(np.array([np.interp(pixels, centres, e) for e in np.eye(centres.size)], "f4"))
    w, wa, waa, wz, waz = (
        windows[0] @ (coo_array((moment, places), sparse.shape) @ windows[1].T)
        for moment in (np.ones_like(a), a, a * a, depths, a * depths)
    )
    determinant = waa * (w + 1) - wa * wa
    scale = np.where(determinant > 0, _ratio(waz * (w + 1) - wa * wz, determinant), 1)
    offset = _ratio(waa * wz - wa * waz, determinant)
    scale, offset = (hats[0].T @ field.astype(np.float32) @ hats[1] for field in (scale, offset))
    return np.maximum(scale * aligned + offset, 0) * prior.predicted()


def poisson(prior: Prior, sparse: np.ndarray) -> np.ndarray:
    """LDCM's Poisson stage: depth that stays near the measurements and the prior's log gradients.

    LDCM runs plain CG over a pyramid and stops when it stalls; this solves the same system fully.
    """
    prior, measured_at, depths = usable_measurements(prior, sparse)
    measured = np.zeros(sparse.shape, np.float32)
    measured.flat[measured_at] = depths
    depth, converged = _integrate(np.maximum(aligned_depth(prior, sparse), 0), measured)
    if not converged:
        raise ValueError("the Poisson solve did not converge")
    return np.asarray(depth) * prior.predicted()


@bounded_jit()
def _integrate(aligned: Array, measured: Array) -> tuple[Array, Array]:
    """Solves for r = log depth − log aligned. As in LDCM, a depth of 0 has a log of 0."""
    guide, target = (jnp.log(jnp.where(a > 0, a, 1)) for a in (aligned, measured))
    everywhere = jnp.ones(aligned.shape, bool)
    edges = Edges(shift(everywhere, 0, 1), shift(everywhere, 1, 0))
    ground = POISSON_MEASUREMENT_WEIGHT * (measured > 0).astype(jnp.float32)
    rhs = ground * (target - guide)
    for edge, (rows, columns) in zip(edges, [(0, 1), (1, 0)], strict=True):
        step = edge * (shift(guide, rows, columns) - guide)
        clipped_off = step - jnp.clip(step, -POISSON_GRADIENT_LIMIT, POISSON_GRADIENT_LIMIT)
        rhs += clipped_off - shift(clipped_off, -rows, -columns)
    diagonal = materialise(lambda: degree(edges) + ground)
    r, convergence = conjugate_gradient(
        lambda r: materialise(lambda r: diagonal * r - neighbour_sum(r), r),
        rhs,
        partial(v_cycle, build_levels(edges, ground)),
        tolerance=2e-4,
        max_steps=2000,
    )
    return jnp.exp(jnp.clip(guide + r, -10, 10)), convergence.converged


def usable_measurements(prior: Prior, sparse: np.ndarray) -> tuple[Prior, np.ndarray, np.ndarray]:
    """The prior with a definite kind, and the flat indices and depths of its measurements."""
    if sparse.ndim != 2 or prior.values.shape != sparse.shape:
        raise ValueError(f"the prior is {prior.values.shape}, but sparse is {sparse.shape}")
    prior = oriented(prior, sparse)
    measured_at = np.flatnonzero((sparse > 0) & (sparse < np.inf) & prior.predicted())
    if not measured_at.size:
        raise ValueError("no measurement lies on a valid pixel of the prior")
    return prior, measured_at, sparse.ravel()[measured_at].astype(np.float64)


def aligned_depth(prior: Prior, sparse: np.ndarray) -> np.ndarray:
    """The prior as depth, scaled and shifted to fit the measurements by least squares.

    A disparity has an unknown shift, so it cannot simply be inverted. It is first scaled and
    shifted as a disparity. Pixels with no prediction, such as sky, are put farthest.
    """
    prior, measured_at, depths = usable_measurements(prior, sparse)
    relative = prior.as_depth()
    if prior.kind == "disparity":
        relative = np.asarray(fit_response(relative, sparse, lam=-1, prior_kind="depth")(relative))
    relative = np.where(relative > 0, relative, relative.max())
    slope, offset = _line(relative.ravel()[measured_at], depths)
    return slope * relative + offset


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Least-squares slope and offset; the slope is 0 if x does not vary."""
    x = x.astype(np.float64)
    centred = x - x.mean()
    slope = float(centred @ y / (centred @ centred)) if np.ptp(x) else 0.0
    return slope, float(y.mean() - slope * x.mean())


def _ratio(top: np.ndarray | np.floating, bottom: np.ndarray) -> np.ndarray:
    """top / bottom where bottom is positive, else 0."""
    return np.divide(top, bottom, out=np.zeros_like(bottom), where=bottom > 0)
