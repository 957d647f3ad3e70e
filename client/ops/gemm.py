"""The fp8 GEMMs as users call them. Each takes its config from the book in hand."""

from typing import Any

import torch
from torch.compiler import is_compiling

from tilebook.client.runtime import custom_ops, eager, prepare
from tilebook.kernels.gemm.kinds import Kind

# As plain numbers, which are quicker to hash and which a custom op takes.
DENSE, CONTIGUOUS, MASKED = int(Kind.DENSE), int(Kind.CONTIGUOUS), int(Kind.MASKED)


def fp8_gemm(
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    *,
    out: torch.Tensor | None = None,
    constant_weights: bool = False,
    timing: str | None = None,
) -> torch.Tensor:
    """`a @ b.T` in bf16, of e4m3 `a` [m, k] and `b` [n, k] with fp32 scales [m, k / 128] and [ceil(n / 128), k / 128].

    `constant_weights` promises that no kernel queued before this one writes `b` or its scales. They are then fetched
    while those kernels still run. `timing` says which of the book's results to use: `chained`, the default with
    constant weights, if the kernel in front is one of Tilebook's, and else `plain`.
    """
    return run((a, a_scales, b, b_scales, out, None), DENSE, 0, True, constant_weights, timing)


def fp8_gemm_contiguous(
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    row_groups: torch.Tensor,
    *,
    out: torch.Tensor | None = None,
    constant_weights: bool = False,
    timing: str | None = None,
) -> torch.Tensor:
    """As `fp8_gemm`, with each row of `a` [m, k] multiplied by the weights of its group in `b` [groups, n, k].

    `row_groups` is int32 [m]. Each group starts on a multiple of 128 rows, and -1 marks padding, whose output rows
    are undefined.
    """
    return run((a, a_scales, b, b_scales, out, row_groups), CONTIGUOUS, 0, True, constant_weights, timing)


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
    timing: str | None = None,
) -> torch.Tensor:
    """As `fp8_gemm`, for each group of `a` [groups, max_m, k] and `b` [groups, n, k].

    `row_counts` is int32 [groups] and is read on the device. Output rows past a group's count are undefined.
    `expected_m`, a typical count, only guides the choice of config.
    """
    return run((a, a_scales, b, b_scales, out, row_counts), MASKED, expected_m, True, constant_weights, timing)


def run(
    tensors: tuple[Any, ...], kind: int, expected_m: int, pdl: bool, constant_weights: bool, timing: str | None
) -> torch.Tensor:
    """`tensors` are a, its scales, b, its scales, the output or None, and the routing or None."""
    out: torch.Tensor | None = tensors[4]
    if not is_compiling():
        outputs = eager.run(prepare.gemm, tensors, kind, expected_m, pdl, constant_weights, timing)
        return outputs[0] if out is None else out
    if out is None:
        result: torch.Tensor = custom_ops.gemm(
            *tensors[:4], tensors[5], kind, expected_m, pdl, constant_weights, timing
        )
        return result
    custom_ops.gemm_out(*tensors, kind, expected_m, pdl, constant_weights, timing)
    return out
