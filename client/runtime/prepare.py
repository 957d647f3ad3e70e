"""Checks the arguments of each kind of call, allocates its outputs, and says how a config is launched on them."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from tilebook.client.runtime.eager import Call
from tilebook.kernels.attention import matmul_launch as matmul_kernel
from tilebook.kernels.attention import softmax_launch as softmax_kernel
from tilebook.kernels.attention import transpose_launch as transpose_kernel
from tilebook.kernels.errors import InputError, TilebookError
from tilebook.kernels.experts import launch as experts_kernel
from tilebook.kernels.experts import operands as experts_operands
from tilebook.kernels.experts.sizes import NEEDS_HOPPER
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.gemm import launch as gemm_kernel
from tilebook.kernels.gemm import operands as gemm_operands
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.rows import launch as step_kernel
from tilebook.kernels.rows import operands as step_operands
from tilebook.kernels.rows.steps import STEPS
from tilebook.kernels.runtime.cuda_build import has_nvrtc
from tilebook.kernels.tensors import DTYPE_NAMES, gpu_of
from tilebook.tuner.books.keys import TIMINGS
from tilebook.tuner.ops.experts import experts_kind
from tilebook.tuner.ops.rows.keys import key_of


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
    kind = Kind(kind_number)
    operands = gemm_operands.check_operands(kind, a, a_scales, b, b_scales, out, routing)
    call = gemm_call(kind.op, operands, [operands.out] if out is None else [], constant_weights, timing, pdl)
    if kind is not Kind.MASKED:
        return call
    if not isinstance(expected_m, int) or expected_m < 0:
        raise InputError("expected_m", f"must be an int of 0 or more, not {expected_m!r}")
    return call._replace(m=min(max(expected_m, 1), call.m))


def gemm_call(
    op: str,
    operands: gemm_operands.Operands,
    outputs: Sequence[Tensor],
    constant_weights: bool,
    timing: str | None = None,
    pdl: bool = True,
) -> Call:
    if timing is not None and timing not in TIMINGS:
        raise InputError("timing", f"must be {' or '.join(TIMINGS)}, not {timing!r}")
    early = bool(constant_weights)
    return Call(
        outputs=outputs,
        launch=lambda config, num_sms: gemm_kernel.launch(config, operands, Launch(num_sms, pdl, early)),
        device=operands.a.device,
        op=op,
        dtype=operands.format.activation_dtype,
        m=operands.m,
        n=operands.n,
        k=operands.k,
        groups=operands.groups,
        chained=timing == "chained" if timing else pdl and early,
    )


def experts(x: Tensor, ids: Tensor, weights: Tensor, out: Tensor | None, expert_map: Tensor | None, *rest: Any) -> Call:
    """Then come the fields of `Weights`, the count of experts on all GPUs or None, and whether to overwrite x."""
    *fields, total, in_place = rest
    layer = Weights(*fields)._asdict()
    operands = experts_operands.check_operands(
        x, ids, weights, **layer, out=x if in_place else out, expert_map=expert_map
    )
    groups = len(operands.down)
    if total is None:
        total = groups if expert_map is None else max(len(expert_map), groups)
    if type(total) is not int or total < groups:
        raise InputError("total_experts", f"must be an int of at least this GPU's {groups}, not {total!r}")
    outputs = [operands.out] if out is None and not in_place else []
    return experts_call(outputs, lambda config, sms: experts_kernel.launch(config, operands, sms), operands, total)


def experts_call(
    outputs: Sequence[Tensor], launch: Callable[[Any, int], None], operands: experts_operands.Operands, total: int
) -> Call:
    (tokens, top_k, groups, hidden, width), layer, device = operands.sizes, operands.layer, operands.x.device
    if layer.needs_hopper and not (device.type == "cuda" and gpu_of(device).is_hopper and has_nvrtc()):
        raise TilebookError(NEEDS_HOPPER)
    gated = layer.activation.gated
    op, dtype, variant = experts_kind(layer.format, plain=layer.is_plain, gated=gated, top_k=top_k, total=total)
    return Call(outputs, launch, device, op, dtype, tokens, width, hidden, groups, variant=variant)


def step(
    x: Tensor,
    other: Tensor | None,
    weight: Tensor | None,
    scale: Tensor | None,
    bias: Tensor | None,
    mean_out: Tensor | None,
    rstd_out: Tensor | None,
    name: str,
    eps: float,
) -> Call:
    operands = step_operands.check_operands(STEPS[name], x, other, weight, scale, eps, bias, mean_out, rstd_out)
    op, variant = key_of(operands.step)
    return Call(
        operands.outputs,
        lambda config, _: step_kernel.launch(config, operands, pdl=True),
        *(x.device, op, DTYPE_NAMES[x.dtype], operands.x.m, operands.n),
        variant=variant,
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
