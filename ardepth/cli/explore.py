"""`ardepth explore`."""

import dataclasses
import functools
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from ardepth.captures import open_capture, read_views
from ardepth.captures.sources import FILES, USUAL_SCALES, Sources
from ardepth.cli.options import INPUT_OPTIONS, input_options
from ardepth.io.arrays import split_key
from ardepth.io.calibration import is_typed
from ardepth.io.maps import read_map
from ardepth.runtime.atomic import check_outputs
from ardepth.runtime.cache import enable_compilation_cache
from ardepth.viz.explorer import subject as subjects
from ardepth.viz.explorer.app import Explorer
from ardepth.viz.explorer.display import LOOPBACK, choose, show
from ardepth.viz.explorer.settings import FITTED, Settings, Stage, View
from ardepth.viz.explorer.words import summary

_scene, _view, _where = (
    functools.partial(typer.Option, rich_help_panel=panel)
    for panel in ("Other inputs", "First view", "Display")
)


def _optional_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Like `input_options`, but the command gets None if no input option is given."""
    with_inputs = input_options(command)
    parameters = dict(inspect.signature(with_inputs).parameters)
    parameters["depth"] = parameters["depth"].replace(default=None)

    @functools.wraps(with_inputs)
    def wrapper(**options: Any) -> None:
        if options["depth"] is not None:
            return with_inputs(**options)
        for name in INPUT_OPTIONS:
            if options.pop(name) != parameters[name].default:
                raise ValueError(f"--{name.replace('_', '-')} needs measurements: give --depth")
        command(None, **options)

    wrapper.__signature__ = inspect.Signature([*parameters.values()])  # type: ignore[attr-defined]
    return wrapper


@_optional_inputs
def explore(
    sources: Sources | None,
    truth: Annotated[Path | None, _scene(help="True depth, in the units of --depth.")] = None,
    frame: Annotated[Path | None, _scene(help="An .npz file of priors and depth.")] = None,
    scene: Annotated[
        str | None, _scene(help="A generated scene: room, outdoor, thin or curved.")
    ] = None,
    size: Annotated[str, _scene(help="The generated scene's HEIGHTxWIDTH.")] = "480x640",
    lam: Annotated[str, _view(help=f"λ, or {FITTED}; auto is 1 in the response stage.")] = "auto",
    stage: Annotated[Stage, _view(help="How much of the method runs.")] = "response",
    use_prior: Annotated[str | None, _view(help="The prior's name, if there are several.")] = None,
    pattern: Annotated[str | None, _view(help="measured, or a pattern such as grid.")] = None,
    anchors: Annotated[int | None, _view(help="Keep at most this many measurements.")] = None,
    noise: Annotated[float, _view(help="Relative noise to add to the measurements.")] = 0.0,
    data_weight: Annotated[
        float | None, _view(help="A larger one keeps corrections local.")
    ] = None,
    laplacian_weight: Annotated[
        float | None, _view(help="A larger one smooths the corrections.")
    ] = None,
    remove: Annotated[
        list[str] | None,
        _view(help="Remove the measurements in LEFT,TOP,RIGHT,BOTTOM; repeatable."),
    ] = None,
    seed: Annotated[int, _view(help="Chooses the scene, the pattern and the noise.")] = 0,
    view: Annotated[View, _view(help="The panels that are shown.")] = "overview",
    zoom: Annotated[str | None, _view(help="Magnify the maps: COLUMN,ROW,FACTOR.")] = None,
    select: Annotated[
        str | None,
        _view(help="Highlight pixels: AXIS,FROM,TO,NEAREST,FARTHEST. AXIS is prior or predicted."),
    ] = None,
    display: Annotated[
        Literal["auto", "window", "browser"], _where(help="auto: a window if one can open.")
    ] = "auto",
    host: Annotated[str, _where(help="The address that the server listens on.")] = LOOPBACK,
    port: Annotated[int, _where(help="The server's port; 0 is any free one.")] = 0,
    output: Annotated[Path, _where("--output", "-o", help="Folder for the Save button.")] = Path(),
    save: Annotated[Path | None, _where(help="Write the view to this file and exit.")] = None,
) -> None:
    """See how the response's coordinate changes the fit, on a generated scene or your files."""
    enable_compilation_cache()
    if sum(given is not None for given in (sources, frame, scene)) > 1:
        raise ValueError("give only one of --depth, --frame and --scene")
    if truth and not sources:
        raise ValueError("--truth needs measurements and a prior: give --depth")
    settings = Settings(
        lam=_parse_lam(lam),
        stage=stage,
        use_prior=use_prior,
        pattern=pattern,
        anchors=anchors,
        noise=noise,
        data_weight=data_weight,
        laplacian_weight=laplacian_weight,
        remove=tuple(_whole_numbers("--remove", box, "10,20,90,80") for box in remove or ()),
        seed=seed,
        view=view,
        zoom=_parse_list(zoom),
        select=_parse_list(select),
    )
    where = choose("none" if save else display)
    others = [split_key(name)[0] for name in (truth, frame) if name]
    check_outputs([save] if save else [], others + (sources.files() if sources else []))
    if sources:
        subject = _load(sources, truth)
    elif frame:
        subject = subjects.from_file(frame)
    else:
        subject = subjects.from_scene(
            scene or "room", _whole_numbers("--size", size, "480x640"), seed
        )

    print("Fitting; the first run at an image size also compiles.", file=sys.stderr)
    explorer = Explorer(subject, settings, output)
    if save:
        explorer.save_figure(save)
        print(f"{save}: {summary(explorer.outcome)}")
    else:
        show(explorer, where, host, port)
        print(f"To return to this view: {explorer.command()}")


