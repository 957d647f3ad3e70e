"""The tensors of one call of an expert layer, checked under the names that its caller knows them by."""

from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.experts.activation import SILU, Activation
from tilebook.kernels.experts.routing import RouteConfig, Rule
from tilebook.kernels.experts.sizes import MAX_BLOCKS, Sizes
from tilebook.kernels.experts.weights import Weights, check_weights
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import check_device, check_tensor, check_vector_rows, gpu_of

_FP32, _BF16 = (torch.float32,), (torch.bfloat16,)


class Operands(NamedTuple):
    x: Tensor
    expert_ids: Tensor
    expert_weights: Tensor
    gate_up: Tensor
    gate_up_scales: Tensor | None
    down: Tensor
    down_scales: Tensor | None
    out: Tensor
    expert_map: Tensor | None = None
    """int32: this GPU's number for each of the router's ids, or -1."""
    gate_up_bias: Tensor | None = None
    down_bias: Tensor | None = None
    activation: Activation = SILU

    @property
    def tensors(self) -> tuple[Tensor | None, ...]:
        return self[:-1]

    @property
    def layer(self) -> Weights:
        return Weights._make(getattr(self, name) for name in Weights._fields)

    @property
    def sizes(self) -> Sizes:
        tokens, top_k = self.expert_ids.shape
        return Sizes(tokens, top_k, *self.layer.sizes)


class Router(NamedTuple):
    """With one of these, a layer writes its `expert_ids` (int32) and `expert_weights` (fp32) itself."""

    rule: Rule
    logits: Tensor
    """[tokens, total] in bf16 or fp32."""
    bias: Tensor | None = None
    padding: Tensor | None = None
    """bool [tokens]: those that only fill a batch up. Their ids are -1, so they cost no weights."""
    config: RouteConfig = RouteConfig()

    @property
    def total(self) -> int:
        return self.logits.shape[1]


def check_operands(
    x: Tensor,
    expert_ids: Tensor,
    expert_weights: Tensor,
    gate_up: Tensor,
    gate_up_scales: Tensor | None,
    down: Tensor,
    down_scales: Tensor | None,
    out: Tensor | None = None,
    expert_map: Tensor | None = None,
    *,
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    activation: Activation = SILU,
) -> Operands:
    """Allocates the output if there is none, and copies a routing that is not dense."""
    device = _check_tokens(x)
    tokens, hidden = x.shape

    check_tensor("expert_ids", expert_ids, device, (torch.int32, torch.int64))
    if expert_ids.dim() != 2 or expert_ids.shape[0] != tokens or expert_ids.shape[1] == 0:
        raise InputError("expert_ids", f"must be [{tokens}, top_k], top_k at least 1, not {list(expert_ids.shape)}")
    check_tensor("expert_weights", expert_weights, device, (torch.bfloat16, torch.float32), expert_ids.shape)
    if expert_map is not None:
        check_tensor("expert_map", expert_map, device, (torch.int32,))
        if expert_map.dim() != 1 or len(expert_map) == 0 or not expert_map.is_contiguous():
            raise InputError("expert_map", f"must be a dense vector that is not empty, not {list(expert_map.shape)}")

    layer = Weights(gate_up, gate_up_scales, down, down_scales, gate_up_bias, down_bias, activation)
    check_weights(layer, device, hidden)
    if layer.format.bits == 4 and not layer.is_repacked:
        raise InputError("down", "4-bit weights must go through repack_experts first, and be those that it returns")
    width = layer.sizes[2]
    if (slots := expert_ids.numel()) > (most := MAX_BLOCKS // ceil_div(max(hidden, width), SCALE_BLOCK)):
        raise InputError("expert_ids", f"may hold {most:,} choices for a layer of this size, not {slots:,}")
    if layer.kernel_format and len(gate_up) > 1 and gate_up.stride(0) != gate_up.shape[1] * gate_up.stride(1):
        raise InputError("gate_up", f"must have no gap between experts, but its strides are {list(gate_up.stride())}")
    if out is None:
        out = x.new_empty(x.shape)
    check_tensor("out", out, device, _BF16, x.shape)
    for name, tensor in ("x", x), ("gate_up", gate_up), ("down", down), ("out", out):
        check_vector_rows(name, tensor)
    return Operands(
        x, expert_ids.contiguous(), expert_weights.contiguous(), out=out, expert_map=expert_map, **layer._asdict()
    )


def check_router(x: Tensor, router: Router, expert_map: Tensor | None) -> None:
    device, logits = _check_tokens(x), router.logits
    check_tensor("logits", logits, device, _BF16 + _FP32)
    if logits.dim() != 2 or len(logits) != len(x):
        raise InputError("logits", f"must be [{len(x)}, total], not {list(logits.shape)}")
    if reason := router.rule.unsupported_reason(router.total):
        raise InputError("rule", reason)
    if logits.numel() and not logits[0].is_contiguous():
        raise InputError("logits", f"must be dense, but its strides are {list(logits.stride())}")
    for name, vector, dtype, size in (
        ("bias", router.bias, torch.float32, router.total),
        ("expert_map", expert_map, torch.int32, router.total),
        ("padding", router.padding, torch.bool, len(x)),
    ):
        if vector is not None:
            check_tensor(name, vector, device, (dtype,), (size,))
            if not vector.is_contiguous():
                raise InputError(name, f"must be dense, but its stride is {vector.stride(0)}")


def _check_tokens(x: Tensor) -> torch.device:
    device = check_device("x", x)
    if not (gpu := gpu_of(device)).has_fp8:
        raise InputError("x", f"is on {gpu.name}, which has no fp8 tensor cores")
    check_tensor("x", x, device, _BF16)
    if x.dim() != 2 or x.shape[1] == 0 or x.shape[1] % 8:
        raise InputError("x", f"must be [tokens, hidden], hidden a multiple of 8, not {list(x.shape)}")
    return device
