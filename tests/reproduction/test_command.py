"""`python -m paper_repro` from end to end, on a few tiny frames with awkward names."""

import csv
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import ardepth
from ardepth.evaluation.methods import METHODS
from ardepth.evaluation.rows import read_rows
from ardepth.evaluation.scenes import generate_scene
from paper_repro.command import reproduce
from paper_repro.figures import FIGURES
from paper_repro.refresh import publish

ROOT = Path(__file__).parents[2]
SHAPE = (60, 81)
SUBSET, MODEL, METHOD = "=<i>a&b_$x^$", r"<script>\input{x}|%", "@Net<b>#"
ROWS = ["scores.csv", "sweep.csv", "linearity.csv", "support.csv"]
# `python -m paper_repro` with two methods swapped out, as they would only add to the wait.
LIGHT_RUN = """
import runpy
from ardepth.evaluation.methods import METHODS
METHODS["default"] = METHODS["poisson"] = METHODS["glog"]
runpy.run_module("paper_repro", run_name="__main__")
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for subset, kind in [(SUBSET, "room"), ("Truck", "curved")]:
        (root / subset).mkdir()
        for seed in range(4):
            frame = generate_scene(kind, SHAPE, seed=seed)
            prior = {f"depth_prior_{MODEL}": frame.priors["simulated"].values}
            np.savez(root / subset / f"{seed:03d}.npz", depth=frame.depth, **prior)
    (root / "Truck/broken.npz").write_text("not an archive")
    (root / "net/Truck/000").mkdir(parents=True)
    np.save(root / "net/Truck/000/grid.other.npy", np.ones(SHAPE))
    return root


@pytest.fixture(scope="module")
def out(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    reproduce(folder, data, predictions=[f"{METHOD}={data / 'net'}"])
    return folder


def start(data, folder, **environment):
    arguments = ["--data", data, "--out", folder, "--predictions", f"{METHOD}={data / 'net'}"]
    command = [sys.executable, "-c", LIGHT_RUN, "--stage", "measure", *arguments]
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | environment)


def assert_same_rows(first, second):
    for name in ROWS:
        ours, theirs = (
            [
                row
                for row in read_csv(folder / name)
                if row.get("method") not in ("default", "poisson")
            ]
            for folder in (first, second)
        )
        assert ours == theirs and len(ours) >= 9


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text.append(data)


def test_the_page_links_every_table_and_figure(out):
    links = {link for link in Page(out / "report.html").links if not link.startswith(("#", "http"))}
    written = {path.relative_to(out).as_posix() for path in out.glob("[tf]*/*")}
    assert links == written | {*ROWS, "run.json"}
    for name in FIGURES:
        assert (out / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(out / f"figures/{name}.png") as image:
            assert np.std(image) > 10
    for name in ("1", "b1", "c2", "d1", "f1_absrel", "f2_absrel", "g1", "claims", "published"):
        assert {f"tables/table_{name}.{suffix}" for suffix in ("csv", "md", "tex")} <= written


def test_table_1_follows_from_the_rows(out):
    rows = [row for row in read_csv(out / "scores.csv") if row["method"] == "paper"]
    medians = [
        np.median([float(r["absrel"]) for r in rows if r["subset"] == subset and not r["error"]])
        for subset in (f"'{SUBSET}", "Truck")
    ]
    table = (out / "tables/table_1.md").read_text(encoding="utf-8")
    shown = re.search(r"AbsRel *\| Paper's method *\|(.*)\|", table)[1].replace("*", "").split("|")
    expected = [f"{medians[0]:.4f}", f"{medians[1]:.4f} (3)", f"{np.mean(medians):.4f} (3)"]
    assert [cell.strip() for cell in shown] == expected
    published = {row["quantity"]: row for row in read_csv(out / "tables/table_published.csv")}
    macro = published["Paper's method, p50 AbsRel, macro"]
    assert float(macro["ours"]) == pytest.approx(np.mean(medians), 1e-5)
    assert macro["published"] == "0.0301" and "other data" in macro["differs"]
    assert published["Paper's method, p50 AbsRel, ETH3D"]["ours"] == ""


def test_names_stay_text(out):
    page = Page(out / "report.html")
    assert {SUBSET, MODEL, METHOD} <= set(page.text) and not page.tags & {"script", "i", "b"}
    for path in out.glob("**/*.csv"):
        assert not any(c.startswith(("=", "@")) for row in read_csv(path) for c in row.values())
    for path in out.glob("tables/*.md"):
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"(?<!\\)<", text)
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in text.splitlines()[2:]}) == 1
    latex = "".join(path.read_text(encoding="utf-8") for path in out.glob("tables/*.tex"))
    assert latex.count(r"\label{tab:") == latex.count(r"\caption{") and "caption{Table" not in latex
    assert r"\input" not in latex and not re.search(r"(?<!\\)[%#_]", latex)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile(out, tmp_path):
    tables = "\\clearpage\n".join(p.read_text(encoding="utf-8") for p in out.glob("tables/*.tex"))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text(start + tables + r"\end{document}", encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, check=True)


def test_a_killed_run_resumes(data, out, tmp_path, monkeypatch):
    for name in ("default", "poisson"):  # as in LIGHT_RUN
        monkeypatch.setitem(METHODS, name, METHODS["glog"])
    with start(data, tmp_path) as process:
        while len(list(tmp_path.glob("rows/[!.]*"))) < 2 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "scores.csv").exists()
    reproduce(tmp_path, data, predictions=[f"{METHOD}={data / 'net'}"], stage="measure")
    assert 2 <= json.loads((tmp_path / "run.json").read_text())["frames_reused"] < 8
    assert_same_rows(tmp_path, out)


def test_two_processes_equal_one(data, out, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = {"ARDEPTH_COORDINATOR": address, "ARDEPTH_PROCESSES": "2"}
    processes = [start(data, tmp_path, ARDEPTH_PROCESS_ID=i, **cluster) for i in "01"]
    try:
        assert [process.wait(600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    assert json.loads((tmp_path / "run.json").read_text())["frames_reused"] == 0
    assert_same_rows(tmp_path, out)


def test_refreshing_the_docs_takes_scenes_from_the_generated_run(out, tmp_path):
    other = shutil.copytree(out, tmp_path / "other")
    for path in other.glob("figures/*.png"):
        path.write_bytes(b"generated")
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- real table_1 -->\nstale\n<!-- end -->\nafter\n")
    publish({"real": out, "generated": other}, page, tmp_path / "figures")
    table = (out / "tables/table_1.md").read_text(encoding="utf-8")
    assert page.read_text("utf-8") == f"before\n<!-- real table_1 -->\n{table}<!-- end -->\nafter\n"
    copied = {p.stem for p in tmp_path.glob("figures/*") if p.read_bytes() == b"generated"}
    assert copied == {"figure_2", "figure_3", "figure_5"}


def test_a_folder_of_format_1_takes_a_method_and_still_draws(tmp_path):
    """An earlier release wrote it, from the generated scene that is used here."""
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "old")
    before = read_csv(folder / "scores.csv")
    ardepth.evaluate({"Mine": flat}, generate_scene("room", (42, 57)), output=folder)
    after = read_csv(folder / "scores.csv")
    assert [{key: row[key] for key in before[0]} for row in after[:-3]] == before
    reproduce(folder, stage="draw")
    assert {path.stem for path in folder.glob("figures/*.png")} == set(FIGURES)
    saved = [float(row["absrel"]) for row in before if row["method"] == "knn"]
    row = next(r for r in read_csv(folder / "tables/table_1.csv") if r["method"] == "knn")
    assert float(row["p50"]) == pytest.approx(np.median(saved)) and row["format_version"] == "2"
    for name in ("1", "cases", "metrics", "ratios", "b1", "c2", "d1", "f1_absrel"):
        assert "Mine" in (folder / f"tables/table_{name}.md").read_text(encoding="utf-8")


def flat(inputs):
    return np.full(inputs.sparse.shape, inputs.sparse.max())


def test_a_function_and_a_frame_can_be_chosen_for_the_figures(data, out, tmp_path, monkeypatch):
    folder = shutil.copytree(out, tmp_path / "out")
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(flat=flat))
    monkeypatch.setattr(sys, "path", sys.path[:])
    shown = {"figure_2": "Truck/001", "figure_3": "Truck/002"}
    reproduce(folder, data, methods=["Flat=mine:flat"], stage="measure", **shown)
    assert {METHOD, "Flat", "knn"} <= set(read_rows(folder / "scores.csv")["method"])
    for name, frame in shown.items():
        with np.load(folder / f"examples/{name}.npz") as example:
            assert str(example["title"]).startswith(frame)
    with np.load(folder / "examples/figure_5.npz") as example:
        assert "Flat" in example["methods"]
    with pytest.raises(ValueError, match="no frame Truck/9"):
        reproduce(folder, data, figure_2="Truck/9")
