"""Estimates the camera's motion between two frames, from their photos and completed depth.

From a first guess, `probes` finds patches of the first photo in the second, and `adjustment` fits
the motion to them. A better motion makes the photos more alike, so the two steps take turns. The
result stands only if enough of the patches that should be in view confirm it.
"""

from collections.abc import Callable

import numpy as np

from ardepth.sequence.adjustment import adjusted, consensus, rigid
from ardepth.sequence.probes import Probes, depth_error, places, surface
from ardepth.sequence.witness import Witness, opencv

ROUNDS = 5  # a motion that has not settled by then is not trusted
SETTLED = 1.0  # pixels; a round that moves the typical probe by less is the last
FEWEST = 15  # the fewest found probes to which a motion is fitted
ENOUGH = 40  # probes that must confirm it, of about 350
LEAST = 0.3  # the least share of the textured probes in view that must confirm it
SURE = 0.6  # with this share no other guess is tried
CLOSE = 0.8  # photos that correlate this well suggest that the camera has hardly moved
FEATURES = 500


def measure_motion(before: Witness, after: Witness) -> np.ndarray | None:
    """The 4×4 from one camera's frame to the other's, or None if the photos do not show it.

    `before` needs a depth. That of `after` is used where it has one.
    """
    if before.grey is None or after.grey is None or not before.depth.any():
        return None
    guesses: list[Callable] = [_by_features, lambda *_: np.eye(4)]
    probes, best, most = Probes(before), None, LEAST
    for guess in reversed(guesses) if _close(before.grey, after.grey) else guesses:
        if (start := guess(before, after)) is not None:
            motion, share = _refined(start, probes, before, after)
            if share > most:
                best, most = motion, share
        if most > SURE:
            break
    return best


def _refined(
    motion: np.ndarray, probes: Probes, before: Witness, after: Witness
) -> tuple[np.ndarray, float]:
    """The motion near a guess, and the share of the textured probes in view that confirm it."""
    errors = depth_error(before), depth_error(after)
    for number in range(ROUNDS):
        seen, start = probes.seen_in(after, motion), motion
        if np.count_nonzero(seen.found) < FEWEST:
            return motion, 0
        if number == 0:
            motion = consensus(motion, seen, after.camera)
        motion, ratio, misses = adjusted(motion, seen, after.camera, np.hypot(*errors) / 2)
        old, new = (
            places(after.camera, seen.points[seen.found] @ m[:3, :3].T + m[:3, 3])[:, :2]
            for m in (start, motion)
        )
        if np.mean(np.linalg.norm(new - old, axis=1) < SETTLED) > 0.5:
            break
    else:
        return motion, 0
    # The translation has the first depth's scale. Move it towards the second's, by their errors.
    motion[:3, 3] *= np.exp(ratio * errors[0] ** 2 / (errors[0] ** 2 + errors[1] ** 2))
    confirmed = np.count_nonzero(seen.found & (misses < 3))
    share = confirmed / np.count_nonzero(seen.textured)
    return motion, share if confirmed >= ENOUGH else 0


def _by_features(before: Witness, after: Witness) -> np.ndarray | None:
    """A guess from ORB features, which are found again after a long step."""
    cv2 = opencv()
    orb = cv2.ORB_create(FEATURES, nlevels=3, edgeThreshold=12, patchSize=21, fastThreshold=10)
    (here, ours), (there, theirs) = (
        orb.detectAndCompute(cv2.equalizeHist(frame.grey), None) for frame in (before, after)
    )
    if not here or not there:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(ours, theirs)
    pixels = np.array([here[m.queryIdx].pt + there[m.trainIdx].pt for m in matches])
    depth = np.exp(surface(before, pixels[:, :2])[0])
    points = before.camera.lift(pixels[:, 0], pixels[:, 1], depth)
    rays = after.camera.lift(pixels[:, 2], pixels[:, 3], np.ones(len(pixels)))
    usable = np.isfinite(points[:, 0]) & (rays[:, 2] > 0.3)  # a panorama also looks backwards
    if np.count_nonzero(usable) < FEWEST:
        return None
    # Plain RANSAC ends with an EPnP fit, which goes far astray when the points lie on a floor.
    usac, focal = cv2.UsacParams(), after.camera.matrix[0, 0]
    usac.maxIterations, usac.threshold = 300, 4
    straight, matrix = focal * rays[usable, :2] / rays[usable, 2:], np.diag([focal, focal, 1.0])
    found, _, turn, shift, _ = cv2.solvePnPRansac(
        points[usable], straight.astype(np.float32), matrix, None, params=usac
    )
    return rigid(turn.ravel(), shift.ravel()) if found and np.isfinite(turn + shift).all() else None


def _close(a: np.ndarray, b: np.ndarray) -> bool:
    cv2 = opencv()
    a, b = (cv2.resize(photo, (40, 30)) for photo in (a, b))
    return bool(cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED).item() > CLOSE)
