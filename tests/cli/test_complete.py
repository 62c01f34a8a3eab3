"""`ardepth complete` from end to end. Nearly every output is 192×256, to compile once."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import pycolmap
import pytest
import trimesh
from PIL import Image
from scipy.interpolate import NearestNDInterpolator
from scipy.ndimage import distance_transform_edt, gaussian_filter

import ardepth
from ardepth import cli
from ardepth.captures import folder as folders
from ardepth.captures import read_views
from ardepth.io.clouds import read_cloud
from ardepth.io.colmap import read_colmap
from ardepth.io.maps import read_map, write_map
from ardepth.jobs import stages
from ardepth.runtime import provenance
from ardepth.runtime.compiled import running_once

SHAPE = (192, 256)
V, U = np.indices(SHAPE)
TRUTH = np.float32(np.where(np.hypot(U - 90, V - 100) < 40, 1.2, 2 + U / 200 + (191 - V) / 100))
PRIOR = 3 / TRUTH + 0.2
SPARSE = TRUTH * (np.random.default_rng(0).random(SHAPE) < 0.01)
ONE = "--prior prior.npy --depth depth.png"
MANY = "--prior priors --depth depths -o out"
ENVIRONMENT = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_frame("prior.npy", "depth.png")
    np.save("depth.npy", SPARSE)
    Image.fromarray(np.uint8(np.dstack([U, V, PRIOR * 90]))).save("rgb.png")


@pytest.fixture
def run(monkeypatch, capfd):
    """Runs the command in this process, and returns all that it printed."""

    def run(arguments, *more, fails=False):
        monkeypatch.setattr(
            sys, "argv", ["ardepth", "complete", *arguments.split(), *map(str, more)]
        )
        with pytest.raises(SystemExit) as end:
            cli.main()
        code = end.value.code
        printed = "".join(capfd.readouterr()) + (code if isinstance(code, str) else "")
        assert bool(code) == fails, printed
        return re.sub(r"(?m)^\w[\w ,]+\.\.\.\n", "", printed)  # the notices of long waits

    return run


def start(arguments, *prefix, **variables):
    command = [*prefix, sys.executable, "-m", "ardepth", "complete", *arguments.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=os.environ | ENVIRONMENT | variables, text=True, **pipes)


def save_frame(prior, depth, factor=1):
    np.save(prior, PRIOR)
    Image.fromarray(np.uint16(np.rint(SPARSE * factor * 1000))).save(depth)


def save_folder(count):
    """Frame i is (1 + i/10) times as far as TRUTH, so that a mix-up shows."""
    for folder in ("priors", "depths"):
        Path(folder).mkdir()
    for i in range(count):
        save_frame(f"priors/{i:02}.npy", f"depths/{i:02}.png", 1 + i / 10)


def check_folder(numbers):
    assert sorted(path.name for path in Path("out").iterdir()) == [
        ".ardepth",
        *(f"{i:02}.png" for i in numbers),
    ]
    for i in numbers:
        assert error(read_map(f"out/{i:02}.png") / 1000 / (1 + i / 10)) < 0.005


def snapshot(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def error(depth, truth=TRUTH):
    return np.mean(np.abs(depth[truth > 0] / truth[truth > 0] - 1))


def resized(values, shape=SHAPE):
    return np.asarray(Image.fromarray(np.float32(values)).resize(shape[::-1], Image.NEAREST))


def simulated_prior(depth):
    """A blurred, bent disparity from a depth map, with its holes filled."""
    nearest = distance_transform_edt(depth == 0, return_distances=False, return_indices=True)
    return gaussian_filter(depth[tuple(nearest)] ** -0.7, 1)


def test_every_output(run):
    outputs = "--uncertainty s.tif --preview p.png --report r.json --cloud c.ply -o new/d.EXR"
    run(f"{ONE} --rgb rgb.png --depth-scale 1000 --intrinsics 200,200,128,96 {outputs}")
    sparse = np.float32(read_map("depth.png")) / 1000
    expected = ardepth.complete(PRIOR, sparse)
    depth = read_map("new/d.EXR")
    np.testing.assert_allclose(depth, expected.depth, rtol=1e-5)
    # With so exact a prior, σ is the root of rounding errors: only the same code gives the same.
    with running_once():
        estimate = ardepth.uncertainty(ardepth.complete(PRIOR, sparse), sparse)
    np.testing.assert_allclose(read_map("s.tif"), estimate.sigma, rtol=1e-5)
    assert error(depth) < 0.005
    report = json.loads(Path("r.json").read_text())
    assert report["lambda"] == pytest.approx(float(expected.response.lam), abs=1e-3)
    assert report["estimated_absrel"] == pytest.approx(float(estimate.absrel), rel=1e-5)
    assert report["measurements"] == np.count_nonzero(SPARSE) and report["seconds"] > 0
    assert (report["format_version"], report["ardepth_version"]) == (2, version("ardepth"))
    cloud = trimesh.load("c.ply")
    (x, _, z), (red, green, *_) = cloud.vertices.T, cloud.colors.T
    assert len(z) > 0.95 * depth.size
    np.testing.assert_allclose(200 * x / z + 128, red, atol=1e-3)
    np.testing.assert_array_equal(z, depth[green, red])
    with Image.open("p.png") as picture:
        assert np.std(picture) > 30


def test_a_wrong_measurement_is_reported(run):
    sparse = SPARSE.copy()
    sparse[30, 200] = 0.4
    np.save("depth.npy", sparse)
    run("--prior prior.npy --depth depth.npy -o d.npy --report r.json")
    assert [200, 30] in json.loads(Path("r.json").read_text())["rejected_pixels"]
    # It may be an obstacle, so it keeps its pixel and no other.
    assert np.load("d.npy")[30, 200:202] == pytest.approx([0.4, TRUTH[30, 201]], rel=0.02)


def test_integers_keep_their_units_and_never_wrap(run):
    run(f"{ONE} -o d.png")
    assert error(read_map("d.png") / 1000) < 0.005
    assert np.mean((read_map("d.png") == read_map("depth.png"))[SPARSE > 0]) > 0.98
    printed = run("--prior prior.npy --depth depth.npy -o far.png --output-scale 15000")
    far = read_map("far.png") / 15000
    assert "16 bits" in printed and not far[TRUTH > 4.4].any() and far[TRUTH < 4.3].all()
    assert error(TRUTH, far) < 0.005


def test_point_lists_and_clouds_equal_the_map(run):
    rows, columns = np.nonzero(SPARSE)
    z = SPARSE[rows, columns]
    lines = (f"{d};{v};{u}".replace(".", ",") for u, v, d in zip(columns, rows, z, strict=True))
    Path("points.CSV").write_text("Hall\n\nDepth;V;U\n" + "\n".join(lines))
    world = np.c_[(columns - 128) * z / 200 + 5, (rows - 96) * z / 200, z]
    trimesh.PointCloud(world).export("scan.ply")
    Path("pose.txt").write_text("1 0 0 5\n0 1 0 0\n0 0 1 0\n")
    run("--prior prior.npy --depth depth.npy -o map.npy")
    for source in ("points.CSV", "scan.ply --pose pose.txt --intrinsics 200,200,128,96"):
        run(f"--prior prior.npy -o d.npy --depth {source}")
        np.testing.assert_allclose(np.load("d.npy"), np.load("map.npy"), rtol=1e-5)


@pytest.mark.parametrize("rows", [6, 8])
def test_a_time_of_flight_grid_with_a_small_8_bit_prior(run, rows):
    def means(depth):
        return depth.reshape(rows, -1, 8, 32).mean((1, 3))

    np.save("zones.npy", means(TRUTH))
    Image.fromarray(np.uint8(PRIOR * 90)).resize((128, 96)).save("prior.png")
    run("--prior prior.png --rgb rgb.png --depth zones.npy -o d.npy --preview p.png")
    assert error(np.load("d.npy")) < 0.015
    np.testing.assert_allclose(means(np.load("d.npy")), means(TRUTH), rtol=1e-3)


def test_a_photo_in_place_of_a_prior(run):
    text = """<ir_version: 8, opset_import: ["" : 17]> g (float[1,3,h,w] x) => (float[1,h,w] y)
        <int64 blue = {2}, float lift = {3}> { c = Gather<axis=1>(x, blue) y = Add(c, lift) }"""
    onnx.save(onnx.parser.parse_model(text), "blue.onnx")
    run("--rgb rgb.png --model blue.onnx --depth depth.npy -o d.npy")
    assert error(np.load("d.npy")) < 0.015


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"{ONE} -o d.npy", "depth.png|--depth-scale|1000|256|5000"),
        (f"{ONE} -o d.png --cloud c.ply --intrinsics 200,200,128,96", "depth.png|--depth-scale"),
        (f"{ONE} -o d.png --cloud c.ply --depth-scale 1000", "c.ply|--intrinsics"),
        (f"{ONE} -o d.npy --depth-scale 0", "--depth-scale|positive"),
        (f"{ONE} -o d.png --depth-scale 1000 --output-scale 1e6", "d.png|not written"),
        ("--prior prior.npy --depth depth.npy -o d.png --depth-scale 1000", "d.png|--output-scale"),
        (f"{ONE} -o d.jpg", "d.jpg|.npy"),
        (f"{ONE} -o link.png", "link.png|overwrite|depth.png"),
        (f"{ONE} -o missing/../depth.png", "overwrite the input depth.png"),
        (f"{ONE} -o missing/../link.png", "overwrite the input depth.png"),
        (f"{ONE} -o d.png --preview a/b/../../depth.png", "overwrite the input depth.png"),
        (f"{ONE} -o d.png --uncertainty missing/../prior.npy", "overwrite the input prior.npy"),
        (f"{ONE} -o d.png --report to_prior.json", "overwrite the input prior.npy"),
        (f"{ONE} -o d.png --preview to_output.png", "two outputs"),
        (f"{ONE} -o d.png --cloud x/../to_prior.ply", "overwrite the input prior.npy"),
        (f"{ONE} --rgb rgb.png -o d.png --preview x/../rgb.png", "overwrite the input rgb.png"),
        (f"{ONE} --confidence depth.npy -o x/../depth.npy", "overwrite the input depth.npy"),
        (f"{ONE} --intrinsics k.json -o d.png --report x/../k.json", "overwrite the input k.json"),
        (
            "--rgb rgb.png --model k.json --depth depth.png -o d.png --report x/../k.json",
            "overwrite",
        ),
        ("--prior priors --depth depths/0[0-3].png -o x/../depths", "00.png|overwrite"),
        ("--prior priors --depth depths/*.png -o out/../depths", "00.png|overwrite"),
        ("--prior priors/*.npy --depth depths -o o --uncertainty o/../priors", "00.npy|overwrite"),
        (f"{ONE} -o d.png --preview ./d.png", "d.png|two outputs"),
        (f"{ONE} -o d.png --report prior.npy/r.json", "r.json|cannot be written"),
        ("--prior rgb.png --depth depth.png -o d.png", "rgb.png|colour-mapped|export"),
        ("--prior prior.npy --depth grey.jpg -o d.png", "grey.jpg|8-bit|export"),
        ("--prior prior.npy --depth gone[b].png -o d.png", "gone[b].png|no such file"),
        ("--prior prior.npy --depth empty.bin -o d.npy", "empty.bin|empty"),
        ("--prior prior.npy --depth scan.bin -o d.npy", "scan.bin|--calibration"),
        ("--prior cut.exr --depth depth.png -o d.png", "cut.exr|cut short"),
        ("--prior sky.npy --depth depth.png -o d.png", "sky.npy|no valid pixel"),
        ("--depth depth.png -o d.png", "--prior|--rgb"),
        ("--prior prior.npy --depth depths -o out", "prior.npy|folder"),
        ("--prior priors --depth depths -o priors", "priors|input folder"),
        ("--prior priors --depth depths/*.png -o depths", "00.png|overwrite"),
        ("--prior priors --depth depths/*.tif -o out", "*.tif|no file"),
        ("--rgb depths --depth depths -o out", "00.png|patterns"),
        (f"{MANY}.png", "out.png|folder"),
        (f"{MANY} --format 3dgs", "COLMAP"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, arguments, words):
    save_folder(1)
    os.link("depth.png", "link.png")
    Path("to_prior.json").symlink_to("missing/../prior.npy")
    Path("to_prior.ply").symlink_to("prior.npy")
    Path("k.json").write_text("{}")
    Path("to_output.png").symlink_to("d.png")
    Image.new("L", SHAPE[::-1], 9).save("grey.jpg")
    Path("empty.bin").touch()
    np.ones((9, 4), np.float32).tofile("scan.bin")
    np.save("sky.npy", np.zeros(SHAPE))
    write_map("cut.exr", PRIOR)
    os.truncate("cut.exr", 9000)
    before = snapshot()
    printed = run(arguments, fails=True)
    assert "\n" not in printed and all(word in printed for word in words.split("|")), printed
    assert snapshot() == before


def test_a_folder_goes_on_past_bad_frames_and_redoes_only_what_changed(run):
    save_folder(8)
    os.truncate("depths/01.png", 200)
    np.save("priors/03.npy", np.zeros(SHAPE))
    Path("priors/07.npy").unlink()
    printed = run(MANY, fails=True)
    assert "5 written, 0 already finished, 3 failed" in printed
    assert all(f"error: {name}: " in printed for name in ("01", "03", "07"))
    check_folder([0, 2, 4, 5, 6])

    for i in (1, 3, 7):
        save_frame(f"priors/{i:02}.npy", f"depths/{i:02}.png", 1 + i / 10)
    os.truncate("out/02.png", 10)
    Path("out/04.png").unlink()
    untouched = Path("out/00.png").stat()
    assert "5 written, 3 already finished" in run(MANY)
    assert Path("out/00.png").stat().st_ino == untouched.st_ino
    check_folder(range(8))

    times = Path("priors/05.npy").stat()
    np.save("priors/05.npy", 2 * PRIOR)
    os.utime("priors/05.npy", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "1 written" in run(MANY)
    assert "0 written" in run(
        "-o missing/../out --depth ./depths --prior", Path("priors").resolve()
    )
    for change in (
        "--force",
        "--anchor-noise 0.01",
        "--depth-scale 1000",
        "--depth-scale 1000 --report r",
    ):
        assert "8 written" in run(f"{MANY} {change}")


def test_only_an_edit_that_could_change_a_result_redoes_frames(run, monkeypatch):
    shutil.copytree(Path(ardepth.__file__).parent, "copy", ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(provenance, "_PACKAGE", Path("copy"))
    monkeypatch.setattr(
        "ardepth.jobs.records.code_fingerprint", provenance.code_fingerprint.__wrapped__
    )
    save_folder(1)
    run(MANY)
    for name, old, new, written in [
        ("api.py", '"""The', '# A comment.\n\n"""It\'s "the"', 0),
        ("cli/options.py", "import typer", "import typer, os", 0),
        ("evaluation/metrics.py", "import numpy", "import os, numpy", 0),
        ("priors/moge.py", "3600", "1200", 0),
        ("io/maps.py", "import numpy", "import os, numpy", 1),
    ]:
        Path("copy", name).write_text(Path("copy", name).read_text().replace(old, new, 1))
        assert f"{written} written" in run(MANY), name


