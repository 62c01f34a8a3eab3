import subprocess
import sys

import numpy as np
from matplotlib.image import imread
from PIL import Image

from ardepth.cli import demo


def test_demo_then_complete(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "ardepth", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True
        ).stdout.decode()

    lines = run("demo", "-o", "new/folder").splitlines()
    assert "simulated" in lines[0] and "λ" in lines[0]
    errors = [float(line.split()[-3]) for line in lines[2:-1]]
    assert len(errors) == 4 and errors == sorted(errors, reverse=True)
    assert imread(tmp_path / "new/folder/demo.png").std() > 0.1

    prior, sparse = (tmp_path / f"new/folder/simulated_{name}.npy" for name in ("prior", "sparse"))
    run("complete", "--prior", prior, "--depth", sparse, "-o", "depth.npy")
    depth, sparse = np.load(tmp_path / "depth.npy"), np.load(sparse)
    assert (depth > 0).all() and np.mean((depth == sparse)[sparse > 0]) > 0.99


def test_the_sequence_is_animated_and_gains(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "FRAMES", 6)
    demo.demo(tmp_path / "new", sequence=True)
    alone, together = (
        float(line.split()[-2]) for line in capsys.readouterr().out.splitlines()[2:4]
    )
    assert together < 0.85 * alone
    with Image.open(tmp_path / "new/sequence.gif") as gif:
        assert gif.n_frames == 6
