"""RMSNorm."""

from typing import Any

import torch
from vllm.config import get_current_vllm_config_or_none
from vllm.model_executor.layers.layernorm import RMSNorm

from tilebook.client.engines import plugin
from tilebook.client.engines.vllm.layers.platform import gpu_fault, is_compiled
from tilebook.client.ops.norms import add_rms_norm, rms_norm
from tilebook.kernels.rows.config import MAX_WIDTH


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
        elif _fuses_all_reduces():
            self.tilebook_fault = "vLLM's compiler fuses norms with its all-reduces"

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


def norm_fault(layer: Any) -> str | None:
    """Why an RMSNorm is not on our kernel, or None."""
    return layer.tilebook_fault if isinstance(layer, TilebookRMSNorm) else f"it is a {type(layer).__name__}"


def _fuses_all_reduces() -> bool:
    """That pass looks for vLLM's own norm op. Ours still takes the norms that follow no all-reduce."""
    return is_compiled() and bool(get_current_vllm_config_or_none().compilation_config.pass_config.fuse_allreduce_rms)
