"""The scoring loop and `ardepth evaluate`, with methods that need no compilation."""

import csv
import functools
import json
import os
import sys
import time
import tracemalloc
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import ardepth
from ardepth.cli.evaluate import evaluate
from ardepth.evaluation import prior_sources, scoring
from ardepth.evaluation.datasets import generated_entries
from ardepth.evaluation.methods import Contender
from ardepth.evaluation.records import UNREAD
from ardepth.evaluation.rows import read_rows, write_rows
from ardepth.evaluation.runs import run
from ardepth.evaluation.scenes import generate_scene
from ardepth.evaluation.scoring import scoring_studies

FRAMES = [generate_scene("room", (30, 40), seed=seed) for seed in range(3)]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data/room").mkdir(parents=True)
    for i, frame in enumerate(FRAMES):
        arrays = {"depth": frame.depth, "rgb": frame.rgb, "depth_prior_m": 2 * frame.depth}
        np.savez(tmp_path / f"data/room/{i}.npz", **arrays)
    return tmp_path / "data"


def scored_frames(data, factor=1.1, **options):
    """Runs one method, and returns the frames that it was called on."""
    log = data.parent / "calls.log"
    log.write_text("")

    def scaled(inputs):
        log.write_text(f"{log.read_text()} {inputs.prior.values.sum()}")
        return factor * inputs.prior.values / 2

    ardepth.evaluate(scaled, data, output=data.parent / "out", **options)
    return len(set(log.read_text().split()))


def scores(folder):
    return read_rows(folder / "scores.csv")


def test_rows_are_reused_only_while_nothing_changed(data, monkeypatch):
    assert [scored_frames(data), scored_frames(data), scored_frames(data, 1.2)] == [3, 0, 3]
    assert scores(data.parent / "out")["absrel"].tolist() == pytest.approx([0.2] * 9, abs=1e-6)
    np.savez(data / "room/1.npz", depth=FRAMES[1].depth, depth_prior_m=FRAMES[1].depth)
    assert scored_frames(data, 1.2) == 1
    next((data.parent / "out/rows").iterdir()).write_text('{"cut')
    assert scored_frames(data, 1.2) == 1
    assert scored_frames(data, 1.2, patterns="grid") == 0
    assert scored_frames(data, 1.2, models="simulated") == 3  # 6 would include the old prior
    monkeypatch.setattr(scoring, "mae", lambda *maps: 0.0)
    assert scored_frames(data, 1.2) == 3
    assert scored_frames(data, 1.2, seed=1) == 3


def test_new_weights_under_a_built_name_or_a_new_variable_renew_every_row(data, monkeypatch):
    folder = data.parent

    def absrel_and_reused():
        @functools.cache  # as a network is loaded: on the first frame only
        def gain():
            return np.load(folder / f"{os.environ['NET']}_weights.npy")

        def method(inputs):
            np.save(scratch := folder / f"{time.time_ns()}.npy", inputs.prior.values / 2)
            depth = gain() * np.load(scratch)
            scratch.unlink()
            return depth

        rows = ardepth.evaluate(method, data, output=folder / "out", patterns="grid")
        reused = json.loads((folder / "out/run.json").read_text())["frames_reused"]
        return rows["absrel"].round(3).unique().tolist(), reused

    for name, gain in [("a", 1.1), ("b", 1.2)]:
        np.save(folder / f"{name}_weights.npy", gain)
    monkeypatch.setenv("NET", "a")
    assert [absrel_and_reused(), absrel_and_reused()] == [([0.1], 0), ([0.1], 3)]
    np.save(folder / "a_weights.npy", 1.3)
    assert absrel_and_reused() == ([0.3], 0)
    monkeypatch.setenv("NET", "b")
    assert absrel_and_reused() == ([0.2], 0)


def test_a_function_gets_no_truth_and_can_harm_no_other_method():
    def vandal(inputs):
        assert set(vars(inputs)) == {"prior", "sparse", "rgb", "intrinsics"}
        inputs.sparse[:], inputs.prior.values[:] = 7, 7
        return inputs.sparse[None, None]

    methods = {"vandal": vandal, "exit": lambda _: sys.exit(3), "bug": lambda _: 1 / 0}
    rows = ardepth.evaluate(methods | {"none": lambda _: None, "glog": "glog"}, FRAMES[0])
    errors = rows.groupby("method")["error"].first()
    assert errors["vandal"] == "" and errors["exit"] == "SystemExit: 3"
    assert errors["bug"].startswith("ZeroDivisionError") and "returned NoneType" in errors["none"]
    alone = ardepth.evaluate("glog", FRAMES[:1])
    assert rows.query("method == 'glog'")["absrel"].tolist() == alone["absrel"].tolist()