def test_the_progress_bar_leaves_names_as_text(run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    save_folder(1)
    shutil.copy("depth.png", "depths/[bold]:smile:.png")
    printed = run(MANY, fails=True)
    assert "error: [bold]:smile:: " in printed and "2/2" in printed


def test_a_warning_that_many_frames_share_is_not_repeated_for_each(run):
    save_folder(6)
    printed = run(f"{MANY} --depth-scale 1000 --output-scale 4")
    warned = re.findall(r"warning: (.*): rounding to integers", printed)
    assert warned == ["00", "01", "02", "03, 04, 05"]


def test_reading_stays_just_ahead_of_writing(monkeypatch):
    save_folder(40)
    read, ahead = [], []
    monkeypatch.setattr(stages, "WORKERS", 2)
    monkeypatch.setattr(folders, "read_map", lambda *a: read.append(1) or read_map(*a))

    def watch(plan, outcomes):
        for done, outcome in enumerate(outcomes, 1):
            ahead.append(len(read) - done)
            yield outcome

    outcomes = ardepth.complete_files(depth="depths", prior="priors", output="out", watch=watch)
    assert [outcome.report["frame"] for outcome in outcomes] == [f"{i:02}" for i in range(40)]
    assert len(ahead) == 40 and 1 < max(ahead) <= 10


def test_a_killed_run_resumes(run):
    save_folder(40)
    with start(MANY) as process:
        while process.poll() is None and not list(Path("out").glob(".ardepth/[0-9]*.json")):
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    finished = len(list(Path("out").glob(".ardepth/[0-9]*.json")))
    assert 0 < finished < 40
    assert all(read_map(path).all() for path in Path("out").glob("[0-9]*.png"))
    Path("out/.39.png.0123abcd.partial.png").touch()  # as if the kill came during that write
    assert f"{40 - finished} written, {finished} already finished" in run(MANY)
    check_folder(range(40))


def test_a_full_disk_loses_nothing(run):
    """A limit on file size stands in for the disk: the map fits and the cloud does not."""
    save_folder(2)
    arguments = f"{MANY} --cloud clouds --intrinsics 200,200,128,96 --depth-scale"
    run(arguments, 1000)
    before = snapshot()
    with start(
        f"{arguments} 500 --output-scale 1000", "sh", "-c", 'ulimit -f 400; exec "$@"', "sh"
    ) as process:
        printed = process.communicate()[0]
    assert process.returncode == 1 and "Traceback" not in printed
    assert "01.ply: cannot be written" in printed and snapshot() == before
    assert "2 already finished" in run(arguments, 1000)


def test_two_processes_equal_one(run):
    save_folder(5)
    os.truncate("depths/03.png", 200)
    run("--prior priors --depth depths -o alone", fails=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = {"ARDEPTH_COORDINATOR": address, "ARDEPTH_PROCESSES": "2"}
    with (
        start(MANY, **cluster, ARDEPTH_PROCESS_ID="0") as a,
        start(MANY, **cluster, ARDEPTH_PROCESS_ID="1") as b,
    ):
        try:
            printed = [process.communicate(timeout=300)[0] for process in (a, b)]
        finally:
            a.kill()
            b.kill()
    assert all("4 written, 0 already finished, 1 failed" in text for text in printed), printed
    assert ["error: 03" in text for text in printed] == [False, True]
    assert a.returncode == b.returncode == 1
    check_folder([0, 1, 2, 4])
    for path in Path("alone").glob("*.png"):
        assert path.read_bytes() == Path("out", path.name).read_bytes()


def test_the_command_starts_without_the_heavy_libraries():
    heavy = "matplotlib pandas tifffile trimesh pycolmap onnxruntime OpenEXR huggingface_hub"
    heavy += " cv2 imagecodecs"
    code = f"import sys, ardepth.jobs.run; print(*set(sys.modules) & set({heavy.split()}))"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | ENVIRONMENT)
    assert not printed.split()


def save_model():
    """Images a/0 to b/3, of which b/2 observes no point, with their priors."""
    rng = np.random.default_rng(0)
    u, v = rng.integers(SHAPE[::-1], size=(200, 2)).T
    z = TRUTH[v, u] * np.r_[2, 2, np.ones(198)]  # one point has a large error, one a short track
    world = np.c_[(u - 127.5) * z / 200, (v - 95.5) * z / 200, z]
    model = pycolmap.Reconstruction()
    model.add_camera_with_trivial_rig(
        pycolmap.Camera.create_from_model_name(1, "PINHOLE", 200, 256, 192)
    )
    for i, name in enumerate(["a/0", "a/1", "b/2", "b/3"]):
        image = pycolmap.Image(f"{name}.jpg", np.c_[u, v] + 0.5, camera_id=1, image_id=i + 1)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d())
        write_map(f"priors/{name}.npy", PRIOR)
    for j, point in enumerate(world):
        track = pycolmap.Track([pycolmap.TrackElement(i, j) for i in (1, 2, 4)[: 3 - (j == 1)]])
        model.points3D[model.add_point3D(point, track)].error = 0.5 if j else 3
    Path("model").mkdir()
    model.write("model")


