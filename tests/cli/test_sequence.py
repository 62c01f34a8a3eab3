"""`ardepth complete --sequence`, on a generated room."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pycolmap
import pytest
from PIL import Image

import ardepth
from ardepth import cli
from ardepth.captures import read_views
from ardepth.io.clouds import read_cloud
from ardepth.io.maps import read_map
from ardepth.priors import Prior
from ardepth.problem.camera import transform_points
from ardepth.synthetic.layouts import FLOOR
from ardepth.synthetic.sequences import generate_sequence
from tests.captures import rig

SHAPE = (192, 256)
SHOTS = [*generate_sequence(6, SHAPE, speed=2)]
NAMES = [f"frame{number}" for number in range(8, 14)]  # by their letters, 10 would come first
UNMEASURED = 3
SPARSE = [
    shot.depth * (np.random.default_rng(i).random(SHAPE) < 0.003) * (i != UNMEASURED)
    for i, shot in enumerate(SHOTS)
]
INPUTS = {name: name for name in ("depth", "prior", "rgb")}
INPUTS |= {"intrinsics": "K.txt", "pose": "poses.txt", "prior_kind": "depth", "output": "out"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("depth", "prior", "rgb"):
        Path(folder).mkdir()
    save_frames(range(6))
    np.savetxt("K.txt", SHOTS[0].intrinsics)


def save_frames(numbers):
    for i in numbers:
        if i != UNMEASURED:
            np.save(f"depth/{NAMES[i]}.npy", SPARSE[i])
        np.save(f"prior/{NAMES[i]}.npy", SHOTS[i].prior)
        Image.fromarray(SHOTS[i].rgb).save(f"rgb/{NAMES[i]}.png")
    np.savetxt("poses.txt", [shot.pose.ravel() for shot in SHOTS[: max(numbers) + 1]])


def remove_frames(numbers):
    for i in numbers:
        for path in Path().glob(f"*/{NAMES[i]}.*"):
            path.unlink()
    np.savetxt("poses.txt", [shot.pose.ravel() for shot in SHOTS[: min(numbers)]])


def complete(sequence, **options):
    outcomes = ardepth.complete_files(**INPUTS | options, sequence=sequence)
    return {outcome.name: outcome for outcome in outcomes}


def written(outcomes):
    return [name for name, outcome in outcomes.items() if outcome.report]


def words(**options):
    given = INPUTS | options
    return ["complete", *(f"--{k.replace('_', '-')}={v}" for k, v in given.items() if v)]


@pytest.fixture
def run(monkeypatch, capfd):
    """Runs the command in this process, and returns its exit status and all that it printed."""

    def run(**options):
        monkeypatch.setattr(sys, "argv", ["ardepth", *words(**options)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code or 0, "".join(capfd.readouterr())

    return run


def depths(folder="out"):
    return np.array([np.load(f"{folder}/{name}.npy") for name in NAMES])


def error(depth, number):
    return np.mean(np.abs(depth / SHOTS[number].depth - 1))


def from_library(online, numbers=range(6), posed=True):
    frames = (
        {"prior": shot.prior, "sparse": SPARSE[i], "rgb": shot.rgb, "intrinsics": shot.intrinsics}
        | ({"pose": shot.pose} if posed else {})
        for i, shot in ((i, SHOTS[i]) for i in numbers)
    )
    return [out.depth for out in ardepth.complete_sequence(frames, online, prior_kind="depth")]


def floor_of(points):
    return np.median(points[points[:, 1] > FLOOR - 0.1, 1])


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_it_gives_what_the_library_does_and_fuses_it(mode):
    outcomes = complete(mode, cloud="scene.ply", uncertainty="sigma")
    assert written(outcomes) == NAMES
    np.testing.assert_allclose(depths(), from_library(mode == "online"), rtol=1e-3)
    assert error(depths()[UNMEASURED], UNMEASURED) < 0.04
    assert 0.002 < np.median(np.load(f"sigma/{NAMES[UNMEASURED]}.npy")) < 0.1
    np.testing.assert_allclose(outcomes[NAMES[2]].report["pose"], SHOTS[2].pose, atol=1e-6)
    assert floor_of(read_cloud("scene.ply")) == pytest.approx(FLOOR, abs=0.02)
    assert not list(Path("out/.ardepth").glob("sequence-*"))
    assert all(outcome.skipped for outcome in complete(mode, cloud="scene.ply").values())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "paper"}, "needs the default method"),
        ({"intrinsics": None, "pose": None}, "needs the camera's --intrinsics"),
        ({"rgb": None, "pose": None}, "needs a --pose for each frame, or else the photos"),
        ({"rgb": None, "pose": None, "extrinsics": "sensor.txt"}, "needs a --pose for each frame"),
        ({"rgb": None, "pose": "sensor.txt"}, "needs a --pose for each frame"),
        ({"depth": "integers"}, "a sequence with poses needs --depth-scale"),
        (
            {"depth": "depth/frame8.npy", "prior": "prior/frame8.npy", "output": "out.npy"}
            | {"rgb": None, "pose": None},
            "needs several frames",
        ),
        ({}, r"pip install .*\[sequence\]"),
    ],
)
def test_refusals_come_before_any_work(options, cause, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    np.savetxt("sensor.txt", np.eye(4))
    rig.save("integers/frame8.png", rig.millimetres(SPARSE[0]))
    with pytest.raises((ValueError, ImportError), match=cause):
        complete("offline", **options)
    assert not list(Path().glob("out*"))


def test_offline_resumes_and_runs_the_network_once_a_photo(monkeypatch):
    priors, calls = {shot.rgb.tobytes(): shot.prior for shot in SHOTS}, []

    def model(rgb):
        calls.append(rgb)
        return Prior(priors[rgb.tobytes()], "auto")

    def stop_at(word):
        def advance(activity, count, total):
            if word in activity and count == 2:
                raise KeyboardInterrupt

        def watch(plan, outcomes):
            plan.listener.advance = advance
            return outcomes

        return watch

    monkeypatch.setattr("ardepth.captures.capture.load_model", lambda name: model)
    options = {"prior": None, "prior_kind": "auto"}
    for word in ("alone", "Comparing"):
        with pytest.raises(KeyboardInterrupt):
            complete("offline", **options, watch=stop_at(word))
    assert written(complete("offline", **options)) == NAMES and len(calls) == len(NAMES)
    np.testing.assert_allclose(depths(), from_library(online=False), rtol=1e-3)
    assert not list(Path("out/.ardepth").glob("sequence-*"))


def test_a_change_redoes_the_frames_that_drew_on_it():
    remove_frames([4, 5])
    for mode in ("online", "offline"):
        complete(mode, output=mode)
    save_frames([4, 5])
    assert written(complete("offline", output="offline")) == NAMES
    assert written(complete("online", output="online")) == NAMES[4:]
    np.testing.assert_allclose(depths("online"), from_library(online=True), rtol=1e-3)
    np.save(f"prior/{NAMES[2]}.npy", 2 * SHOTS[2].prior)
    assert written(complete("online", output="online")) == NAMES[2:]


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_a_bad_frame_fails_alone(mode):
    os.truncate(f"depth/{NAMES[1]}.npy", 99)
    poses = np.array([shot.pose for shot in SHOTS])
    poses[UNMEASURED, :3, :3] @= np.diag([-1, 1, -1])  # it looks the other way
    np.savetxt("poses.txt", poses.reshape(-1, 16))
    for again in (False, True):
        outcomes = complete(mode)
        errors = {name: outcome.error for name, outcome in outcomes.items() if outcome.error}
        assert errors.keys() == {NAMES[1], NAMES[UNMEASURED]}
        assert len(written(outcomes)) == (0 if again else 4)
        assert "damaged" in errors[NAMES[1]] and "shares no surface" in errors[NAMES[UNMEASURED]]
    save_frames(range(6))
    assert written(complete(mode)) == NAMES


def test_wrong_poses_are_told_once_and_not_fused(run, monkeypatch):
    monkeypatch.setattr("ardepth.cli.progress.PATIENCE", -1)
    np.save(f"depth/{NAMES[UNMEASURED]}.npy", SHOTS[UNMEASURED].depth * (SPARSE[0] > 0))
    poses = np.array([shot.pose for shot in SHOTS])
    poses[:, :3, 3] *= 1000
    np.savetxt("poses.txt", poses.reshape(-1, 16))
    status, printed = run(sequence="offline", cloud="scene.ply")
    assert printed.count("warning:") == 1 and "The poses seem to be wrong" in printed
    assert status == 1 and "error: scene.ply: not written" in printed and "6 written" in printed
    assert not Path("scene.ply").exists()
    for activity in ("Completing each frame alone", "Comparing the frames, pass 1", "Finishing"):
        assert f"{activity}: 5/6 frames" in printed


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_two_processes_equal_one(mode):
    complete(mode, output="whole", cloud="whole.ply")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-m", "ardepth", *words(sequence=mode, cloud="out.ply")]
    shared = os.environ | {"ARDEPTH_COORDINATOR": address, "ARDEPTH_PROCESSES": "2"}
    shared["PYTHONPATH"] = str(Path(ardepth.__file__).parents[1])
    processes = [subprocess.Popen(command, env=shared | {"ARDEPTH_PROCESS_ID": i}) for i in "01"]
    assert [process.wait(600) for process in processes] == [0, 0]
    np.testing.assert_array_equal(depths(), depths("whole"))
    assert Path("out.ply").read_bytes() == Path("whole.ply").read_bytes()


def save_colmap():
    """Each image observes points of its own. One more image, with none, looks the other way."""
    model, (fx, _, cx, _, fy, cy) = pycolmap.Reconstruction(), SHOTS[0].intrinsics[:2].flat
    camera = pycolmap.Camera.create_from_model_name(1, "PINHOLE", fx, *SHAPE[::-1])
    camera.params = [fx, fy, cx + 0.5, cy + 0.5]
    model.add_camera_with_trivial_rig(camera)
    views = [*zip(NAMES, (shot.pose for shot in SHOTS), SPARSE, strict=True)]
    views.append(("away", SHOTS[0].pose @ np.diag([-1, 1, -1, 1]), np.zeros(SHAPE)))
    shutil.copy(f"prior/{NAMES[0]}.npy", "prior/away.npy")
    for number, (name, pose, sparse) in enumerate(views, 1):
        (v, u), z = np.nonzero(sparse), sparse[sparse > 0]
        image = pycolmap.Image(f"{name}.png", np.c_[u, v] + 0.5, camera_id=1, image_id=number)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(np.linalg.inv(pose)[:3]))
        points = np.c_[(u - cx) * z / fx, (v - cy) * z / fy, z] @ pose[:3, :3].T + pose[:3, 3]
        for index, point in enumerate(points):
            track = pycolmap.Track([pycolmap.TrackElement(number, index)])
            model.points3D[model.add_point3D(point, track)].error = 0.5
    Path("model").mkdir()
    model.write("model")


def test_a_colmap_model_is_offline_by_default():
    save_colmap()
    options = dict.fromkeys(("rgb", "pose", "intrinsics")) | {"depth": "model", "format": "3dgs"}

    def scales():
        fields = json.loads(Path("out/depth_params.json").read_text())
        return {name: fit["scale"] for name, fit in fields.items()}

    outcomes, name = complete("auto", **options), NAMES[UNMEASURED]
    assert written(outcomes) == ["away", *NAMES]
    assert error(2**16 / (scales()[name] * read_map(f"out/{name}.png")), UNMEASURED) < 0.04
    assert "shares no surface" in outcomes["away"].report["warnings"][0]
    assert scales()["away"] == 0 and not read_map("out/away.png").any()
    for alone in ({"sequence": "off"}, {"sequence": "auto", "method": "paper"}):
        assert len(written(complete(**alone | options))) == 7
        assert scales()[name] == 0 < scales()[NAMES[0]]


def centres(poses):
    """Of the cameras, as seen from the first."""
    return np.array([np.linalg.inv(poses[0]) @ pose for pose in poses])[:, :3, 3]


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_estimated_poses_make_a_scene_and_a_cut_is_left_out(mode, run):
    [other] = generate_sequence(1, SHAPE, scene="curved", seed=5)
    np.save("depth/frame20.npy", other.depth * (SPARSE[0] > 0))
    np.save("prior/frame20.npy", other.prior)
    Image.fromarray(other.rgb).save("rgb/frame20.png")
    np.savetxt("sensor.txt", SHOTS[5].pose)  # it does not say where the camera is
    options = {"pose": None, "extrinsics": "sensor.txt", "format": "nerfstudio"}
    status, printed = run(**options, sequence=mode, cloud="scene.ply")
    assert status == 0 and "7 written" in printed and printed.count("warning:") == 1
    assert "Only the 6 frames of the longest" in printed and "Left out are frame20" in printed
    views = read_views(depth="out", prior="prior")
    poses = [np.linalg.inv(view.camera.from_world) for view in views]
    np.testing.assert_allclose(centres(poses), centres([shot.pose for shot in SHOTS]), atol=0.05)
    points = transform_points(read_cloud("scene.ply"), SHOTS[0].pose @ np.linalg.inv(poses[0]))
    assert floor_of(points) == pytest.approx(FLOOR, abs=0.03) and points[:, 1].max() < FLOOR + 0.3


def test_online_resumes_in_the_same_estimated_world(monkeypatch):
    monkeypatch.setattr("ardepth.jobs.sequence.REPLAYED", 2)
    whole = complete("online", pose=None, output="whole")
    remove_frames([5])
    complete("online", pose=None)
    save_frames([5])
    resumed = complete("online", pose=None)
    assert written(resumed) == NAMES[5:]
    found, expected = resumed[NAMES[5]].report, whole[NAMES[5]].report
    assert found["track"] == expected["track"] == whole[NAMES[0]].report["track"]
    np.testing.assert_allclose(found["pose"], expected["pose"], atol=0.02)


def test_a_transforms_file_keeps_its_photos_without_depth():
    complete("offline", format="nerfstudio", output="scene")
    scene = json.loads(Path("scene/transforms.json").read_text())
    del scene["frames"][UNMEASURED]["depth_file_path"]
    scene["frames"].reverse()
    Path("scene/transforms.json").write_text(json.dumps(scene))
    for sources in ({"depth": "scene", "pose": None}, {"pose": "scene/transforms.json"}):
        assert written(complete("online", **sources, rgb=None, intrinsics=None)) == NAMES
        assert error(depths()[UNMEASURED], UNMEASURED) < 0.04


def test_a_video_is_streamed_through_both_passes():
    rig.save_video("clip.mp4", [shot.rgb for shot in SHOTS])
    for number, name in enumerate(NAMES):
        for path in Path().glob(f"*/{name}.npy"):
            path.rename(path.with_stem(f"{number:06}"))
    assert written(complete("offline", rgb="clip.mp4")) == [f"{i:06}" for i in range(6)]
    assert max(error(np.load(f"out/{i:06}.npy"), i) for i in range(6)) < 0.04
