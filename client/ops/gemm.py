"""The fp8 GEMMs as users call them. Each takes its config from the book in hand."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.compiler import is_compiling

from tilebook.client.ops.fused import step
from tilebook.client.runtime import custom_ops, eager, prepare
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.tensors import VECTOR_BYTES

# As plain numbers, which are quicker to hash and which a custom op takes.
DENSE, CONTIGUOUS, MASKED = int(Kind.DENSE), int(Kind.CONTIGUOUS), int(Kind.MASKED)


def quantize(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Quantises activations, [m, k] or [groups, m, k], to fp8 with a scale for each 128 values of a row.

    Returns the values and their fp32 scales, [..., m, k / 128], in the layout that the GEMMs read fastest.
    """
    values, scales = step("quantize", x)
    return values, scales


def quantize_view(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """For modules: `quantize` of rows with any strides, which a compiled graph knows in full only when it runs."""
    values, scales = step_on_view(x, "quantize", None)
    return values, scales


def step_on_view(x: torch.Tensor, name: str, scale: torch.Tensor | None) -> Sequence[torch.Tensor]:
    return (_view_op if is_compiling() else _step_on_view)(x, name, scale)


def _step_on_view(x: torch.Tensor, name: str, scale: torch.Tensor | None) -> Sequence[torch.Tensor]:
    return eager.run(prepare.step, (dense(x), None, None, scale, None, None, None), name, 0.0)


def dense(x: torch.Tensor) -> torch.Tensor:
    """The tensor, or a copy if it is not contiguous and aligned."""
    if x.is_contiguous() and (is_compiling() or x.storage_offset() * x.itemsize % VECTOR_BYTES == 0):
        return x
    return x.clone(memory_format=torch.contiguous_format)


_view_op = custom_ops.define(
    "step_on_view(Tensor x, str name, Tensor? scale) -> Tensor[]", _step_on_view, custom_ops.fake_step
)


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