def test_colmap_points_are_filtered_but_never_all_for_their_tracks():
    save_model()
    for options, first in [
        ({}, 3),
        ({"min_views": 9}, 3),
        ({"min_views": 2}, 2),
        ({"min_views": 2, "max_error": 4}, 1),
    ]:
        view = next(read_views(depth="model", prior="priors", **options))
        assert view.measurements.track.tolist() == list(range(first, 201))


def test_a_trainer_gets_a_file_for_every_image(run):
    save_model()
    arguments = "--depth model --prior priors --sequence off --format"
    assert "b/2: it observes no point" in run(f"{arguments} dn-splatter -o flat --cloud clouds")
    run(f"{arguments} dn-splatter -o whole --cloud scene.ply --preview run.gif")
    assert len(read_cloud("scene.ply")) > 0.9 * TRUTH.size
    found = {path.name: np.load(path) for path in Path("flat").glob("*_aligned.npy")}
    assert sorted(found) == [f"{name}_aligned.npy" for name in ("a.0", "a.1", "b.2", "b.3")]
    assert not found["b.2_aligned.npy"].any() and error(found["b.3_aligned.npy"]) < 0.005

    def interrupt(plan, outcomes):
        yield next(outcomes)
        outcomes.close()
        raise KeyboardInterrupt

    def inverse_depth(name):
        scale = json.loads(Path("out/depth_params.json").read_text())[name]["scale"]
        return read_map(f"out/{name}.png") / 2**16 * scale, scale

    with pytest.raises(KeyboardInterrupt):
        options = {"depth": "model", "prior": "priors", "output": "out", "format": "3dgs"}
        ardepth.complete_files(**options, sequence="off", watch=interrupt)
    assert error(1 / inverse_depth("a/0")[0]) < 0.005
    shutil.rmtree("out")
    os.truncate("priors/b/3.npy", 99)
    assert "1 failed" in run(f"{arguments} 3dgs -o out", fails=True)
    assert error(1 / inverse_depth("a/1")[0]) < 0.005
    assert inverse_depth("b/2")[1] == inverse_depth("b/3")[1] == 0
    write_map("priors/b/3.npy", PRIOR)
    assert "1 written, 3 already finished" in run(f"{arguments} 3dgs -o out")
    assert error(1 / inverse_depth("b/3")[0]) < 0.005


