"""`complete` for PyTorch: tensors in and out over DLPack, and autograd through the solver."""

import dataclasses
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from ardepth.batch import attempt, split_options
from ardepth.problem.status import Reported, Status, raise_on_failure
from ardepth.runtime.extras import require

torch: Any = require("torch", "torch")
Tensor = Any


@dataclasses.dataclass(frozen=True)
class Result(Reported):
    """The result of `complete`, on the prior's device."""

    depth: Tensor  # the prior's shape, in float32; 0 where `valid` is False
    valid: Tensor
    status: Tensor  # one for each frame, as is `ok`

    @property
    def message(self) -> str:
        return "\n".join(Status(flags).explain() for flags in self.status.flatten().tolist())


def complete(prior: Tensor, sparse: Tensor, **options: Any) -> Result:
    """`ardepth.complete` on tensors with any leading axes, such as (B, 1, H, W).

    `depth` is differentiable once, in the prior, the measurements and any option that is a tensor.
    The solver works in float32, whatever the tensors hold. In a batch, a frame that fails has `ok`
    False, a depth of 0 and no gradient; a single (H, W) frame raises.

    Args:
        prior: (..., H, W).
        sparse: (..., H, W), or a coarser grid with the same leading axes.
        **options: as for `ardepth.complete`. A map such as `valid` has those leading axes or none.
    """
    prior, sparse = torch.as_tensor(prior), torch.as_tensor(sparse)
    leading = prior.shape[:-2]
    if min(prior.ndim, sparse.ndim) < 2 or sparse.shape[:-2] != leading or not prior.numel():
        raise ValueError(
            f"prior is {tuple(prior.shape)} and sparse is {tuple(sparse.shape)}: both must be "
            "(..., height, width), not empty, with the same leading axes"
        )
    static, traced = split_options(options)
    given = {"prior": prior, "sparse": sparse} | {k: torch.as_tensor(v) for k, v in traced.items()}
    stacks = [_frames(name, tensor, leading) for name, tensor in given.items()]
    setup = tuple(given), static
    outs = [_Complete.apply(setup, *frame) for frame in zip(*stacks, strict=True)]
    depth, valid, status = map(torch.stack, zip(*outs, strict=True))
    if not leading:
        raise_on_failure(status[0])
    return Result(depth.reshape(prior.shape), valid.reshape(prior.shape), status.reshape(leading))


def _frames(name: str, tensor: Tensor, leading: Any) -> tuple[Tensor, ...]:
    """An argument's value for each frame. PyTorch carries gradients through these conversions."""
    if tensor.is_complex():
        raise ValueError(f"{name} must hold real numbers, not {tensor.dtype}")
    if tensor.dtype != torch.bool or name in ("prior", "sparse"):
        tensor = tensor.float()
    own = tensor.shape[-2:]
    frames = tensor.reshape(-1, *own)
    if len(frames) not in (1, leading.numel()):
        raise ValueError(f"{name} is {tuple(tensor.shape)}, but the frames are {tuple(leading)}")
    frames = frames.expand(leading.numel(), *own)
    return frames.unbind()


class _Complete(torch.autograd.Function):
    """The autograd function for one frame, so that any batch size runs the same compiled code.

    The backward pass solves again, and so a graph holds nothing but its inputs.
    """

    @staticmethod
    def forward(context: Any, setup: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        context.setup = setup
        context.save_for_backward(*tensors)
        out = _solve(setup, [*map(_to_jax, tensors)])
        return tuple(_to_torch(array, tensors[0]) for array in (out.depth, out.valid, out.status))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, by_depth: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
        tensors = context.saved_tensors
        wanted = tuple(i for i, needed in enumerate(context.needs_input_grad[1:]) if needed)
        found = _pull_back(context.setup, wanted, [*map(_to_jax, tensors)], _to_jax(by_depth))
        return None, *(
            _to_torch(found[i], t) if i in found else None for i, t in enumerate(tensors)
        )


def _solve(setup: Any, arrays: list[jax.Array]) -> Any:
    names, static = setup
    return attempt(**dict(zip(names, arrays, strict=True)), **dict(static))


@partial(jax.jit, static_argnums=(0, 1))
def _pull_back(
    setup: Any, wanted: tuple[int, ...], arrays: list[jax.Array], by_depth: jax.Array
) -> dict[int, jax.Array]:
    def depth(varied: dict[int, jax.Array]) -> tuple[jax.Array, jax.Array]:
        out = _solve(setup, [varied.get(i, array) for i, array in enumerate(arrays)])
        return out.depth, out.ok

    _, pull_back, ok = jax.vjp(depth, {i: arrays[i] for i in wanted}, has_aux=True)
    return jax.tree.map(lambda gradient: jnp.where(ok, gradient, 0), pull_back(by_depth)[0])


def _to_jax(tensor: Tensor) -> jax.Array:
    shared = tensor.is_cuda and jax.default_backend() == "gpu"
    return jnp.from_dlpack((tensor if shared else tensor.cpu()).detach().contiguous())


def _to_torch(array: jax.Array, like: Tensor) -> Tensor:
    return torch.from_dlpack(array).to(like.device, copy=True)  # JAX's memory must stay as it is
