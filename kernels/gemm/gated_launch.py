"""Checks the gated GEMM's operands, allocates its outputs, and gives its launch."""

from collections.abc import Callable

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.gated_build import BUILD
from tilebook.kernels.gemm.hopper import launch as hopper
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Launch, Operands, check_inputs
from tilebook.kernels.rows.quantize_launch import empty_scales
from tilebook.kernels.runtime.pending import Pending, submit
from tilebook.kernels.sizes import SCALE_BLOCK


def plan(
    config: HopperConfig, how: Launch, a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor
) -> tuple[list[Tensor], Callable[[], None]]:
    """`b` is `gate_proj` above `up_proj`. The outputs are fp8 values and their scales, as the quantiser's."""
    m, n, k, _ = check_inputs(Kind.DENSE, a, a_scales, b, b_scales)
    if n % config.block_n:
        raise InputError("b", f"must be two weights of whole blocks of {SCALE_BLOCK} rows, but has {n} rows")
    values, scales = a.new_empty(m, n // 2), empty_scales((m, n // config.block_n), a.device)
    by_tile = b_scales.unflatten(0, (2, -1)).transpose(0, 1)
    layout = Operands(Kind.DENSE, a, a_scales, b, by_tile, values.view(torch.bfloat16), None, m, n, k, 1)
    hopper.check_launch(config, layout, how)
    pending = Pending(
        BUILD, (a, a_scales, b, b_scales, values, scales), lambda: hopper.bind(BUILD, config, layout, how)
    )
    return [values, scales], lambda: submit(pending)
