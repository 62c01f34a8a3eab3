import json

import jax
import numpy as np
import pytest

import ardepth
from ardepth.evaluation.patterns import observe
from ardepth.evaluation.scenes import generate_scene

torch = pytest.importorskip("torch")
from ardepth.torch import complete  # noqa: E402

FRAMES = [generate_scene("room", (42, 57), seed=seed) for seed in range(2)]
PRIOR = torch.tensor(np.stack([f.priors["simulated"].values for f in FRAMES]))[:, None]
SPARSE = torch.tensor(np.stack([observe(f.depth, "random100").sparse for f in FRAMES]))[:, None]
TRUTH = torch.tensor(np.stack([f.depth for f in FRAMES]))[:, None]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_batch_equals_its_frames(dtype):
    prior = PRIOR.to(dtype).mT.contiguous().mT  # not contiguous
    out = complete(prior, SPARSE)
    assert out.depth.shape == PRIOR.shape and out.depth.dtype == torch.float32 and out.ok.all()
    for i in range(2):
        expected = ardepth.complete(prior[i, 0].float().numpy(), SPARSE[i, 0].numpy()).depth
        np.testing.assert_allclose(out.depth[i, 0].numpy(), expected, rtol=1e-5)


def test_gradients_equal_jaxs_and_a_failed_frame_has_none():
    prior, sparse = PRIOR.clone().requires_grad_(), SPARSE.clone()
    sparse[1] = 0
    weight = torch.tensor(1e-2, requires_grad=True)
    out = complete(prior, sparse.requires_grad_(), method="paper", data_weight=weight)
    (out.depth - TRUTH).square().mean((1, 2, 3)).sum().backward()
    assert out.ok.tolist() == [[True], [False]] and not out.depth[1].any()
    assert len(out.message.splitlines()) == 2 and not (prior.grad[1].any() or sparse.grad[1].any())

    def loss(prior, sparse, weight):
        depth = ardepth.complete(prior, sparse, method="paper", data_weight=weight).depth
        return ((depth - FRAMES[0].depth) ** 2).mean()

    expected = jax.jit(jax.grad(loss, (0, 1, 2)))(PRIOR[0, 0].numpy(), SPARSE[0, 0].numpy(), 1e-2)
    for ours, theirs in zip(
        (prior.grad[0, 0], sparse.grad[0, 0], weight.grad), expected, strict=True
    ):
        assert np.abs(theirs).max() > 0
        np.testing.assert_allclose(ours.numpy(), theirs, atol=1e-3 * np.abs(theirs).max())


def test_a_network_in_bfloat16_trains_through_it():
    """It has to learn to take a ripple out of the prior."""
    ripple = torch.sin(torch.arange(57.0)).expand_as(PRIOR)
    layer = torch.nn.Conv2d(1, 1, 1, bias=False)
    torch.nn.init.zeros_(layer.weight)
    optimiser, losses = torch.optim.Adam(layer.parameters(), 0.02), []
    for _ in range(10):
        with torch.autocast("cpu", torch.bfloat16):
            prior = (PRIOR * torch.exp(0.2 * ripple + layer(ripple))).bfloat16()
            losses.append((complete(prior, SPARSE).depth / TRUTH - 1).abs().mean())
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.5 * losses[0] and layer.weight.item() < -0.15


def test_masks_and_bad_input():
    valid = torch.arange(57).expand(42, 57) > 9
    out = complete(PRIOR, SPARSE, valid=valid)
    assert (out.valid == valid).all()
    with pytest.raises(ValueError, match="same leading axes"):
        complete(PRIOR, SPARSE[:, 0])
    with pytest.raises(ValueError, match="valid is"):
        complete(PRIOR, SPARSE, valid=valid.expand(3, 42, 57))
    with pytest.raises(ValueError, match="no measurement"):
        complete(PRIOR[0, 0], 0 * SPARSE[0, 0])


def test_a_module_is_a_method_whose_rows_follow_its_weights(tmp_path):
    class Scale(torch.nn.Linear):
        def forward(self, inputs):
            return self.weight * torch.from_numpy(inputs.prior.values)[None, None]

    network, found = Scale(1, 1), []
    for weight in (4, 4, 5):
        torch.nn.init.constant_(network.weight, weight)
        rows = ardepth.evaluate(network, FRAMES, output=tmp_path)
        assert (rows["error"] == "").all()
        found.append(json.loads((tmp_path / "run.json").read_text())["frames_reused"])
    assert found == [0, 2, 0]
