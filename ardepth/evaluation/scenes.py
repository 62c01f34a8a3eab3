"""Generated scenes at any size, with exact depth and a simulated prior."""

import numpy as np

from ardepth.evaluation.frames import Frame
from ardepth.evaluation.metrics import normals
from ardepth.problem.camera import default_intrinsics
from ardepth.problem.prior import Prior
from ardepth.synthetic.layouts import SCENES
from ardepth.synthetic.priors import simulate_prior
from ardepth.synthetic.raycast import cast, rotation

_SKY_COLOUR = (0.62, 0.78, 0.95)


def generate_scene(
    kind: str = "room", size: tuple[int, int] = (480, 640), *, seed: int = 0, lam: float = -0.5
) -> Frame:
    """One of SCENES, whose prior "simulated" is affine to depth in the coordinate `lam`.

    Sky has neither true depth nor a prediction. A seed gives the same scene at every size.
    """
    if kind not in SCENES:
        raise ValueError(f"scene must be one of {tuple(SCENES)}, not {kind!r}")
    rng = np.random.default_rng(seed)
    shapes = SCENES[kind](rng)
    pose = rotation(rng.uniform(-0.2, 0.2), 0.03 if kind == "outdoor" else rng.uniform(0.1, 0.2))
    intrinsics = default_intrinsics(size)
    depth, labels = cast(shapes, size, intrinsics, pose)

    colours = np.vstack([rng.uniform(0.5, 0.95, (len(shapes), 3)), _SKY_COLOUR])
    facing = np.tensordot((-0.4, -0.7, -0.6), normals(depth, intrinsics), 1)
    light = np.where(depth > 0, 0.65 + 0.35 * np.nan_to_num(facing), 1)
    rgb = (255 * colours[labels] * light[..., None].clip(0, 1)).astype(np.uint8)

    prior = Prior(simulate_prior(depth, lam=lam, labels=labels, seed=seed), "depth")
    return Frame(f"simulated_{kind}/{seed:04d}", depth, intrinsics, {"simulated": prior}, rgb)
