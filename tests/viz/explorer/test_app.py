import shlex
from typing import get_args

import jax
import numpy as np
import pytest
import typer
from matplotlib.backend_bases import KeyEvent, MouseButton, MouseEvent
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

import ardepth
from ardepth.api import Method
from ardepth.cli.explore import explore as command
from ardepth.evaluation.metrics import absrel, nmed
from ardepth.evaluation.patterns import observe
from ardepth.priors import Prior
from ardepth.viz.explorer.readout import summary
from ardepth.viz.explorer.study import rehearse
from ardepth.viz.explorer.subject import from_arrays, from_file, to_file


def mouse(place, *points, release=True):
    """Presses at the first point and drags through the others, in `data` or `area` coordinates."""
    canvas, transform = place
    events = [("button_press_event", points[0]), *(("motion_notify_event", p) for p in points[1:])]
    for name, point in events + [("button_release_event", points[-1])] * release:
        event = MouseEvent(name, canvas, *transform.transform(point), MouseButton.LEFT)
        canvas.callbacks.process(name, event)


def data(ax):
    return ax.figure.canvas, ax.transData


def area(ax):
    return ax.figure.canvas, ax.transAxes


def press(explorer, button):
    mouse(area(explorer.controls.buttons[button].ax), (0.5, 0.5))


def pick(explorer, field, name):
    radio = explorer.controls.choices[field]
    (label,) = (label for label in radio.labels if label.get_text() == name)
    mouse(area(radio.ax), np.add(label.get_position(), (0.05, 0)))


def pixels(explorer):
    return np.array(explorer.figure.canvas.buffer_rgba()).astype(int)


def invoke(*words):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False).stdout


@pytest.fixture
def arrays(room):
    truth = room.frame.depth
    return room.frame.priors["warped"].values, observe(truth, "random500").sparse, truth


def test_the_stages_are_the_librarys_methods(explorer, room):
    truth, prior = room.frame.depth, room.frame.priors["log-like"].values
    sparse, scored = observe(truth, "central")
    pick(explorer, "use_prior", "log-like")
    pick(explorer, "pattern", "central")
    press(explorer, "Fit λ")
    for stage in get_args(Method):
        pick(explorer, "stage", stage)
        depth = ardepth.complete(prior, sparse, method=stage, prior_kind="depth").depth
        np.testing.assert_allclose(explorer.outcome.depth, depth, rtol=2e-3)
        scores = explorer.outcome.scores
        assert scores.absrel == pytest.approx(absrel(depth, truth, scored), rel=0.01)
        assert scores.nmed == pytest.approx(nmed(depth, truth, scored, room.frame.intrinsics), 0.01)
        assert ("response of its own" in explorer.readout.hint.get_text()) == (stage == "default")


def test_a_control_that_is_idle_in_a_stage_switches_to_the_papers(explorer):
    before = explorer.set(pattern="outer", stage="paper").scores.absrel
    explorer.set(stage="response")
    mouse(data(explorer.controls.sliders["data_weight"].ax), (0, 0.5))
    assert explorer.outcome.settings.stage == "paper" and explorer.outcome.scores.absrel > before
    explorer.set(stage="default")
    KeyEvent("key_press_event", explorer.figure.canvas, "left")._process()
    assert (explorer.outcome.settings.stage, explorer.outcome.settings.lam) == ("paper", 0.9)


@pytest.mark.parametrize("stage", ["paper", "default"])
def test_dragging_compiles_nothing_and_keeps_the_colour_scales(explorer, stage):
    rehearse(explorer.outcome)
    explorer.set(stage=stage)
    images = [image for ax in explorer.pictures.axes for image in ax.images]
    scales, events, errors = [image.get_clim() for image in images], [], set()

    def listener(event, duration_secs, **_):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        for slider in reversed(explorer.controls.sliders.values()):  # λ, the last, leaves the stage
            mouse(area(slider.ax), (0.3, 0.5), (0.8, 0.5))
            errors.add(explorer.outcome.scores.absrel)
        assert not [event for event in events if "compile" in event]
        jax.jit(lambda x: x + 1)(1)
        assert events, "the listener hears a compilation"
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)
    assert len(errors) == 5 and scales == [image.get_clim() for image in images]


