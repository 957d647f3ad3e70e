"""The fp8 GEMMs as users call them. Each takes its config from the book in hand."""

from typing import cast

import torch

from tilebook.client import picker
from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import GemmConfig, launch
from tilebook.kernels.gemm.operands import Launch, Operands, check_operands
from tilebook.kernels.quantize import launch as quantizer
from tilebook.kernels.quantize.config import QuantizeConfig


def quantize(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Quantises activations, [m, k] or [groups, m, k], to fp8 with a scale for each 128 values of a row.

    Returns the values and their fp32 scales, [..., m, k / 128], in the layout that the GEMMs read fastest.
    """
    values, scales = quantizer.empty_quantized(x)
    quantizer.launch(QuantizeConfig(), x, values, scales, pdl=True)
    return values, scales


def fp8_gemm(
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    *,
    out: torch.Tensor | None = None,
    constant_weights: bool = False,
) -> torch.Tensor:
    """`a @ b.T` in bf16, of e4m3 `a` [m, k] and `b` [n, k] with fp32 scales [m, k / 128] and [ceil(n / 128), k / 128].

    `constant_weights` promises that no kernel queued before this one writes `b` or its scales. They are then fetched
    while those kernels still run.
    """
    return run(check_operands(Kind.DENSE, a, a_scales, b, b_scales, out), constant_weights=constant_weights)


def fp8_gemm_contiguous(
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    row_groups: torch.Tensor,
    *,
    out: torch.Tensor | None = None,
    constant_weights: bool = False,
) -> torch.Tensor:
    """As `fp8_gemm`, with each row of `a` [m, k] multiplied by the weights of its group in `b` [groups, n, k].

    `row_groups` is int32 [m]. Each group starts on a multiple of 128 rows, and -1 marks padding, whose output rows
    are undefined.
    """
    operands = check_operands(Kind.CONTIGUOUS, a, a_scales, b, b_scales, out, row_groups)
    return run(operands, constant_weights=constant_weights)


def fp8_gemm_masked(
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    row_counts: torch.Tensor,
    expected_m: int,
    *,
    out: torch.Tensor | None = None,
    constant_weights: bool = False,
) -> torch.Tensor:
    """As `fp8_gemm`, for each group of `a` [groups, max_m, k] and `b` [groups, n, k].

    `row_counts` is int32 [groups] and is read on the device. Output rows past a group's count are undefined.
    `expected_m`, a typical count, only guides the choice of config.
    """
    operands = check_operands(Kind.MASKED, a, a_scales, b, b_scales, out, row_counts)
    return run(operands, expected_m, constant_weights=constant_weights)


def run(operands: Operands, expected_m: int | None = None, *, pdl: bool = True, constant_weights: bool) -> torch.Tensor:
    kind, m, device = operands.kind, operands.m, operands.a.device
    if kind is Kind.MASKED:
        if not isinstance(expected_m, int) or expected_m < 0:
            raise InputError("expected_m", f"must be an int of 0 or more, not {expected_m!r}")
        m = min(max(expected_m, 1), m)
    if m > 0:
        sizes, chained = (m, operands.n, operands.k, operands.groups), pdl and constant_weights
        config = picker.pick(kind.op, *sizes, dtype="fp8", device=device, chained=chained)
        launch(cast("GemmConfig", config), operands, Launch(picker.num_sms(device), pdl, constant_weights))
    return operands.out
