"""The time from photo to depth through `ardepth complete`, beside that of the network alone."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from ardepth.cli import run
from ardepth.io.maps import write_map
from ardepth.priors import DEFAULT_MODEL, MODELS, load_model
from experiments import harness

SIZES = [harness.VGA, (1440, 1920), (3024, 4032)]


def main(
    model: Annotated[str, typer.Option(help="A name, or an ONNX file.")] = DEFAULT_MODEL,
    frames: Annotated[int, typer.Option(min=2, help="In the folder.")] = 9,
    sizes: Annotated[int, typer.Option(min=1, help="How many of the sizes to time.")] = 3,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    model = model if model in MODELS else str(Path(model).resolve())
    network, rng, rows = load_model(model), np.random.default_rng(0), []
    for shape in SIZES[:sizes]:
        # A slope of grey, with 500 measurements that the network's own output explains.
        rgb = np.asarray(Image.linear_gradient("L").resize(shape[::-1]).convert("RGB"))
        prior = np.nan_to_num(network(rgb).values)
        sparse = (1 + prior / prior.max()) * (rng.random(shape) < 500 / prior.size)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "rgb").mkdir()
            for i in range(frames):
                Image.fromarray(rgb).save(folder / f"rgb/{i}.jpg")
                write_map(folder / f"depth/{i}.png", np.uint16(1000 * sparse))
            line = "-m", "ardepth", "complete", "--model", model, "--force"
            command = partial(
                harness.run_python, folder, *line, JAX_COMPILATION_CACHE_DIR=f"{name}/cache"
            )
            single = "--rgb", "rgb/0.jpg", "--depth", "depth/0.png", "-o", "0.png"
            first, again = command(*single), command(*single)
            many = command("--rgb", "rgb", "--depth", "depth", "-o", "out")
        rows.append(
            {
                "size": f"{shape[0]}×{shape[1]}",
                "network_s": harness.race({"ms": partial(network, rgb)})["ms"] / 1e3,
                "first_run_s": first.seconds,
                "later_run_s": again.seconds,
                "each_further_frame_s": (many.seconds - again.seconds) / (frames - 1),
                "peak_mb": many.peak_mb,
            }
        )
    print(harness.save_rows(rows, out, "photo_speed").round(2).to_string(index=False))


if __name__ == "__main__":
    run(main)
