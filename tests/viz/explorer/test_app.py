import shlex
from typing import get_args

import jax
import numpy as np
import pytest
import typer
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

import ardepth
from ardepth.api import Method
from ardepth.cli.explore import explore as command
from ardepth.evaluation.metrics import absrel, nmed
from ardepth.evaluation.patterns import PATTERNS, observe
from ardepth.priors import Prior
from ardepth.viz.explorer import Explorer, Settings, words
from ardepth.viz.explorer.session import Session
from ardepth.viz.explorer.settings import View
from ardepth.viz.explorer.study import rehearse
from ardepth.viz.explorer.subject import from_arrays, from_file, to_file


def pick(session, name, value):
    session.on_pick(name, session.state()["controls"][name]["stops"].index(value))


def draw(explorer):
    explorer.figure.canvas.draw()
    return np.array(explorer.figure.canvas.buffer_rgba()).astype(int)


def invoke(*words):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False).stdout


@pytest.fixture
def arrays(room):
    return room.priors["warped"].values, observe(room.truth, "random500").sparse, room.truth


def test_the_stages_are_the_librarys_methods(explorer, session, room):
    truth, prior = room.truth, room.priors["log-like"].values
    sparse, scored = observe(truth, "central")
    pick(session, "use_prior", "log-like")
    pick(session, "pattern", "central")
    assert "λ held at 1.00 · a grid with none in the centre" in session.state()["caption"]
    for stage in get_args(Method):
        pick(session, "stage", stage)
        out = ardepth.complete(prior, sparse, method=stage, prior_kind="depth")
        np.testing.assert_allclose(explorer.outcome.depth, out.depth, rtol=2e-3)
        assert explorer.outcome.lam == pytest.approx(float(out.response.lam), abs=0.01)
        scores = explorer.outcome.scores
        assert scores.absrel == pytest.approx(absrel(out.depth, truth, scored), rel=0.01)
        assert scores.nmed == pytest.approx(nmed(out.depth, truth, scored, room.intrinsics), 0.01)
        depth = explorer.set(view="compare").compared[stage].depth
        np.testing.assert_allclose(depth, out.depth, rtol=2e-3)
        explorer.set(view="overview")
    assert set(PATTERNS) < set(words.PATTERNS)


def test_a_control_that_is_idle_in_a_stage_switches_to_the_papers(explorer, session):
    before = explorer.set(pattern="outer", stage="paper").depth
    explorer.set(stage="response")
    pick(session, "data_weight", 1.0)
    assert explorer.outcome.settings.stage == "paper" and (explorer.outcome.depth != before).any()
    assert explorer.set(view="uncertainty").settings.stage == "default"
    pick(session, "lam", -1)
    assert "the paper's method, λ held at −1.00" in session.state()["caption"]


@pytest.mark.parametrize("stage", ["paper", "default"])
def test_dragging_compiles_nothing_and_keeps_the_colour_scales(explorer, session, room, stage):
    def scales():
        return [image.get_clim() for ax in explorer.figure.pictures for image in ax.images]

    def listener(event, duration_secs, **_):
        events.append(event)

    rehearse(room, Settings())
    explorer.set(stage=stage)
    draw(explorer)
    before, events, errors = scales(), [], set()
    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        for name in ("laplacian_weight", "data_weight", "noise", "anchors", "lam"):
            assert "figure" in session.reply([["pick", name, 15]])
            errors.add(explorer.outcome.scores.absrel)
        assert not [event for event in events if "compile" in event]
        jax.jit(lambda x: x + 1)(1)
        assert events, "the listener hears a compilation"
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)
    assert len(errors) == 5 and scales() == before


def test_redrawing_what_moves_gives_the_picture_of_a_full_draw(explorer, session):
    first, canvas = draw(explorer), explorer.figure.canvas
    for name, index in (("lam", 40), ("anchors", 20)):
        session.on_pick(name, index)
        quick = draw(explorer)
        canvas.get_renderer().clear()
        Figure.draw(explorer.figure, canvas.get_renderer())
        assert np.mean(quick != first) > 0.05
        assert np.mean(np.abs(np.asarray(canvas.buffer_rgba()) - quick) > 100) < 1e-4
    assert session.state()["outdated"] and not session.reply([["rest"]])["outdated"]


