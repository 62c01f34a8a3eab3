"""One cloud and one video of a whole run, however the run was cut up."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import trimesh
from PIL import Image, ImageSequence

import ardepth
from ardepth.io.clouds import read_cloud
from ardepth.io.video import write_video
from ardepth.synthetic.layouts import FLOOR
from ardepth.synthetic.sequences import generate_sequence
from ardepth.viz import animation

SHAPE, COUNT = (192, 256), 6
EAST = 4e6  # the poses are a survey's
INPUTS = {name: name for name in ("depth", "prior", "rgb")} | {"intrinsics": "K.txt"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, poses = np.random.default_rng(0), []
    for folder in ("depth", "prior", "rgb"):
        Path(folder).mkdir()
    for number, shot in enumerate(generate_sequence(COUNT, SHAPE, moving=True, speed=4)):
        np.save(f"depth/{number}.npy", shot.depth * (rng.random(SHAPE) < 0.01))
        np.save(f"prior/{number}.npy", shot.prior)
        Image.fromarray(shot.rgb).save(f"rgb/{number}.png")
        shot.pose[0, 3] += EAST
        poses.append(shot.pose.ravel())
    np.savetxt("poses.txt", poses)
    np.savetxt("K.txt", shot.intrinsics)


def complete(name, **options):
    outputs = {"output": name, "cloud": f"{name}.ply", "preview": f"{name}.gif"}
    return ardepth.complete_files(**INPUTS | outputs | {"pose": "poses.txt"} | options)


def contents(name):
    return [Path(f"{name}.{ending}").read_bytes() for ending in ("ply", "gif")]


def test_one_cloud_and_one_video():
    assert not any(outcome.error for outcome in complete("out", preview="out.mp4"))
    points = read_cloud("out.ply") - [EAST, 0, 0]
    assert 0.8 < len(points) / np.prod(SHAPE) < 2
    assert np.median(points[points[:, 1] > FLOOR - 0.1, 1]) == pytest.approx(FLOOR, abs=0.01)
    assert np.mean((points[:, 2] < 2.1) & (points[:, 1] < 1.2)) < 0.002  # where the figure walked
    fields = trimesh.load("out.ply").metadata["_ply_raw"]["vertex"]["data"].dtype
    assert (
        fields.names == (*"xyz", "nx", "ny", "nz", "red", "green", "blue") and fields["x"] == "f8"
    )
    with av.open("out.mp4") as video:
        assert len(list(video.decode(video=0))) == COUNT


def test_a_resumed_run_and_a_rerun_equal_a_whole_one():
    complete("whole")
    complete("out", watch=lambda plan, outcomes: [next(outcomes), outcomes.close()])
    assert not Path("out.ply").exists()
    assert sum(outcome.skipped for outcome in complete("out")) > 0
    assert contents("out") == contents("whole")

    written = Path("out.ply").stat().st_mtime_ns
    Path("out.gif").unlink()
    assert all(outcome.skipped for outcome in complete("out"))
    assert contents("out") == contents("whole") and Path("out.ply").stat().st_mtime_ns == written

    Path("depth/2.npy").write_bytes(b"damaged")  # its piece from before must not be used
    assert [outcome.name for outcome in complete("out") if outcome.error] == ["2"]
    with Image.open("out.gif") as gif:
        assert gif.n_frames == COUNT - 1 and contents("out")[0] != contents("whole")[0]


def test_two_processes_equal_one():
    complete("whole")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = INPUTS | {
        "pose": "poses.txt",
        "output": "out",
        "cloud": "out.ply",
        "preview": "out.gif",
    }
    command = [
        sys.executable,
        "-m",
        "ardepth",
        "complete",
        *(f"--{k}={v}" for k, v in options.items()),
    ]
    shared = os.environ | {"ARDEPTH_COORDINATOR": address, "ARDEPTH_PROCESSES": "2"}
    shared["PYTHONPATH"] = str(Path(ardepth.__file__).parents[1])
    processes = [subprocess.Popen(command, env=shared | {"ARDEPTH_PROCESS_ID": i}) for i in "01"]
    assert [process.wait(300) for process in processes] == [0, 0]
    assert contents("out") == contents("whole")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pose": None}, "out.ply: frames without poses cannot be fused"),
        ({"preview": "out.avi"}, "--preview must be a folder or .mp4 or .gif"),
        ({"cloud": "to_input.ply"}, "would overwrite the input"),
    ],
)
def test_refusals_come_before_any_work(options, cause):
    Path("to_input.ply").symlink_to("K.txt")
    with pytest.raises(ValueError, match=cause):
        complete("out", **options)
    assert not Path("out").exists()


def test_a_depth_keeps_its_colour_throughout_an_animation():
    depths = [np.repeat([[2.0, far]], 200, 1).repeat(150, 0) for far in (3, 6, 12)]
    limits, photos = animation.colour_range(depths), generate_sequence(3, (150, 400), speed=40)
    panels = (
        {"Depth": animation.paint_depth(d, limits), "Photo": s.rgb}
        for d, s in zip(depths, photos, strict=True)
    )
    write_video("a.gif", (animation.draw_frame(p, limits) for p in panels), 10, animation.PALETTE)
    with Image.open("a.gif") as gif:
        near, far = np.swapaxes(
            [np.array(f.convert("RGB"))[99, [99, 299]] for f in ImageSequence.Iterator(gif)], 0, 1
        )
    assert (
        np.abs(near - animation.PALETTE[0].astype(int)).max() <= 4
        and len(np.unique(near, axis=0)) == 1
    )
    assert len(np.unique(far, axis=0)) == 3
