"""The kernel of a linear with a scale for each block of its weight."""

from typing import Any

import torch
from vllm.model_executor.kernels.linear.scaled_mm.BlockScaledMMLinearKernel import Fp8BlockScaledMMLinearKernel
from vllm.model_executor.kernels.linear.scaled_mm.deep_gemm import DeepGemmFp8BlockScaledMMKernel
from vllm.model_executor.utils import replace_parameter

from tilebook.client.engines import plugin
from tilebook.client.engines.linear import fp8_linear
from tilebook.client.engines.vllm.fusion import handover
from tilebook.client.engines.vllm.layers.platform import dtype_name, gpu_fault
from tilebook.client.ops.gemm import fp8_gemm
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.ops.eligibility import Linear


class TilebookFp8BlockKernel(Fp8BlockScaledMMLinearKernel):
    """It names no format of quantised input, so vLLM hands it bf16 and our quantiser runs in front."""

    @classmethod
    def is_supported(cls, compute_capability: int | None = None) -> tuple[bool, str | None]:
        fault = gpu_fault(compute_capability)
        return fault is None, fault

    @classmethod
    def can_implement(cls, config: Any) -> tuple[bool, str | None]:
        fault = plugin.skip_fault("linears") or super().can_implement(config)[1] or _config_fault(config)
        return fault is None, fault

    def form_of(self, layer: Any) -> Linear:
        return Linear(*layer.weight.shape)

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


def _config_fault(config: Any) -> str | None:
    if tuple(config.activation_quant_key.scale.group_shape) != (1, SCALE_BLOCK):
        return f"its activations' scales are not for blocks of 1x{SCALE_BLOCK}"
    n, k = config.weight_shape
    return Linear(n, k, config.weight_quant_key.scale.group_shape, dtype_name(config.out_dtype)).fault()