# Real samples. Only the Livox one has a prior; the others' is simulated from their depth.


@pytest.mark.parametrize("name", ["ibims_plants", "eth3d_kicker", "middlebury_motorcycle"])
def test_laser_samples(run, samples_dir, name):
    path = samples_dir / f"laser/{name}.npz"
    truth = resized(read_map(f"{path}:depth"))
    np.save("prior.npy", simulated_prior(truth))
    key = "sparse" if name == "ibims_plants" else "depth"
    run("--prior prior.npy --stretch -o d.npy --depth", f"{path}:{key}")
    blur = error(np.load("prior.npy") ** (-1 / 0.7), truth)  # left by the true response
    assert error(np.load("d.npy"), truth) < 1.5 * blur


def test_livox_sample(run, samples_dir):
    path = samples_dir / "hard/livox_hall.npz"
    np.save("prior.npy", resized(read_map(f"{path}:depth_prior_marigold_lcm")))
    run("--prior prior.npy --keep-zeros -o d.npy --depth", path)
    depth, measured = np.load("d.npy"), resized(read_map(f"{path}:depth"))
    assert depth.all() and np.median(np.abs(measured / depth - 1)[measured > 0]) < 0.01


def test_kitti_completion_sample(run, samples_dir):
    folder = samples_dir / "kitti_completion"
    truth = resized(read_map(folder / "gt_depth.png")) / 256
    np.save("prior.npy", simulated_prior(truth))
    run(
        "--prior prior.npy --stretch -o d.pfm --depth-scale 256 --depth",
        folder / "sparse_depth.png",
    )
    assert error(read_map("d.pfm"), truth) < 0.04


