"""Fits the camera's motion between two frames to tracked patches, which are called probes.

A miss is the gap between where the motion puts a probe and where the second frame shows it.
The motion, a correction δ to each probe's log depth, and the log ratio s of the two depths' scales
minimise

    Σ ρ(|miss in the photo|² + (δ / σ₁)²) + Σ ρ(((miss in log depth − s) / σ₂)²) + (s / σ)².

ρ is Cauchy's loss, so moving and hidden probes have little weight. A miss in the photo counts
only across an edge. Where there is texture the photos decide, and the depths, which may be far
off, give only the scale. On a plain wall the depths keep the two surfaces together.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from ardepth.problem.camera import Camera
from ardepth.sequence.probes import Sightings, places

STEPS = 4  # of Gauss-Newton
DRAWS = 96, 4  # trial motions, and the probes that each is fitted to
REACH = 2.0  # the squared miss in the photo at which ρ bends; in depth it is 1
TYPICAL, SHARPEST = 0.7, 8  # the photo's weight grows until this is the median miss, up to 8-fold
STRAY = 0.01  # the likelihood of a probe that follows another motion, relative to a perfect fit


def consensus(motion: np.ndarray, seen: Sightings, camera: Camera) -> np.ndarray:
    """The best of `motion` and of random trials near it, in the manner of RANSAC.

    Gauss-Newton alone would settle between the scene's motion and that of a large moving object.
    """
    seen = Sightings(*(a[seen.found] for a in seen))
    miss, by_motion, _ = _linearised(motion, seen.points, seen, camera)
    drawn = np.random.default_rng(0).integers(len(miss), size=DRAWS)
    rows, wanted = by_motion[drawn].reshape(DRAWS[0], -1, 6), miss[drawn].reshape(DRAWS[0], -1, 1)
    trials = np.vstack([np.zeros(6), _solved(rows.mT @ rows, rows.mT @ wanted)[..., 0]])
    in_photo = by_motion[:, :2].transpose(1, 2, 0)
    left = miss.T[:2, None] - trials @ in_photo
    # A deeper point has less parallax, so δ moves it along the image of the translation.
    along = (motion[:3, 3] + trials[:, 3:]) @ in_photo[:, 3:] * seen.sigma
    spread = 1 + (along**2).sum(0)
    squares = (left**2).sum(0) - (left * along).sum(0) ** 2 / spread
    # With free depths, a large parallax could explain any miss, so the spread is penalised.
    likely = np.exp(-squares / 2) / np.sqrt(spread)
    best = trials[np.argmax(np.log(likely + STRAY).sum(1))]
    return rigid(best[:3], best[3:]) @ motion


def adjusted(
    motion: np.ndarray, seen: Sightings, camera: Camera, scale_error: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Refines the motion. Returns it, s, and each probe's miss in standard deviations.

    `scale_error` is σ, the standard deviation of s.
    """
    correction, ratio, prior = np.zeros(len(seen.points)), 0.0, seen.sigma**-2.0
    by_ratio, gain = seen.weights[:, :, 2:], np.ones((3, 1))
    for _ in range(STEPS):
        points = seen.points * np.exp(correction)[:, None]
        sharper = seen._replace(weights=gain * seen.weights)
        miss, by_motion, by_depth = _linearised(motion, points, sharper, camera)
        miss -= ratio * by_ratio[..., 0]
        by_all = np.concatenate([by_motion, by_ratio], axis=2)

        # Each probe is judged at the depth that suits it best.
        best = np.vecdot(by_depth, miss) - prior * correction
        best /= np.vecdot(by_depth, by_depth) + prior
        left = (miss - by_depth * best[:, None]) ** 2
        photo = left[:, 0] + left[:, 1] + prior * (correction + best) ** 2
        trust = 1 / (1 + np.stack([photo / REACH, photo / REACH, left[:, 2]], axis=1))

        # The corrections are eliminated, which leaves seven unknowns.
        weighed, held = trust * by_depth, prior * trust[:, 0]
        stiffness = np.vecdot(weighed, by_depth) + held
        pull = (np.vecdot(weighed, miss) - held * correction) / stiffness
        coupling, rows = np.vecmat(weighed, by_all), by_all.reshape(-1, 7)
        normal = (rows.T * trust.ravel()) @ rows - (coupling.T / stiffness) @ coupling
        wanted = rows.T @ (trust * miss).ravel() - coupling.T @ pull
        normal[6, 6] += scale_error**-2
        wanted[6] -= ratio * scale_error**-2
        change = _solved(normal, wanted)

        correction = np.clip(correction + pull - coupling @ change / stiffness, -1, 1)
        motion, ratio = rigid(change[:3], change[3:6]) @ motion, ratio + change[6]

        misses = np.sqrt((left / gain.T**2).sum(1) + prior * correction**2)
        # Sharp photos that are close together place a probe better, which exposes slow things too.
        typical = np.sqrt(np.median(photo[seen.found])) + 1e-6
        gain[:2] = np.clip(gain[0] * TYPICAL / typical, 1, SHARPEST)
    return motion, ratio, misses


def rigid(turn: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The 4×4 of a rotation vector and a translation."""
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
    return motion


def _linearised(
    motion: np.ndarray, points: np.ndarray, seen: Sightings, camera: Camera
) -> tuple[np.ndarray, ...]:
    """The (N, 3) misses, and how a small turn and shift (N, 3, 6) and δ (N, 3) would close them."""
    turned = points @ motion[:3, :3].T
    moved = turned + motion[:3, 3]
    # Finite differences serve every kind of lens.
    nudge = 1e-6 * np.linalg.norm(moved, axis=1, keepdims=True)
    nudged = moved + nudge * np.eye(4, 3, -1)[:, None]
    there = places(camera, nudged.reshape(-1, 3)).reshape(nudged.shape)
    there = np.where(np.isfinite(there.sum((0, 2)))[:, None], there, seen.places)
    by_shift = seen.weights @ ((there[1:] - there[0]) / nudge).transpose(1, 2, 0)
    by_motion = np.concatenate([np.cross(moved[:, None], by_shift), by_shift], axis=2)
    return np.matvec(seen.weights, seen.places - there[0]), by_motion, np.matvec(by_shift, turned)


def _solved(normal: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Solves normal equations, with a little damping for the unknowns that they leave open."""
    identity = np.eye(normal.shape[-1])
    return np.linalg.solve(normal * (1 + 1e-6 * identity) + 1e-30 * identity, wanted)
