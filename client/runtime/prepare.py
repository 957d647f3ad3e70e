"""Checks the arguments of each kind of call, allocates its outputs, and says how a config is launched on them."""

from torch import Tensor

from tilebook.client.runtime.eager import Call
from tilebook.kernels.attention.matmul import launch as matmul_kernel
from tilebook.kernels.attention.softmax import launch as softmax_kernel
from tilebook.kernels.attention.transpose import launch as transpose_kernel
from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm import launch as gemm_kernel
from tilebook.kernels.gemm import operands as gemm_operands
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.norm import launch as norm_kernel
from tilebook.kernels.norm import operands as norm_operands
from tilebook.kernels.norm.forms import FORMS
from tilebook.kernels.quantize import launch as quantize_kernel
from tilebook.kernels.tensors import DTYPE_NAMES
from tilebook.tuner.books.keys import TIMINGS
from tilebook.tuner.ops.quantize import GATED


def gemm(
    a: Tensor,
    a_scales: Tensor,
    b: Tensor,
    b_scales: Tensor,
    out: Tensor | None,
    routing: Tensor | None,
    kind_number: int,
    expected_m: int,
    pdl: bool,
    constant_weights: bool,
    timing: str | None,
) -> Call:
    if timing is not None and timing not in TIMINGS:
        raise InputError("timing", f"must be {' or '.join(TIMINGS)}, not {timing!r}")
    kind, early = Kind(kind_number), bool(constant_weights)
    operands = gemm_operands.check_operands(kind, a, a_scales, b, b_scales, out, routing)
    m = operands.m
    if kind is Kind.MASKED:
        if not isinstance(expected_m, int) or expected_m < 0:
            raise InputError("expected_m", f"must be an int of 0 or more, not {expected_m!r}")
        m = min(max(expected_m, 1), m)
    return Call(
        [operands.out] if out is None else [],
        lambda config, num_sms: gemm_kernel.launch(config, operands, Launch(num_sms, pdl, early)),
        *(a.device, kind.op, "fp8", m, operands.n, operands.k, operands.groups),
        chained=timing == "chained" if timing else pdl and early,
    )


def quantize(x: Tensor, gated: bool) -> Call:
    values, scales = quantize_kernel.empty_quantized(x, gated)
    n = values.shape[-1]
    return Call(
        [values, scales],
        lambda config, _: quantize_kernel.launch(config, x, values, scales, pdl=True),
        *(x.device, GATED if gated else "quantize", DTYPE_NAMES[x.dtype], values.numel() // n, n),
    )


def norm(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    mean_out: Tensor | None,
    rstd_out: Tensor | None,
    op: str,
    eps: float,
) -> Call:
    operands = norm_operands.check_operands(FORMS[op], x, residual, weight, bias, eps, mean_out, rstd_out)
    return Call(
        [each for each in (operands.out, operands.scales, operands.summed) if each is not None],
        lambda config, _: norm_kernel.launch(config, operands, pdl=True),
        *(x.device, op, DTYPE_NAMES[x.dtype], operands.x.m, operands.x.n),
    )


def matmul_fp16(a: Tensor, b: Tensor) -> Call:
    out = matmul_kernel.empty_product(a, b)
    if len(b) == 0:
        out.zero_()
    return Call(
        [out],
        lambda config, _: matmul_kernel.launch(config, a, b, out, pdl=True),
        *(a.device, "matmul_fp16", "fp16", len(a) if b.numel() else 0, b.shape[1], len(b)),
    )


def transpose(x: Tensor) -> Call:
    out = transpose_kernel.empty_transposed(x)
    return Call(
        [out],
        lambda config, _: transpose_kernel.launch(config, x, out, pdl=True),
        *(x.device, "transpose", DTYPE_NAMES[x.dtype], len(x) if x.numel() else 0, x.shape[1]),
    )


def softmax(x: Tensor, scale: float, causal: bool) -> Call:
    operands = softmax_kernel.check_operands(x, scale, causal)
    return Call(
        [operands.out],
        lambda config, _: softmax_kernel.launch(config, operands, pdl=True),
        *(x.device, "softmax", DTYPE_NAMES[x.dtype], operands.x.m, operands.x.n),
    )