def test_arkitscenes_sample(run, samples_dir):
    shutil.copytree(samples_dir / "arkitscenes", "in")
    truth = read_map("in/gt.png") / 1000
    np.save("prior.npy", simulated_prior(truth))
    camera = "--rgb in/arkitscenes_sample.png --intrinsics in/arkitscenes_sample.pincam"
    run(f"--prior prior.npy --depth in/gt.png --depth-scale 1000 {camera} -o d.npy --cloud c.ply")
    assert error(np.load("d.npy"), truth) < 0.005
    x, _, z = read_cloud("c.ply").T
    assert np.min(x / z) == pytest.approx(-124.873 / 213.594)


@pytest.mark.parametrize("calibration", ["kitti_scan/calib", "kitti_raw_calib"])
def test_kitti_scan_sample(run, samples_dir, calibration):
    Path("in").symlink_to(samples_dir)
    Path("priors").mkdir()
    np.save("priors/000001.npy", np.tile(np.linspace(0.1, 1, 375)[:, None], (1, 1242)))  # a road
    inputs = (
        f"--depth in/kitti_scan/velodyne --rgb in/kitti_scan/image_2 --calibration in/{calibration}"
    )
    printed = run(f"{inputs} --prior priors --method paper -o out --cloud out --report out")
    assert "1 written" in printed
    assert json.loads(Path("out/000001.json").read_text())["measurements"] == 18600
    x, y, z = read_cloud("out/000001.ply").T
    near = (x > 6) & (x < 12) & (np.abs(y) < 1)
    assert np.median(z[near]) == pytest.approx(-1.73, abs=0.15)  # the scanner's height