@pytest.mark.parametrize("view", get_args(View)[1:])
def test_the_readout_gives_the_values_under_the_pointer(explorer, session, room, at, view):
    outcome = explorer.set(view=view, stage="default", pattern="random20", zoom=(64, 48, 1.2))
    draw(explorer)
    row, column = next(p for p in np.argwhere(outcome.trial.sparse) if all(abs(p - (48, 64)) < 35))
    prior, truth = room.priors["warped"].values, room.truth[row, column]
    out = ardepth.complete(prior, outcome.trial.sparse, prior_kind="depth")
    sigma = ardepth.uncertainty(out, outcome.trial.sparse).sigma[row, column]
    for ax, picture in explorer.figure.pictures.items():
        state = session.reply([["move", *at(ax, column, row)]])
        assert state["readout"].startswith(
            f"column {column}, row {row} · prior {prior[row, column]:.4g} · "
            f"measurement {truth:.3f} m · truth {truth:.3f} m"
        )
        assert f" {out.depth[row, column]:.3f} m, error " in state["readout"]
        assert state["readout"].endswith(f"σ {100 * sigma:.1f}%")
        assert state["help"].startswith(words.HELP[picture.name])


def test_the_plots_agree_with_the_scores_and_keep_their_points_in_view(explorer):
    outcome = explorer.set(pattern="cutoff", lam=None)
    draw(explorer)
    (star,) = (line for line in explorer.figure.plots.sweep.lines if line.get_label() == "fitted")
    assert star.get_xydata()[0] == pytest.approx([outcome.lam, outcome.scores.absrel])
    predicted = explorer.set(lam=-10).dots("predicted")[1]
    draw(explorer)
    left, right = explorer.figure.plots.agreement.get_xlim()
    assert np.mean((left <= predicted) & (predicted <= right)) > 0.99
    assert np.mean(predicted < outcome.dots("predicted")[2].min()) > 0.1, "far from the identity"


def test_fewer_anchors_are_a_subset_and_reset_restores_the_first_view(room):
    first = Settings(pattern="random500", anchors=300, noise=0.05)
    explorer = Explorer(room, first)
    session, few = Session(explorer), explorer.outcome.trial.sparse
    many = explorer.set(anchors=None, noise=0, lam=2, stage="paper").trial.sparse
    assert np.count_nonzero(few) == 300 and (many[few > 0] > 0).all()
    assert np.std(few[few > 0] / many[few > 0]) == pytest.approx(0.05, rel=0.15)
    session.on_button("reset")
    assert explorer.outcome.settings == first


def test_a_box_on_a_scatter_plot_lights_up_its_pixels(explorer, session, room, at):
    draw(explorer)
    ax = explorer.figure.plots.agreement
    session.reply(
        [["press", *at(ax, ax.get_xlim()[0] + 0.1, 4), False], ["release", *at(ax, 8, 5)]]
    )
    depths, measured = (
        room.truth.flat[explorer.outcome.selected],
        explorer.outcome.dots("predicted")[2],
    )
    assert depths.min() > 3.9 and depths.max() < 5.1
    assert depths.size >= np.sum((measured > 4.1) & (measured < 4.9)) > 100
    for map_ax in explorer.figure.pictures:
        columns, rows = map_ax.lines[0].get_data()
        assert np.array_equal(room.truth[rows, columns], depths)
    session.reply([["press", *at(ax, 8, 4), False], ["release", *at(ax, 8, 4)]])
    assert explorer.outcome.selected.size == 0


def test_a_failed_action_is_a_note_and_the_next_one_works(explorer, session, at, monkeypatch):
    draw(explorer)
    before, ax = explorer.outcome, next(iter(explorer.figure.pictures))
    state = session.reply([["press", *at(ax, 0, 0), False], ["release", *at(ax, 500, 500)]])
    assert explorer.outcome is before and state["note"] == "Not done: no measurement is left"
    monkeypatch.setattr(explorer, "save", lambda path: 1 / 0)
    assert "ZeroDivisionError" in session.reply([["button", "save"]])["note"]
    state = session.reply([["button", "fit"]])
    assert "λ fitted" in state["caption"] and not state["note"]