def test_a_crash_is_tried_again_and_a_methods_own_state_is_no_edit(data, tmp_path):
    calls, flag = [], tmp_path / "ready"

    def method(inputs):
        calls.append(1)
        return flag.stat() and inputs.prior.values

    for failed, total in [(9, 9), (0, 18), (0, 18)]:
        rows = ardepth.evaluate(method, data, output=tmp_path / "out")
        assert ((rows["error"] != "").sum(), len(calls)) == (failed, total)
        flag.touch()


def test_adding_never_removes(data, tmp_path, monkeypatch, capsys):
    out = tmp_path / "out"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def add(factor, **options):
        (tmp_path / "my_net.py").write_text(f"def run(x): return {factor} * x.prior.values / 2")
        monkeypatch.delitem(sys.modules, "my_net", raising=False)
        evaluate(out, data, methods=["my_net:run"], **options)
        return scores(out).query("method == 'my_net:run'")["absrel"].tolist()

    evaluate(out, data, methods=["glog", "gmetric"])
    before = scores(out)
    assert add(1.1) == pytest.approx([0.1] * 9, abs=1e-6)
    assert scores(out)["absrel"][:18].tolist() == before["absrel"].tolist()
    assert set(read_rows(out / "summary.csv")["method"]) == {"glog", "gmetric", "my_net:run"}
    assert add(1.25, patterns=["grid"]) == pytest.approx([0.25] * 3, abs=1e-6)
    assert len(scores(out)) == 21 and len(read_rows(out / "scores.outdated.csv")) == 6
    assert "6 earlier rows" in capsys.readouterr().err
    np.savez(data / "room/1.npz", depth=FRAMES[0].depth, depth_prior_m=2 * FRAMES[0].depth)
    add(1.25, patterns=["grid"])  # the other methods' rows of that case no longer compare
    assert len(scores(out)) == 19 and len(read_rows(out / "scores.outdated.csv")) == 8


def test_files_state_their_versions_and_a_later_format_is_refused(data, tmp_path):
    out = tmp_path / "out"
    evaluate(out, data, methods=["glog"])
    evaluate(out, data, export=True)
    with np.load(next(out.glob("inputs/*/*/*.npz"))) as exported:
        marked = [dict(exported), json.loads((out / "run.json").read_text())]
    marked += [read_rows(path).iloc[0] for path in out.glob("*.csv")]
    assert len(marked) == 5
    assert all(
        m["format_version"] == 2 and m["ardepth_version"] == version("ardepth") for m in marked
    )
    (out / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="later version"):
        evaluate(out, data, methods=["glog"])


def test_a_failure_is_counted_and_harms_no_other_row(data, tmp_path, capsys):
    (data / "room/0.npz").write_bytes(b"not an archive")
    np.savez(data / "room/1.npz", depth=FRAMES[1].depth, depth_prior_m=1 / FRAMES[1].depth)
    evaluate(tmp_path / "out", data, methods=["glog"], patterns=["random20", "random100", "lidar"])
    rows = scores(tmp_path / "out")
    assert rows["model"].tolist() == [UNREAD] * 3 + ["m"] * 6
    assert "0.npz" in rows["error"][0] and "slope" in rows["error"][3]
    assert (rows["error"][6:] == "").all() and (rows["absrel"][6:] < 1e-5).all()
    assert "6 of 9" in capsys.readouterr().out
    (data / "room/2.npz").unlink()
    with pytest.raises(ValueError, match="all 6 entries failed, the first with: .*0.npz"):
        evaluate(tmp_path / "out", data, methods=["glog"])