@pytest.mark.parametrize("form", ["binary", "text"])
def test_colmap_sample(run, samples_dir, form):
    Path("model").symlink_to(samples_dir / "colmap" / form)
    Path("priors").mkdir()
    points = {}
    for name, image in read_colmap("model").views.items():
        at = np.transpose(image.measurements.resized(SHAPE).pixels())
        stem, z = Path(name).stem, image.measurements.depth
        points[stem] = tuple(at.T), z
        np.save(f"priors/{stem}.npy", simulated_prior(NearestNDInterpolator(at, z)(V, U)))
    np.save("priors/frame_0099.npy", PRIOR)
    arguments = "--depth model --prior priors --stretch --format"
    printed = run(f"{arguments} 3dgs -o depths")
    assert "7 images, 495 points, reprojection error 0.53 px" in printed and "7 written" in printed
    assert f"not registered in the model: {Path('priors/frame_0099.npy')}" in printed
    assert "7 already finished" in run(f"{arguments} 3dgs -o depths")
    run(f"{arguments} dn-splatter -o mono_depth")
    parameters = json.loads(Path("depths/depth_params.json").read_text())
    scales = [fit["scale"] for fit in parameters.values()]
    assert parameters.keys() == points.keys() and max(scales) < 5 * min(scales)
    for stem, (at, z) in points.items():
        depth, fit = np.load(f"mono_depth/{stem}_aligned.npy"), parameters[stem]
        assert np.median(np.abs(depth[at] / z - 1)) < 0.002
        inverse = read_map(f"depths/{stem}.png") / 2**16 * fit["scale"] + fit["offset"]
        np.testing.assert_allclose(inverse * depth, 1, rtol=2e-3)


