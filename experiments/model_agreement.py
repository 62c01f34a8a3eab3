"""`load_model` on ONNX exports of the real architectures, against each one's own inference.

The weights are random, but for a last layer that is fitted so that the output looks like depth.
It needs PyTorch, `transformers`, and checkouts of both projects (MoGe's needs its `utils3d`).
"""

import json
import os
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from PIL import Image

from ardepth.cli import run
from ardepth.priors import depth_anything, load_model, moge
from experiments import harness

PHOTOS = {"VGA": (480, 640), "portrait": (1920, 1440), "wide": (375, 1242), "12 MP": (3024, 4032)}
Infer = Callable[[np.ndarray], np.ndarray]


def photo(source: Path, shape: tuple[int, int]) -> np.ndarray:
    """`source` at this size, with a camera's grain, which only an antialiased resize averages."""
    rgb = np.asarray(Image.open(source).convert("RGB").resize(shape[::-1]), np.int16)
    grain = np.random.default_rng(0).integers(-20, 21, rgb.shape, np.int16)
    return np.clip(rgb + grain, 0, 255).astype(np.uint8)


def fit_last_layer(layer: Any, forward: Callable[[], Any], target: Callable[..., Any]) -> None:
    """Sets a 1×1 convolution by least squares, so that it gives `target(height, width)`."""
    import torch

    seen: list[Any] = []
    with layer.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0][0])):
        forward()
    features, wanted = seen[0].flatten(1).T.double(), target(*seen[0].shape[1:]).flatten(1).T
    mean, spread = features.mean(0), features.std(0) + 1e-12
    standard = (features - mean) / spread
    ridge = standard.T @ standard / len(standard) + 1e-3 * torch.eye(len(mean))
    weights = torch.linalg.solve(ridge, standard.T @ wanted.double() / len(standard)).T / spread
    layer.weight.copy_(weights[..., None, None])
    layer.bias.copy_(wanted.mean(0) - weights @ mean)


def brightness(rgb: np.ndarray, height: int, width: int) -> Any:
    import torch

    return torch.tensor(np.asarray(Image.fromarray(rgb).convert("L").resize((width, height)))) / 255


def export(network: Any, example: tuple, path: Path, half: bool = False, **options: Any) -> Path:
    import onnx
    import torch
    from onnxruntime.transformers.float16 import convert_float_to_float16

    torch.onnx.export(network, example, path, dynamo=False, opset_version=14, **options)
    if half:
        onnx.save(convert_float_to_float16(onnx.load(path)), path)
    return path


def depth_anything_graphs(checkout: Path, rgb: np.ndarray, out: Path) -> Iterator[tuple]:
    """`transformers`' Small network, inside the authors' own `infer_image`."""
    import torch
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

    def compose(steps: list) -> Callable:
        return lambda sample: [sample := step(sample) for step in steps][-1]  # noqa: B023

    # Their only use of torchvision is to chain three steps.
    sys.modules["torchvision.transforms"] = types.SimpleNamespace(Compose=compose)  # type: ignore[assignment]
    sys.path.append(str(checkout))
    from depth_anything_v2.dpt import DepthAnythingV2

    class Network(torch.nn.Module):
        infer_image, image2tensor = DepthAnythingV2.infer_image, DepthAnythingV2.image2tensor

        def __init__(self) -> None:
            super().__init__()
            self.inner = DepthAnythingForDepthEstimation(DepthAnythingConfig())

        def forward(self, image: Any) -> Any:
            return self.inner(image).predicted_depth

    network = Network().eval()
    # Its head takes int() of the output's size, which would fix that size in the export.
    vars(sys.modules[DepthAnythingForDepthEstimation.__module__])["int"] = lambda side: side
    for module in network.modules():  # at its own initial scale, the signal dies out
        if isinstance(module, torch.nn.Conv2d):
            module.reset_parameters()
    example = network.image2tensor(rgb[..., ::-1].copy(), depth_anything.SIDE)[:1]
    last = network.inner.head.conv3
    fit_last_layer(last, lambda: network(*example), lambda *s: 1 + 4 * brightness(rgb, *s)[None])
    names = {"input_names": ["pixel_values"], "output_names": ["predicted_depth"]}
    axes = {"pixel_values": {2: "height", 3: "width"}}
    for name, half in (("float32", False), ("float16", True)):
        path = export(network, example, out / f"dav2-{name}.onnx", half, dynamic_axes=axes, **names)
        yield name, path, lambda rgb: network.infer_image(rgb[..., ::-1].copy())


