"""Small ONNX graphs with the real models' signatures and known outputs."""

import dataclasses

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import ardepth
from ardepth.evaluation.scenes import generate_scene
from ardepth.priors import MODELS, load_model
from ardepth.priors.depth_anything import input_shape

RGB = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
NCHW = RGB.transpose(2, 0, 1)[None] / np.float32(255)


def graph(text, path=None, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {text}')
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    if path:
        onnx.save(model, path)
    return path or model


def onnx_resize(image, size, attributes):
    """ONNX Runtime's Resize, whose default cubic is OpenCV's."""
    text = f"(float[1,c,h,w] x) => (float[1,c,a,b] y) {{ y = Resize<{attributes}>(x, , , size) }}"
    model = graph(text, size=np.array([*image.shape[:2], *size]))
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": image})[0]


def depth_anything(path, weights, bias, size="h,w"):
    text = f"""(float[1,3,{size}] pixel_values) => (float[1,{size}] predicted_depth) {{
        mixed = Conv(pixel_values, weights, bias)
        clipped = Relu(mixed)
        predicted_depth = Squeeze(clipped, axis)
    }}"""
    weights = np.float32(weights).reshape(1, 3, 1, 1)
    return graph(text, path, weights=weights, bias=np.float32([bias]), axis=np.array([1]))


@pytest.mark.parametrize(("size", "shape"), [("h,w", (518, 686)), ("28,28", (28, 28))])
def test_depth_anything_processing(tmp_path, size, shape):
    prior = load_model(depth_anything(tmp_path / "m.onnx", [1, 2, -3], 40, size))(RGB)
    red, green, blue = onnx_resize(NCHW, shape, 'mode="cubic"')[0]
    output = (red - 0.485) / 0.229 + 2 * (green - 0.456) / 0.224 - 3 * (blue - 0.406) / 0.225 + 40
    corners = 'mode="linear", coordinate_transformation_mode="align_corners"'
    expected = onnx_resize(output[None, None], (48, 64), corners)[0, 0]
    np.testing.assert_allclose(prior.values, expected, atol=2e-3)


def test_depth_anything_sizes():
    sizes = {(480, 640): (518, 686), (384, 512): (518, 686), (1242, 375): (1722, 518)}
    assert {shape: input_shape(shape) for shape in sizes} == sizes


def test_depth_anythings_sky_is_not_smeared(tmp_path):
    rgb = np.full((1036, 1036, 3), 255, np.uint8)
    rgb[:500] = 0
    values = load_model(depth_anything(tmp_path / "m.onnx", [1, 0, 0], 0))(rgb).values
    assert np.isnan(values[:500]).all() and np.isfinite(values[503:]).all()
    assert np.nanmin(values) > 2.2


@pytest.mark.parametrize("scale", ["scale", "metric_scale"])
def test_moge_shift_scale_and_mask(tmp_path, scale):
    v, u = np.indices((48, 64))
    depth = 2 + 0.03 * u + np.sin(v / 7)
    points = np.stack([(u - 31.5) / 55 * depth, (v - 23.5) / 55 * depth, depth - 0.7], -1)
    sky = RGB[..., 0] < 128
    points[sky] = 99
    # The mask is the red channel and the scale is tokens/1200, so both inputs are checked.
    text = f"""(float[1,3,h,w] image, int64 num_tokens) =>
        (float[1,48,64,3] points, float[1,48,64,3] normal, float[1,h,w] mask, float[1] {scale}) {{
        points = Identity(stored)
        normal = Neg(stored)
        mask = Gather<axis=1>(image, red)
        tokens = Cast<to=1>(num_tokens)
        {scale} = Div(tokens, unit)
    }}"""
    constants = {"stored": np.float32(points[None]), "red": np.array(0), "unit": np.float32([1200])}
    prior = load_model(graph(text, tmp_path / "m.onnx", **constants))(RGB)
    assert prior.kind == "depth"
    np.testing.assert_allclose(prior.values, np.where(sky, np.nan, 3 * depth), rtol=1e-4)


@pytest.mark.parametrize(
    ("size", "number", "seen"),
    [
        ("h,w", "float", (728, 966)),
        ("518,518", "float", (518, 518)),
        ("h,w", "float16", (728, 966)),
    ],
)
def test_moge_gets_a_large_photo_shrunk_and_smoothed(tmp_path, size, number, seen):
    """The graph gives a wall as far away as its input is bright, and fits only one size."""
    v, u = np.indices(seen)
    rays = np.stack(
        [(u + 0.5) / seen[0] - seen[1] / seen[0] / 2, (v + 0.5) / seen[0] - 0.5, 1 + 0 * u], -1
    )
    text = f"""({number}[1,3,{size}] image) => ({number}[1,a,b,3] points, {number}[1,a,b] mask) {{
        red = Gather<axis=1>(image, zero)
        mask = Add(red, red)
        far = Unsqueeze(red, last)
        points = Mul(far, rays)
    }}"""
    constants = {
        "zero": np.array(0),
        "last": np.array([3]),
        "rays": rays[None].astype("f2" if "16" in number else "f4"),
    }
    rgb = np.zeros((1500, 2000, 3), np.uint8)
    rgb[:, ::2] = rgb[:, 1000:] = 255  # stripes on the left, which aliasing would turn into bands
    values = load_model(graph(text, tmp_path / "m.onnx", **constants))(rgb).values
    assert values.shape == (1500, 2000) and values.dtype == np.float32
    np.testing.assert_allclose(values[:, 10:990], 0.5, atol=0.02)
    np.testing.assert_allclose(values[:, 1010:], 1, atol=0.02)


def test_depth_anything_in_float16(tmp_path):
    text = "(float16[1,3,h,w] x) => (float16[1,h,w] y) { y = Gather<axis=1>(x, zero) }"
    model = load_model(graph(text, tmp_path / "m.onnx", zero=np.array(0)))
    np.testing.assert_allclose(model(0 * RGB + 255).values, (1 - 0.485) / 0.229, rtol=1e-3)


def test_names_go_to_the_hub(tmp_path, monkeypatch):
    def download(repo_id, filename, revision):
        assert len(revision) == 40
        if (repo_id, filename) == ("onnx-community/depth-anything-v2-base", "onnx/model.onnx"):
            return depth_anything(tmp_path / "m.onnx", [1, 1, 1], 9)
        raise huggingface_hub.errors.LocalEntryNotFoundError("offline")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert load_model("depth-anything-v2-base")(RGB).kind == "disparity"
    assert load_model(tmp_path / "m.onnx")(RGB).kind == "auto"
    with pytest.raises(ValueError, match="Ruicheng/moge-2-vits-normal-onnx: .* not be downloaded"):
        load_model()


def test_an_evaluation_finds_a_pinned_download_in_the_hubs_cache(tmp_path, monkeypatch):
    """A download by revision leaves no `refs/main` in the cache."""
    repository, file, _, revision = MODELS["depth-anything-v2-small"]
    weights = tmp_path / f"models--{repository.replace('/', '--')}/snapshots/{revision}/{file}"
    weights.parent.mkdir(parents=True)
    depth_anything(weights, [1, 1, 1], 9)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    frame = dataclasses.replace(generate_scene("room", (30, 40)), priors={})
    rows = ardepth.evaluate(lambda _: frame.depth, frame, models="depth-anything-v2-small")
    assert rows["absrel"].tolist() == [0] * 3


def test_bad_models(tmp_path):
    (tmp_path / "text.onnx").write_text("version https://git-lfs")
    graph("(float[n] x) => (float[n] y) { y = Neg(x) }", tmp_path / "other.onnx")
    for name, cause in {
        "text.onnx": "not an ONNX",
        "other.onnx": "neither MoGe-2",
        "x": "moge-2-small",
    }.items():
        with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
            load_model(tmp_path / name)
