"""An MLP's first GEMM with its gate, for an engine's plug-in. The name is not public."""

import functools
from collections.abc import Sequence

from torch import Tensor

from tilebook.client.ops.gemm import fp8_gemm
from tilebook.client.ops.norms import silu_mul_quantize
from tilebook.client.runtime import custom_ops, eager, picker, session
from tilebook.kernels.gemm import gated_launch as launch
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.operands import Launch
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops.gemm.gating import gated_config

_MAX_CHOICES = 1 << 16


def gemm_silu_quantize(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor) -> Sequence[Tensor]:
    """`silu_mul_quantize` of `fp8_gemm` with constant weights, as one kernel at the sizes where that is faster."""
    kernels, tensors = session.current().kernel_set(a.device), (a, a_scales, b, b_scales)
    if len(a) and not (kernels.in_triton or kernels.invariant):  # the two ways round differently
        num_sms = picker.num_sms(a.device)
        if config := _config(len(a), *b.shape, kernels.gpu.name, num_sms):
            return eager.run(in_one_kernel, tensors, config, num_sms)
    return silu_mul_quantize(fp8_gemm(*tensors, constant_weights=True))


def in_one_kernel(
    a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor, config: HopperConfig, num_sms: int
) -> eager.Call:
    outputs, run = launch.plan(config, Launch(num_sms, constant_weights=True), a, a_scales, b, b_scales)
    return eager.Call(outputs, lambda *_: run(), a.device, eager.UNTUNED, "fp8", len(a), *b.shape)


@functools.lru_cache(_MAX_CHOICES)
def _config(m: int, n: int, k: int, gpu: str, num_sms: int) -> HopperConfig | None:
    return gated_config(make_problem(m, n, k, gpu=gpu, num_sms=num_sms))


op = custom_ops.define(
    "gemm_silu_quantize(Tensor a, Tensor a_scales, Tensor b, Tensor b_scales) -> Tensor[]",
    lambda *tensors: list(gemm_silu_quantize(*tensors)),
    lambda a, a_scales, b, b_scales: custom_ops.fake_quantize(a.new_empty(a.shape[0], b.shape[0]), True),
)
