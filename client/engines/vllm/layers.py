"""vLLM's interfaces for a block-fp8 linear and for RMSNorm, on Tilebook's kernels."""

from typing import Any

import torch
from vllm.model_executor.kernels.linear.scaled_mm.BlockScaledMMLinearKernel import Fp8BlockScaledMMLinearKernel
from vllm.model_executor.kernels.linear.scaled_mm.deep_gemm import DeepGemmFp8BlockScaledMMKernel
from vllm.model_executor.layers.layernorm import RMSNorm
from vllm.model_executor.utils import replace_parameter
from vllm.platforms import current_platform

from tilebook.client.engines import plugin
from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.vllm.fusion import handover
from tilebook.client.ops.gemm import fp8_gemm
from tilebook.client.ops.norms import add_rms_norm, rms_norm
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.kernels.tensors import DTYPE_NAMES
from tilebook.tuner.ops.eligibility import Linear

_HOPPER = 90
_NOT_HOPPER = "the GPU is not a Hopper"  # elsewhere nothing shows that our kernels are the faster ones


def gpu_fault() -> str | None:
    return None if current_platform.is_device_capability(_HOPPER) else _NOT_HOPPER


def dtype_name(dtype: torch.dtype) -> str:
    return DTYPE_NAMES.get(dtype, str(dtype))


class TilebookFp8BlockKernel(Fp8BlockScaledMMLinearKernel):
    """It names no format of quantised input, so vLLM hands it bf16 and our quantiser runs in front."""

    @classmethod
    def is_supported(cls, compute_capability: int | None = None) -> tuple[bool, str | None]:
        hopper = compute_capability == _HOPPER if compute_capability else current_platform.is_device_capability(_HOPPER)
        return hopper, None if hopper else _NOT_HOPPER

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        fault = plugin.skip_fault("linears") or super().can_implement(config)[1] or _config_fault(config)
        return fault is None, fault

    def process_weights_after_loading(self, layer: torch.nn.Module) -> None:
        if getattr(layer, "is_bmm", False):  # the model multiplies by this weight itself, in DeepGEMM's layout
            DeepGemmFp8BlockScaledMMKernel(self.config).process_weights_after_loading(layer)
            return
        super().process_weights_after_loading(layer)
        params = self._get_layer_params(layer)
        if params.block_scale.dtype != torch.float32:
            replace_parameter(layer, params.block_scale_attr, params.block_scale.data.float())  # exact for ue8m0

    def apply_weights(
        self, layer: torch.nn.Module, x: torch.Tensor, bias: torch.Tensor | None = None, **kwargs: object
    ) -> torch.Tensor:
        params = self._get_layer_params(layer)
        return fp8_linear(x, params.weight, params.block_scale, bias, handover.take(x)).to(self.config.out_dtype)

    def apply_block_scaled_mm(
        self, A: torch.Tensor, B: torch.Tensor, As: torch.Tensor, Bs: torch.Tensor
    ) -> torch.Tensor:
        """For a caller that has run vLLM's quantiser."""
        return fp8_gemm(A, As, B, Bs, constant_weights=True, timing="plain")


class TilebookRMSNorm(RMSNorm):
    """vLLM calls `forward_cuda` only while `rms_norm` is among its custom ops. Otherwise Inductor fuses the norm."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.tilebook_fault = gpu_fault() or plugin.skip_fault("fusion")
        if self.tilebook_fault:
            return
        if self.variance_size_override is not None or self.hidden_size > MAX_WIDTH:
            self.tilebook_fault = "its rows are too wide, or its variance is over a part of them"
        elif not self.enabled():
            self.tilebook_fault = "rms_norm is not among vLLM's custom ops"

    def forward_cuda(self, x: torch.Tensor, residual: torch.Tensor | None = None) -> Any:
        weight = self.weight.data if self.has_weight else None
        fits = x.stride(-1) == 1 and (weight is None or weight.dtype in (x.dtype, torch.float32))
        if residual is not None:
            fits = fits and (residual.dtype, residual.shape, residual.stride(-1)) == (x.dtype, x.shape, 1)
        if self.tilebook_fault or not fits:
            return super().forward_cuda(x, residual)
        if residual is None:
            return rms_norm(x, weight, self.variance_epsilon)
        return add_rms_norm(x, residual, weight, self.variance_epsilon)


def linear_fault(layer: Any) -> str | None:
    """Why a loaded linear layer is not on our kernel, or None."""
    method = getattr(layer, "scheme", None) or layer.quant_method  # compressed-tensors keeps the kernel in a scheme
    kernel = getattr(method, "fp8_linear", None)
    if not isinstance(kernel, Fp8BlockScaledMMLinearKernel):
        return "it has no block-fp8 kernel"
    if getattr(layer, "is_bmm", False):
        return "the model multiplies by its weight itself"
    if isinstance(kernel, TilebookFp8BlockKernel):
        return None
    ours = TilebookFp8BlockKernel
    return ours.is_supported()[1] or ours.can_implement(kernel.config)[1] or f"vLLM chose {type(kernel).__name__}"


def norm_fault(layer: Any) -> str | None:
    """Why an RMSNorm is not on our kernel, or None."""
    return layer.tilebook_fault if isinstance(layer, TilebookRMSNorm) else f"it is a {type(layer).__name__}"


def _config_fault(config: Any) -> str | None:
    if tuple(config.activation_quant_key.scale.group_shape) != (1, SCALE_BLOCK):
        return f"its activations' scales are not for blocks of 1x{SCALE_BLOCK}"
    n, k = config.weight_shape
    return Linear(n, k, config.weight_quant_key.scale.group_shape, dtype_name(config.out_dtype)).fault()
