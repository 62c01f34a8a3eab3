"""An interactive view of why the response's coordinate matters. See docs/explorer.md."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jax.typing import ArrayLike

from ardepth.problem.choices import check_choice
from ardepth.problem.prior import Prior, PriorKind
from ardepth.viz.explorer.app import Explorer
from ardepth.viz.explorer.display import LOOPBACK, Display, choose, show
from ardepth.viz.explorer.settings import Settings
from ardepth.viz.explorer.subject import from_arrays, from_scene

__all__ = ["Explorer", "Settings", "explore"]


def explore(
    prior: ArrayLike | Mapping[str, ArrayLike | Prior] | None = None,
    sparse: ArrayLike | None = None,
    *,
    truth: ArrayLike | None = None,
    prior_kind: PriorKind = "auto",
    valid: ArrayLike | None = None,
    rgb: ArrayLike | None = None,
    keep_zeros: bool = False,
    intrinsics: ArrayLike | None = None,
    scene: str = "room",
    size: tuple[int, int] = (480, 640),
    display: Display = "auto",
    host: str = LOOPBACK,
    port: int = 0,
    output: str | Path = ".",
    **settings: Any,
) -> Explorer:
    """Opens the explorer on these arrays or, with none, on a generated scene.

    In a window or a browser it returns when the window is closed or at Ctrl+C.

    Args:
        prior: (H, W), as for `complete`; or several by name.
        sparse: (H, W) measurements in metres. Without `truth`, a fifth are held out for scoring.
        truth: (H, W) true depth in metres, to score against and to draw patterns from.
        prior_kind, valid, keep_zeros: as for `complete`.
        rgb: the (H, W, 3) photo, which is drawn under the measurements.
        intrinsics: the 3×3 camera matrix, for normals; else a centred one is assumed.
        scene, size: the generated scene.
        display: "auto" takes the notebook if in one, else a window if one can open, else a
            browser. "none" shows nothing, for scripts that call `set` and `save`.
        host, port: where the browser's server listens; port 0 is any free one.
        output: the folder that the Save button writes to.
        **settings: the first view, as fields of `Settings`.
    """
    check_choice("display", display, Display)
    first, display = Settings(**settings), choose(display)
    if all(array is None for array in (prior, sparse, truth, valid, rgb, intrinsics)):
        subject = from_scene(scene, size, first.seed)
    else:
        extras: dict[str, Any] = {"valid": valid, "rgb": rgb, "intrinsics": intrinsics}
        priors = {} if prior is None else prior
        subject = from_arrays(
            priors, sparse, truth, prior_kind=prior_kind, keep_zeros=keep_zeros, **extras
        )
    explorer = Explorer(subject, first, Path(output))
    show(explorer, display, host, port)
    return explorer
