"""Offers our kernels to vLLM's linears, and tells what became of a loaded one."""

from typing import Any

from vllm.model_executor.kernels.linear import _POSSIBLE_FP8_BLOCK_KERNELS, _POSSIBLE_FP8_KERNELS
from vllm.model_executor.kernels.linear.scaled_mm.ScaledMMLinearKernel import FP8ScaledMMLinearLayerConfig
from vllm.platforms import PlatformEnum

from tilebook.client.engines.vllm.layers.block import TilebookFp8BlockKernel
from tilebook.client.engines.vllm.layers.rowwise import TilebookFp8RowwiseKernel
from tilebook.tuner.ops.eligibility import Linear, RowwiseLinear


def is_installed() -> bool:
    return TilebookFp8BlockKernel in _POSSIBLE_FP8_BLOCK_KERNELS[PlatformEnum.CUDA]


def install() -> None:
    """The first kernel that fits wins, and `register_linear_kernel` would put ours last."""
    _POSSIBLE_FP8_BLOCK_KERNELS[PlatformEnum.CUDA].insert(0, TilebookFp8BlockKernel)
    _POSSIBLE_FP8_KERNELS[PlatformEnum.CUDA].insert(0, TilebookFp8RowwiseKernel)


def form_of(layer: Any) -> Linear | RowwiseLinear | str:
    """The layer as our kernels see it, or why it is not on them."""
    method = getattr(layer, "scheme", None) or layer.quant_method  # compressed-tensors keeps the kernel in a scheme
    kernel: Any = getattr(method, "fp8_linear", None) or getattr(method, "kernel", None)  # ModelOpt's name for it
    config: Any = getattr(kernel, "config", None)
    if not isinstance(config, FP8ScaledMMLinearLayerConfig):
        return "it has no fp8 kernel"
    if getattr(layer, "is_bmm", False):
        return "the model multiplies by its weight itself"
    in_blocks = config.activation_quant_key.scale.group_shape.is_per_group()
    ours = TilebookFp8BlockKernel if in_blocks else TilebookFp8RowwiseKernel
    if isinstance(kernel, TilebookFp8BlockKernel | TilebookFp8RowwiseKernel):
        return kernel.form_of(layer)
    return ours.is_supported()[1] or ours.can_implement(config)[1] or f"vLLM chose {type(kernel).__name__}"
