"""A generated sequence: a camera that moves through a textured scene, with exact depth."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ardepth.problem.camera import default_intrinsics
from ardepth.synthetic.layouts import FLOOR, SCENES
from ardepth.synthetic.priors import simulate_prior
from ardepth.synthetic.raycast import cast, ellipsoid, pixel_rays, rotation
from ardepth.synthetic.textures import mottle

_SKY_COLOUR = (0.62, 0.78, 0.95)
_TO_LIGHT = np.array([-0.4, -0.7, -0.6], np.float32)
# The camera's x, y, z, yaw and pitch each swing about a middle, by a reach, at radians a frame.
_MIDDLE = np.array([0, 0, -0.4, 0, 0.15])
_REACH = np.array([1.2, 0.15, 0.8, 0.15, 0.04])
_RATE = np.array([0.035, 0.08, 0.027, 0.05, 0.07])


@dataclasses.dataclass(frozen=True)
class Shot:
    """One frame of a generated sequence."""

    depth: np.ndarray  # (H, W), true, in metres; 0 for the sky
    rgb: np.ndarray  # (H, W, 3) uint8
    intrinsics: np.ndarray  # (3, 3)
    pose: np.ndarray  # (4, 4), camera to world
    prior: np.ndarray  # (H, W) simulated relative depth; 0 for the sky
    moving: np.ndarray  # (H, W), True on the moving object


def generate_sequence(
    count: int,
    size: tuple[int, int] = (480, 640),
    *,
    scene: str = "room",
    moving: bool = False,
    speed: float = 1.0,
    seed: int = 0,
) -> Iterator[Shot]:
    """Yields `count` frames, each made when it is asked for.

    Part of the prior's error stays with each object. The rest, its scale and its response are
    drawn anew for every frame, so it flickers as a network's output does.

    Args:
        count, size: how many frames, and their height and width.
        scene: one of SCENES.
        moving: adds a figure that walks to and fro, by up to 10 cm a frame at a speed of 1.
        speed: at 1 the camera moves about 3 cm a frame, on a path that stays in the scene.
        seed: chooses the layout, the path and the errors, the same at every size.
    """
    if scene not in SCENES:
        raise ValueError(f"scene must be one of {tuple(SCENES)}, not {scene!r}")
    rng = np.random.default_rng(seed)
    still = SCENES[scene](rng)
    figure = len(still)  # its label
    colours = rng.uniform(0.45, 0.95, (figure + 2, 3)).astype(np.float32)
    offsets = np.exp(0.025 * rng.standard_normal(figure + 2), dtype=np.float32)
    phases = np.r_[0, rng.uniform(0, 2 * np.pi, 4)]
    intrinsics = default_intrinsics(size)

    def shot(number: int) -> Shot:
        *position, yaw, pitch = _MIDDLE + _REACH * np.sin(_RATE * speed * number + phases)
        pose = np.eye(4)
        pose[:3] = np.c_[rotation(yaw - 0.15 * position[0], pitch), position]
        centre = np.array([-1.1 * np.sin(0.09 * speed * number - 0.7), FLOOR - 0.8, 1.9])
        shapes = still + [ellipsoid(list(centre), (0.24, 0.8, 0.18))] * moving
        depth, labels = cast(shapes, size, intrinsics, pose)
        on_figure = (labels == figure) & (depth > 0)

        points = depth * pixel_rays(size, intrinsics, pose)
        points += np.array(position, np.float32)[:, None, None]
        points -= on_figure * centre.astype(np.float32)[:, None, None]  # its texture goes with it
        rgb = colours[labels] * _brightness(points, seed)[..., None]
        rgb[depth == 0] = _SKY_COLOUR

        flicker = np.random.default_rng([seed, number])
        prior = flicker.lognormal(0, 0.1) * simulate_prior(
            depth * offsets[labels],
            lam=flicker.normal(-0.5, 0.1),
            labels=labels,
            drift=0.03,
            object_offset=0.02,
            seed=int(flicker.integers(2**32)),
        )
        return Shot(depth, (255 * rgb).astype(np.uint8), intrinsics.copy(), pose, prior, on_figure)

    return map(shot, range(count))


def _brightness(points: np.ndarray, seed: int) -> np.ndarray:
    """From 0 to 1, of a matt and mottled surface through these (3, H, W) points."""
    down, right = np.gradient(points, axis=(1, 2))
    normal = np.cross(down, right, axis=0)
    area = np.linalg.norm(normal, axis=0) + 1e-20
    facing = np.einsum("c,chw->hw", _TO_LIGHT, normal) / area
    return (0.8 + 0.19 * facing) * (0.65 + 0.35 * mottle(points, np.sqrt(area), seed))