def test_redrawing_what_moves_gives_the_picture_of_a_full_draw(explorer):
    def differing():
        canvas, quick = explorer.figure.canvas, pixels(explorer)
        Figure.draw(explorer.figure, canvas.get_renderer())
        return np.mean(np.abs(pixels(explorer) - quick) > 100)

    first = pixels(explorer)
    mouse(data(explorer.controls.sliders["lam"].ax), (1, 0.5), (-2, 0.5))
    assert np.mean(pixels(explorer) != first) > 0.05 and differing() < 1e-4
    pick(explorer, "stage", "paper")
    assert differing() < 1e-4
    mouse(area(explorer.controls.sliders["anchors"].ax), (0.9, 0.5), (0.6, 0.5), release=False)
    assert explorer.outcome.trial.pixels.size < 40 and differing() < 1e-4


def test_fewer_anchors_are_a_subset_and_noise_has_the_chosen_size(explorer, room):
    many = explorer.set(pattern="random500").trial.sparse
    few = explorer.set(anchors=300, noise=0.05).trial.sparse
    assert np.count_nonzero(few) == 300 and (many[few > 0] > 0).all()
    assert np.std(few[few > 0] / many[few > 0]) == pytest.approx(0.05, rel=0.15)
    press(explorer, "Reset")
    assert np.array_equal(explorer.outcome.trial.sparse, many)


def test_a_box_on_a_scatter_plot_lights_up_its_pixels(explorer, room):
    ax = explorer.plots.agreement
    mouse(data(ax), (ax.get_xlim()[0] + 0.1, 4), (8, 5))
    depths, measured = (
        room.frame.depth.flat[explorer.selected],
        explorer.outcome.trial.case.measured,
    )
    assert depths.min() > 3.9 and depths.max() < 5.1
    assert depths.size >= np.sum((measured > 4.1) & (measured < 4.9)) > 100
    for ax in explorer.pictures.axes:
        columns, rows = ax.lines[-1 if ax is not explorer.pictures.axes[0] else -2].get_data()
        assert np.array_equal(room.frame.depth[rows, columns], depths)
    mouse(area(explorer.plots.agreement), (0.9, 0.1))
    assert explorer.selected.size == 0


def test_a_wait_for_the_compiler_is_announced_first(explorer, monkeypatch):
    notes, tell = [], explorer.readout.tell
    monkeypatch.setattr(explorer.readout, "tell", lambda note: (notes.append(note), tell(note)))
    for stage in ("paper", "response", "paper"):
        pick(explorer, "stage", stage)
    assert ["compiles" in note for note in notes] == [True] + [False] * (len(notes) - 1)


def test_removing_every_anchor_is_refused_in_words(explorer):
    before = explorer.outcome
    mouse(area(explorer.pictures.axes[0]), (0.01, 0.01), (0.99, 0.99))
    assert explorer.outcome is before
    assert explorer.readout.note.get_text() == "Not changed: no anchor is left"


def test_without_truth_it_scores_anchors_that_the_fit_never_saw(arrays):
    prior, sparse, _ = arrays
    explorer = ardepth.explore(prior, sparse, prior_kind="depth", stage="paper", display="none")
    outcome = explorer.outcome
    held = (sparse > 0) & (outcome.trial.sparse == 0)
    assert held.sum() == 100 and np.isnan(outcome.scores.nmed)
    assert outcome.scores.absrel == pytest.approx(absrel(outcome.depth, sparse, held))
    assert outcome.scores.absrel > 1e-3
    assert "no ground truth: scored on 100 held-out anchors" in explorer.readout.caption.get_text()


def test_a_coarse_grid_becomes_points_at_its_cells_centres(arrays):
    prior, _, truth = arrays
    grid = truth[4::8, 4::8]
    explorer = ardepth.explore(prior, grid, truth=truth, prior_kind="depth", display="none")
    sparse = explorer.outcome.trial.sparse
    assert np.array_equal(sparse[4::8, 4::8], grid) and np.count_nonzero(sparse) == grid.size


def test_a_saved_command_reproduces_the_view_of_arrays(arrays, tmp_path):
    prior, sparse, truth = arrays
    name, folder = r"it's $\bad{$ <b>", tmp_path / "a folder"
    explorer = ardepth.explore(
        {"other": prior**2, name: prior}, sparse, truth=truth, prior_kind="depth",
        display="none", output=folder, use_prior=name, lam=None, stage="paper", anchors=200,
        noise=0.02, data_weight=1e-4, laplacian_weight=0.1, remove=[(5, 6, 50, 60)], seed=3,
    )  # fmt: skip
    press(explorer, "Save")
    press(explorer, "Save")
    assert (folder / "explorer-2.png").exists()
    words = shlex.split((folder / "explorer-1.png.txt").read_text())
    assert words[:2] == ["ardepth", "explore"]
    printed = invoke(*words[2:], "--save", tmp_path / "again.png")
    assert summary(explorer.outcome) in printed
    with (
        Image.open(tmp_path / "again.png") as again,
        Image.open(folder / "explorer-1.png") as first,
    ):
        # Only the caption differs, by the file's name.
        assert np.array_equal(np.asarray(again)[100:, :1500], np.asarray(first)[100:, :1500])