def test_a_fit_at_the_limit_of_lam_and_a_trend_of_one_bin_say_so(arrays):
    prior, sparse, truth = arrays
    saturated = (sparse > 0) * (prior**-20.0 + 1) ** (-1 / 20)  # straight at λ = −20
    outcome = ardepth.explore(prior, saturated, lam=None, display="none").outcome
    assert "ended at the limit of λ" in words.warning(outcome)
    few = observe(truth, "random100").sparse
    outcome = ardepth.explore(prior, few, lam=None, display="none").outcome
    assert np.isnan(outcome.scores.trend_error)


def test_a_prior_that_is_not_positive_is_the_defaults_to_use(arrays, tmp_path):
    prior, sparse, truth = arrays
    explorer = ardepth.explore(prior - 5, sparse, truth=truth, display="none")
    expected = ardepth.complete(prior - 5, sparse).depth
    np.testing.assert_allclose(explorer.outcome.depth, expected, rtol=2e-3)
    explorer.save(tmp_path / "view.svg")
    assert from_file(tmp_path / "view.svg.npz").priors["prior"].kind == "depth"
    with pytest.raises(ValueError, match="needs a positive prior"):
        explorer.set(stage="paper")
    explorer = ardepth.explore(prior - np.median(prior), sparse, truth=truth, display="none")
    assert "50% of the prior is not positive" in words.warning(explorer.outcome)
    assert explorer.set(stage="default").trial.pixels.size >= 499


@pytest.mark.parametrize("key", ["sparse", "depth"])
def test_a_files_measurements_alone_give_held_out_scores(arrays, tmp_path, key):
    prior, sparse, _ = arrays
    np.savez(tmp_path / "a.npz", depth_prior_net=prior, **{key: sparse})
    outcome = Explorer(from_file(tmp_path / "a.npz"), Settings(pattern="measured")).outcome
    held = (sparse > 0) & (outcome.trial.sparse == 0)
    assert held.sum() == 100 and outcome.scores.trend_error > 1
    assert outcome.scores.absrel == pytest.approx(absrel(outcome.depth, sparse, held))


def test_without_truth_it_scores_anchors_that_the_fit_never_saw(arrays):
    prior, sparse, _ = arrays
    explorer = ardepth.explore(prior, sparse, prior_kind="depth", stage="paper", display="none")
    outcome = explorer.outcome
    held = (sparse > 0) & (outcome.trial.sparse == 0)
    assert held.sum() == 100 and np.isnan(outcome.scores.nmed)
    assert outcome.scores.absrel == pytest.approx(absrel(outcome.depth, sparse, held))
    assert outcome.scores.absrel > 1e-3
    assert "no ground truth: scored on 100 held-out measurements" in words.caption(outcome)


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
        zoom=(40, 30, 1.5), select=("prior", 0, 1, 2, 3),
    )  # fmt: skip
    state = Session(explorer).reply([["button", "save"]] * 2)
    assert all(part in state["caption"] for part in (" of 500 kept", "2% noise", "pixels selected"))
    assert (folder / "explorer-2.png").exists()
    saved = shlex.split((folder / "explorer-1.png.txt").read_text())
    assert saved[:2] == ["ardepth", "explore"]
    printed = invoke(*saved[2:], "--save", tmp_path / "again.png")
    assert words.summary(explorer.outcome) in printed
    with (
        Image.open(tmp_path / "again.png") as again,
        Image.open(folder / "explorer-1.png") as first,
    ):
        # Only the caption differs, by the file's name.
        assert np.array_equal(np.asarray(again)[-880:, :1500], np.asarray(first)[-880:, :1500])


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
    with pytest.raises(ValueError, match="depth.png: holds integers.*--depth-scale"):
        invoke(*files[:2], "--display=browser")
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
        ("--zoom=1,2,0", "zoom is a column"),
        ("--select=prior,1,2,x,4", "select is prior or predicted"),
        ("--frame=nope.npz", "nope.npz: no such file"),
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
    assert from_file(path).priors["prior"].kind == "disparity"
    np.savez(path, **first, format_version=3)
    with pytest.raises(ValueError, match="a.npz: .* newer ardepth"):
        from_file(path)


def test_a_models_prior_can_be_explored():
    depth = np.linspace(1, 3, 12).reshape(3, 4)
    subject = from_arrays({"model": Prior(1 / depth, "disparity")}, depth, None)
    assert subject.priors["model"].kind == "disparity"