def test_memory_does_not_grow_with_the_number_of_frames(tmp_path):
    studies, peaks = scoring_studies({"truth": Contender(lambda case: case.truth)}), []
    for count in (1, 1, 5):
        tracemalloc.start()
        run(generated_entries(count, (120, 160)), studies, tmp_path / str(len(peaks)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_method_joins_by_file(data, tmp_path):
    out = data / "out"  # its exported archives must not be taken for frames
    options = {"patterns": ["random100"], "seed": 3}
    evaluate(out, data, export=True, **options)
    inputs = sorted(out.glob("inputs/room/*/random100.m.npz"))
    for path, frame in zip(inputs[:2], FRAMES, strict=False):
        with np.load(path) as arrays:  # wrong at the anchors alone, which are never scored
            np.save(path.with_suffix(".npy"), np.where(arrays["sparse"] > 0, 99, 1.5 * frame.depth))
    options |= {"methods": ["glog"], "predictions": [f"Net={out / 'inputs'}"]}
    evaluate(out, data, **options)
    rows = scores(out).query("method == 'Net'")
    assert rows["absrel"].tolist() == pytest.approx([0.5, 0.5, np.nan], nan_ok=True)
    assert "no such file" in rows["error"].iloc[2]
    np.save(inputs[2].with_suffix(".npy"), FRAMES[2].depth)
    evaluate(out, data, **options)
    assert scores(out).query("method == 'Net'")["absrel"].iloc[2] == 0


def test_priors_from_files_beside_the_data(data, tmp_path):
    folder = data / "priors/disparity_prior_net/room"
    folder.mkdir(parents=True)
    np.save(folder / "0.npy", 5 / FRAMES[0].depth + 1)
    np.save(folder / "1.npy", np.kron(5 / FRAMES[1].depth + 1, np.ones((2, 2))))
    evaluate(tmp_path / "out", data, methods=["gdisp"], patterns=["random100"])
    rows = scores(tmp_path / "out")
    exact, resized, _ = rows.query("model == 'net'")["absrel"]
    assert exact < 1e-5 and resized < 0.05
    assert (rows["error"] != "").tolist() == [False] * 5 + [True]


def test_a_model_runs_once_for_each_photo_until_it_changes(data, tmp_path, monkeypatch):
    weights, log = tmp_path / "net.onnx", tmp_path / "calls.log"

    def loader(power):
        def load_model(name):
            def model(rgb):
                log.write_text(log.read_text() + "x")
                return FRAMES[0].depth ** power + len(Path(name).read_text()) - 1, "depth"

            return model

        return load_model

    def calls_and_error(power=1, pattern="random100"):
        log.write_text("")
        monkeypatch.setattr(prior_sources, "load_model", loader(power))
        options = {"models": [str(weights)], "methods": ["glog"], "patterns": [pattern]}
        evaluate(tmp_path / "out", data, **options)
        rows = scores(tmp_path / "out").query("model == 'net' and pattern == @pattern")
        return len(log.read_text()), rows["absrel"].iloc[0] > 1e-4

    weights.write_text("a")
    assert calls_and_error() == (3, False)
    assert "net" in json.loads((tmp_path / "out/run.json").read_text())["subsets"]["room"]
    next(tmp_path.glob("out/priors/*/*.npz")).write_text("damaged")
    assert calls_and_error(pattern="random20") == (1, False)
    assert calls_and_error(power=2, pattern="lidar") == (3, False)  # other pre-processing
    weights.write_text("abc")
    assert calls_and_error() == (3, True)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"methods": ["best"]}, "method must be one of"),
        ({"methods": ["nowhere:f"]}, "cannot be imported: ModuleNotFoundError"),
        ({"methods": ["math:pi"]}, "not a function"),
        ({"methods": ["knn=math:exp"]}, "already a method"),
        ({"reference": "best"}, "reference must be"),
        ({"patterns": ["dots"]}, "pattern must be one of"),
        ({"predictions": ["folder"]}, "NAME=FOLDER"),
        ({"predictions": ["knn=folder"]}, "already a method"),
        ({"predictions": ["Net=nowhere"]}, "nowhere: holds no"),
        ({"datasets": ["diode"]}, "diode-dataset.org"),
    ],
)
def test_bad_options_name_their_cause(data, tmp_path, options, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(tmp_path / "out", data, **options)
    assert not (tmp_path / "out").exists()


def test_results_never_go_over_the_data(data, tmp_path):
    for out in (data, tmp_path / "missing/../data"):
        with pytest.raises(ValueError, match="holds the data"):
            evaluate(out, data)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/scores.csv").symlink_to(data / "room/0.npz")
    with pytest.raises(ValueError, match="overwrite the input"):
        evaluate(tmp_path / "out", data)


def test_names_stay_text_in_a_csv_file(tmp_path):
    names = ["=1+1", "+a", "-a", "@a", "'a", "007", "NA", 'a,"b"\nc', "é", ""]
    write_rows(tmp_path / "t.csv", ({"frame": name, "lam": -1.5} for name in names))
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(file))
    table = read_rows(tmp_path / "t.csv")
    assert table["frame"].tolist() == names and (table["lam"] == -1.5).all()