def test_a_metric_prior_needs_no_measurement(run):
    save_folder(2)
    Path("depths/01.png").unlink()
    for name in ("00", "01"):
        np.save(f"priors/{name}.npy", 1.2 * TRUTH)
    options = f"{MANY} --every-photo --depth-scale 1000"
    assert "01: the photo has no measurements" in run(options, fails=True)
    run(f"{options} --prior-kind metric")
    np.testing.assert_allclose(read_map("out/00.png"), 1000 * TRUTH, rtol=0.01)
    np.testing.assert_allclose(read_map("out/01.png"), 1200 * TRUTH, rtol=0.001)


def test_noise_is_estimated_and_reported(run):
    noisy = TRUTH * (1 + 0.02 * np.random.default_rng(0).standard_normal(SHAPE))
    np.save("depth.npy", noisy)
    options = "--prior prior.npy --depth depth.npy -o out.npy --report r.json --anchor-noise"
    run(options, "auto")
    report = json.loads(Path("r.json").read_text())
    assert report["noise"] == pytest.approx(0.02, rel=0.25) and report["shift"] == [0, 0]
    assert np.abs(np.load("out.npy") - TRUTH).mean() < np.abs(noisy - TRUTH).mean() / 2
    assert "a number or auto, not 'lots'" in run(options, "lots", fails=True)