def test_the_command_takes_the_inputs_of_complete(arrays, tmp_path, monkeypatch):
    prior, sparse, truth = arrays
    monkeypatch.chdir(tmp_path)
    np.save("prior.npy", prior)
    np.save("truth.npy", 1000 * truth)
    Image.fromarray(np.rint(1000 * sparse).astype(np.uint16)).save("depth.png")
    opened = []
    monkeypatch.setattr("ardepth.cli.explore.show", lambda explorer, *_: opened.append(explorer))
    files = ["--prior=prior.npy", "--depth=depth.png", "--depth-scale=1000", "--prior-kind=depth"]
    printed = invoke(*files, "--truth=truth.npy", "--display=browser")
    calibrated = ardepth.fit_response(prior, sparse, lam=1, prior_kind="depth")(prior)
    error = absrel(calibrated, truth, sparse == 0)
    assert opened[0].outcome.scores.absrel == pytest.approx(error, rel=1e-3)

    with pytest.raises(ValueError, match="would overwrite the input"):
        invoke(*files, "--save=depth.png")
    monkeypatch.chdir("/")
    invoke(*shlex.split(printed.partition("ardepth explore")[2]), "--display=browser")
    assert opened[1].outcome.scores.absrel == opened[0].outcome.scores.absrel


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--lam=steep", "--lam takes a number"),
        ("--lam=11", "lam must be one number from -10 to 10"),
        ("--noise=nan", "noise must be"),
        ("--anchors=0", "anchors must be"),
        ("--remove=1,2,3", "--remove takes whole numbers"),
        ("--remove=9,9,3,3", "left, top, right, bottom"),
        ("--size=0x9", "at least 16 pixels"),
        ("--size=96x128 --pattern=spiral", "pattern must be one of"),
        ("--size=96x128 --use-prior=none", "use_prior must be one of"),
        ("--size=96x128 --save=view.doc", "must end in one of"),
        ("--size=96x128 --port=70000", "port must be"),
        ("--prior=prior.npy", "--prior needs measurements"),
        ("--truth=truth.npy", "--truth needs"),
        ("--frame=a.npz --scene=room", "only one of"),
        (f"--frame={shlex.quote(__file__)}", "not an .npz frame"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        invoke(*shlex.split(options), "--display=browser")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sparse": None}, "needs a prior, and measurements or true depth"),
        ({"sparse": np.zeros((96, 128))}, "sparse has no positive"),
        ({"sparse": np.pad(np.ones((1, 3)), ((0, 95), (0, 125)))}, "at least 4"),
        ({"truth": np.ones((5, 5))}, "shape"),
        ({"prior": np.full((96, 128), np.nan)}, "the prior has no"),
        ({"rgb": np.ones((96, 128))}, "rgb must have shape"),
        ({"intrinsics": np.zeros((3, 3))}, "intrinsics must be"),
        ({"display": "notebook"}, "only works inside Jupyter"),
    ],
)
def test_bad_arrays_name_their_cause(arrays, change, cause):
    with pytest.raises(ValueError, match=cause):
        ardepth.explore(**{"prior": arrays[0], "sparse": arrays[1], "display": "none"} | change)


def test_saved_arrays_state_their_version_and_version_1_opens(tmp_path):
    depth, path = np.float32(np.linspace(1, 3, 12).reshape(3, 4)), tmp_path / "a.npz"
    first = {"depth": depth, "K": np.eye(3), "sparse": depth, "disparity_prior_prior": 1 / depth}
    np.savez_compressed(path, **first)
    to_file(from_file(path), path)
    with np.load(path) as saved:
        assert saved["format_version"] == 2 and str(saved["ardepth_version"])[0].isdigit()
        assert all((saved[name] == values).all() for name, values in first.items())
    assert from_file(path).frame.priors["prior"].kind == "disparity"
    np.savez(path, **first, format_version=3)
    with pytest.raises(ValueError, match="a.npz: .* newer ardepth"):
        from_file(path)


def test_a_models_prior_can_be_explored():
    depth = np.linspace(1, 3, 12).reshape(3, 4)
    subject = from_arrays({"model": Prior(1 / depth, "disparity")}, depth, None)
    assert subject.frame.priors["model"].kind == "disparity"
