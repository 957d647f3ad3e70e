"""Checks the tensors of an expert layer, under the names that its caller knows them by."""

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import check_device, check_tensor, check_vector_rows, gpu_of

_FP8, _FP32 = (torch.float8_e4m3fn,), (torch.float32,)


def check_operands(
    x: torch.Tensor,
    expert_ids: torch.Tensor,
    expert_weights: torch.Tensor,
    gate_up: torch.Tensor,
    gate_up_scales: torch.Tensor,
    down: torch.Tensor,
    down_scales: torch.Tensor,
) -> None:
    device = check_device("x", x)
    if not (gpu := gpu_of(device)).has_fp8:
        raise InputError("x", f"is on {gpu.name}, which has no fp8 tensor cores")
    check_tensor("x", x, device, (torch.bfloat16,))
    if x.dim() != 2 or not _whole_blocks(x.shape[1]):
        raise InputError("x", f"must be [tokens, hidden], hidden a multiple of {SCALE_BLOCK}, not {list(x.shape)}")
    tokens, hidden = x.shape

    check_tensor("expert_ids", expert_ids, device, (torch.int32, torch.int64))
    if expert_ids.dim() != 2 or expert_ids.shape[0] != tokens or expert_ids.shape[1] == 0:
        raise InputError("expert_ids", f"must be [{tokens}, top_k], top_k at least 1, not {list(expert_ids.shape)}")
    check_tensor("expert_weights", expert_weights, device, (torch.bfloat16, torch.float32), expert_ids.shape)

    check_tensor("down", down, device, _FP8)
    if down.dim() != 3 or down.shape[0] == 0 or down.shape[1] != hidden or not _whole_blocks(down.shape[2]):
        expected = f"[experts, {hidden}, width], width a multiple of {SCALE_BLOCK}"
        raise InputError("down", f"must be {expected}, not {list(down.shape)}")
    groups, _, width = down.shape
    hidden_blocks, width_blocks = hidden // SCALE_BLOCK, width // SCALE_BLOCK
    check_tensor("down_scales", down_scales, device, _FP32, (groups, hidden_blocks, width_blocks))
    check_tensor("gate_up", gate_up, device, _FP8, (groups, 2 * width, hidden))
    check_tensor("gate_up_scales", gate_up_scales, device, _FP32, (groups, 2 * width_blocks, hidden_blocks))
    for name, tensor in ("x", x), ("gate_up", gate_up), ("down", down):
        check_vector_rows(name, tensor)


def _whole_blocks(size: int) -> bool:
    return size > 0 and size % SCALE_BLOCK == 0
