"""The GEMMs of a linear layer beyond the block GEMM: row-wise fp8, bf16, and an MLP's first GEMM with its SwiGLU."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.ops.gemm import fp8_gemm
from tilebook.client.ops.norms import silu_mul_quantize
from tilebook.client.runtime import custom_ops, eager, picker, prepare, session
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import check_bf16, check_operands, check_rowwise
from tilebook.kernels.tensors import VECTOR_BYTES
from tilebook.tuner.books.grids import BF16_TOKENS
from tilebook.tuner.ops.eligibility import OpShape
from tilebook.tuner.ops.formats import BF16_GEMM, GATED_GEMM, ROWWISE_GEMM


def fp8_gemm_rowwise(
    a: Tensor,
    a_scales: Tensor,
    b: Tensor,
    b_scales: Tensor,
    *,
    bias: Tensor | None = None,
    out: Tensor | None = None,
    constant_weights: bool = False,
    timing: str | None = None,
) -> Tensor:
    """`a @ b.T + bias` in bf16, of e4m3 `a` [m, k] and `b` [n, k], with k a multiple of 16 and n one of 8.

    Each operand has one fp32 scale, or one for each of its rows. `bias` is bf16 or fp32 [n]. `constant_weights` and
    `timing` are as for `fp8_gemm`, and the promise covers the bias too.
    """
    if not is_compiling():
        outputs = eager.run(_plan_rowwise, (a, a_scales, b, b_scales, out, bias), constant_weights, timing)
        return outputs[0] if out is None else out
    if out is None:
        result: Tensor = rowwise_op(a, a_scales, b, b_scales, bias, constant_weights, timing)
        return result
    _rowwise_out_op(a, a_scales, b, b_scales, out, bias, constant_weights, timing)
    return out


def bf16_gemm(
    a: Tensor,
    b: Tensor,
    *,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
    constant_weights: bool = False,
    timing: str | None = None,
) -> Tensor:
    """`a @ b.T + bias` of bf16 `a` [m, k] and `b` [n, k], with k a multiple of 8 and any n.

    `bias` is bf16 or fp32 [n], and `out_dtype` bf16 or fp32. `constant_weights` and `timing` are as for
    `fp8_gemm_rowwise`. This always runs Tilebook's kernel, which is made for up to a few hundred rows.
    """
    if is_compiling():
        result: Tensor = _bf16_op(a, b, bias, out_dtype, constant_weights, timing)
        return result
    return eager.run(_plan_bf16, (a, b, bias), out_dtype, constant_weights, timing)[0]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, fp32_out: bool) -> Tensor:
    """For plug-ins: a bf16 layer on our GEMM or on cuBLAS, whichever is faster. With `fp32_out` it has no bias."""
    n, k = weight.shape
    # Nothing is raced past the grid, so those batches go to cuBLAS without a lookup.
    if (m := x.numel() // k) <= BF16_TOKENS[-1] and not picker.prefers_alternative(_bf16_shape(n, k), m, x.device):
        rows = x if x.dim() == 2 else x.reshape(m, k)
        if _has_vector_rows(rows):
            dtype = torch.float32 if fp32_out else torch.bfloat16
            (out,) = eager.run(_plan_bf16, (rows, weight, bias), dtype, True, None)
            return out if rows is x else out.view(*x.shape[:-1], n)
    if fp32_out:
        return torch.mm(x, weight.T, out_dtype=torch.float32)
    return torch.nn.functional.linear(x, weight, bias)


def gemm_swiglu(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor) -> Sequence[Tensor]:
    """For plug-ins: `silu_mul_quantize` of `fp8_gemm` with constant weights, as one kernel where that is faster."""
    if fuses_swiglu(len(a), b):
        return eager.run(_plan_gated, (a, a_scales, b, b_scales))
    return silu_mul_quantize(fp8_gemm(a, a_scales, b, b_scales, constant_weights=True))


def fuses_swiglu(m: int, weight: Tensor) -> bool:
    kernels = session.current().kernel_set(weight.device)
    can_fuse = kernels.runs(GATED_GEMM) and not kernels.invariant  # the two ways round differently
    return can_fuse and not picker.prefers_alternative(OpShape(GATED_GEMM, *weight.shape), m, weight.device)


@functools.cache
def _bf16_shape(n: int, k: int) -> OpShape:
    return OpShape(BF16_GEMM, n, k, dtype="bf16")


def _has_vector_rows(x: Tensor) -> bool:
    """Whether TMA can read the matrix as it lies."""
    row, column = x.stride()
    return column == 1 and row >= x.shape[1] and (row | int(x.storage_offset())) * x.itemsize % VECTOR_BYTES == 0


def _plan_rowwise(
    a: Tensor,
    a_scales: Tensor,
    b: Tensor,
    b_scales: Tensor,
    out: Tensor | None,
    bias: Tensor | None,
    constant_weights: bool,
    timing: str | None,
) -> eager.Call:
    operands = check_rowwise(a, a_scales, b, b_scales, out, bias)
    return prepare.gemm_call(ROWWISE_GEMM, operands, [operands.out] if out is None else [], constant_weights, timing)


def _plan_bf16(
    a: Tensor, b: Tensor, bias: Tensor | None, out_dtype: torch.dtype, constant_weights: bool, timing: str | None
) -> eager.Call:
    operands = check_bf16(a, b, None, bias, out_dtype)
    return prepare.gemm_call(BF16_GEMM, operands, [operands.out], constant_weights, timing)


def _plan_gated(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor) -> eager.Call:
    operands = check_operands(Kind.DENSE, a, a_scales, b, b_scales, gated=True)
    assert operands.out_scales is not None
    return prepare.gemm_call(GATED_GEMM, operands, [operands.out, operands.out_scales], constant_weights=True)


def _rowwise_out(*arguments: Any) -> None:
    eager.run(_plan_rowwise, arguments[:6], *arguments[6:])


_OPERANDS = "Tensor a, Tensor a_scales, Tensor b, Tensor b_scales"
_OPTIONS = "bool constant_weights, str? timing"

rowwise_op = custom_ops.define(
    f"gemm_rowwise({_OPERANDS}, Tensor? bias, {_OPTIONS}) -> Tensor",
    lambda *arguments: eager.run(_plan_rowwise, (*arguments[:4], None, arguments[4]), *arguments[5:])[0],
    lambda a, a_scales, b, *_: a.new_empty((a.shape[0], b.shape[0]), dtype=torch.bfloat16),
)
_rowwise_out_op = custom_ops.define(
    f"gemm_rowwise_out({_OPERANDS}, Tensor(a!) out, Tensor? bias, {_OPTIONS}) -> ()", _rowwise_out, lambda *_: None
)
_bf16_op = custom_ops.define(
    f"gemm_bf16(Tensor a, Tensor b, Tensor? bias, ScalarType out_dtype, {_OPTIONS}) -> Tensor",
    lambda *arguments: eager.run(_plan_bf16, arguments[:3], *arguments[3:])[0],
    lambda a, b, bias, out_dtype, *_: a.new_empty((a.shape[0], b.shape[0]), dtype=out_dtype),
)
linear_op = custom_ops.define(
    "linear(Tensor x, Tensor weight, Tensor? bias, bool fp32_out) -> Tensor",
    linear,
    lambda x, weight, bias, fp32_out: x.new_empty(
        (*x.shape[:-1], weight.shape[0]), dtype=torch.float32 if fp32_out else x.dtype
    ),
)
swiglu_op = custom_ops.define(
    f"gemm_silu_quantize({_OPERANDS}) -> Tensor[]",
    lambda *tensors: list(gemm_swiglu(*tensors)),
    lambda a, a_scales, b, b_scales: custom_ops.fake_quantize(a.new_empty(a.shape[0], b.shape[0]), True),
)