def _load(sources: Sources, truth: Path | None) -> subjects.Subject:
    if open_capture(sources).many:
        raise ValueError(f"{sources.depth}: the explorer takes one frame's file")
    [view] = read_views(**vars(sources))
    assert view.prior
    true = read_map(truth) if truth else None
    if not sources.depth_scale and (view.integer or (true is not None and true.dtype.kind != "f")):
        raise ValueError(
            f"{sources.depth if view.integer else truth}: holds integers, and the explorer shows "
            f"metres, so give --depth-scale, its units per metre: usually {USUAL_SCALES}"
        )
    for note in view.notes:
        print(f"warning: {note}", file=sys.stderr)
    subject = subjects.from_arrays(
        view.prior.values,
        view.sparse,
        None if true is None else true / np.float32(sources.depth_scale or 1),
        prior_kind=view.prior.kind,
        rgb=view.rgb,
        intrinsics=view.camera.matrix if view.camera else None,
        keep_zeros=view.keep_zeros,
        name=Path(sources.depth).name,
    )
    options = [f"--truth={truth.absolute()}"] if truth else []
    for field in dataclasses.fields(sources):
        value, flag = getattr(sources, field.name), "--" + field.name.replace("_", "-")
        if value != field.default:
            file = field.name in FILES and not is_typed(value)
            options.append(
                flag if value is True else f"{flag}={Path(value).absolute() if file else value}"
            )
    return dataclasses.replace(subject, source=tuple(options))


def _parse_lam(text: str) -> Any:
    try:
        return None if text == FITTED else text if text == "auto" else float(text)
    except ValueError:
        raise ValueError(f"--lam takes a number or {FITTED}, not {text!r}") from None


def _parse_list(text: str | None) -> Any:
    """The parts between commas, as numbers where they are. `Settings` checks them."""
    number = re.compile(r"-?\d*\.?\d+(e[-+]?\d+)?").fullmatch
    return None if text is None else tuple(float(w) if number(w) else w for w in text.split(","))


def _whole_numbers(option: str, text: str, example: str) -> Any:
    """The numbers in `text`, which must be laid out like `example`."""
    if not re.fullmatch(re.sub(r"\d+", r"\\d+", example), text):
        raise ValueError(f"{option} takes whole numbers such as {example}, not {text!r}")
    return tuple(map(int, re.findall(r"\d+", text)))