def moge_graphs(checkout: Path, rgb: np.ndarray, out: Path) -> Iterator[tuple]:
    """MoGe-2's training configuration on a ViT-S, exported in both ways that its docs give."""
    import torch

    os.environ["XFORMERS_DISABLED"] = "1"
    sys.path.append(str(checkout))
    from moge.model.v2 import MoGeModel
    from moge.utils.geometry_torch import normalized_view_plane_uv

    text = json.dumps(json.loads((checkout / "configs/train/v2.json").read_text())["model"])
    config = json.loads(text.replace("1024", "384").replace("1026", "386"))
    config["encoder"] |= {"backbone": "dinov2_vits14", "intermediate_layers": [5, 11]}
    network = MoGeModel(**config).eval()

    def tensor(rgb: np.ndarray) -> Any:
        return torch.tensor(rgb).permute(2, 0, 1)[None] / 255

    def points(height: int, width: int) -> Any:
        """x/z, y/z and log z of a pinhole's view of a slope, with the photo as its relief."""
        u, v = normalized_view_plane_uv(width, height).permute(2, 0, 1)
        return torch.stack([u, v, brightness(rgb, height, width) - v])

    def mask(height: int, width: int) -> Any:
        return 10 * (0.8 - brightness(rgb, height, width))[None]

    for head, target in ((network.points_head, points), (network.mask_head, mask)):
        fit_last_layer(head.output_blocks[-1], lambda: network(tensor(rgb), 1200), target)

    def infer(rgb: np.ndarray, tokens: int = moge.TOKENS) -> np.ndarray:
        network.onnx_compatible_mode = False
        return network.infer(tensor(rgb), tokens, use_fp16=False)["depth"][0].numpy()

    def infer_square(rgb: np.ndarray) -> np.ndarray:
        """A graph of one size sees the photo stretched to it."""
        square = Image.fromarray(rgb).resize((518, 518), Image.Resampling.BILINEAR)
        depth = Image.fromarray(np.nan_to_num(infer(np.asarray(square), 1800), posinf=np.nan))
        return np.asarray(depth.resize(rgb.shape[1::-1], Image.Resampling.BILINEAR))

    class Fixed(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = network

        def forward(self, image: Any) -> Any:
            return self.inner(image, 1800)

    example, outputs = torch.rand(1, 3, 518, 518), ["points", "normal", "mask", "metric_scale"]
    network.onnx_compatible_mode = True
    free: dict = {"input_names": ["image", "num_tokens"], "output_names": outputs}
    free["dynamic_axes"] = {"image": {0: "batch_size", 2: "height", 3: "width"}}
    fixed: dict = {"input_names": ["image"], "output_names": outputs}
    yield from [
        (
            "any size",
            export(network, (example, torch.tensor(1800)), out / "moge.onnx", **free),
            infer,
        ),
        (
            "518×518",
            export(Fixed().eval(), (example,), out / "moge-518.onnx", **fixed),
            infer_square,
        ),
    ]


def compare(ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    """In per cent. `spread` is how far the output itself varies."""
    known = np.isfinite(theirs) & (theirs > 0)
    both = known & np.isfinite(ours)
    gaps = 100 * np.abs(ours[both] / theirs[both] - 1)
    row = {"median": np.median(gaps), "p99": np.percentile(gaps, 99)}
    row["masks_differ"] = 100 * np.mean(known != np.isfinite(ours))
    return row | {"spread": 100 * np.std(np.log(theirs[known]))}


def main(
    source: Annotated[Path, typer.Argument(help="Any photo.")],
    moge: Annotated[Path | None, typer.Option(help="A checkout of microsoft/MoGe.")] = None,
    dav2: Annotated[
        Path | None, typer.Option(help="One of DepthAnything/Depth-Anything-V2.")
    ] = None,
    out: harness.OutOption = harness.RESULTS,
) -> None:
    import torch

    out.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    families = {"Depth Anything V2": (dav2, depth_anything_graphs), "MoGe-2": (moge, moge_graphs)}
    rows = []
    for family, (checkout, graphs) in families.items():
        torch.manual_seed(0)
        for graph, path, infer in (
            graphs(checkout, photo(source, harness.VGA), out) if checkout else ()
        ):
            model = load_model(path)
            for name, shape in PHOTOS.items():
                rgb = photo(source, shape)
                row = compare(model(rgb).values, infer(rgb))
                rows.append({"model": family, "graph": graph, "photo": name} | row)
                print(rows[-1], flush=True)
    print(harness.save_rows(rows, out, "model_agreement").round(4).to_string(index=False))


if __name__ == "__main__":
    run(main)
