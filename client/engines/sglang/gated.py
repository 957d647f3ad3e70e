"""Our gated GEMM in the place of an MLP's `DualGemm`, for which SGLang has no block-fp8 kernel."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.engines import activation_cache
from tilebook.client.engines.sglang import api
from tilebook.client.ops.linears import fuses_swiglu, gemm_swiglu
from tilebook.client.ops.quantize import quantize
from tilebook.tuner.ops.eligibility import Linear, OpShape


@dataclass(eq=False)
class _GatedGemm:
    gate_up: Any
    down: Any

    def can_run(self, x: Any, gate_up: Any) -> bool:
        """A LoRA takes a linear's place after loading, and sequence parallelism gives it only a part of the rows."""
        if is_compiling() or gate_up is not self.gate_up or api.get_forward().sp_active:
            return False
        fits = isinstance(x, Tensor) and x.dtype == torch.bfloat16 and x.dim() == 2 and x.is_contiguous()
        return fits and activation_cache.is_connected(self.down) and fuses_swiglu(len(x), gate_up.weight)

    def __call__(self, x: Tensor, gate_up: Any) -> tuple[Tensor, ...]:
        """The fp8 values and their scales, which `down_proj` takes as a pair."""
        values, scales = activation_cache.take(gate_up, x) or quantize(x)
        return tuple(gemm_swiglu(values, scales, gate_up.weight, gate_up.weight_scale_inv))


def attach(mlp: Any) -> list[OpShape]:
    """For an MLP whose SwiGLU is known to go straight to `down_proj`. It returns what that may now ask for."""
    gate_up, down = mlp.gate_up_proj, mlp.down_proj
    # A scheme of compressed-tensors takes no pair, and a partial function wants scales that are powers of two.
    is_plain = all(
        getattr(each.quant_method, "w8a8_block_fp8_linear", None) is api.block_linear for each in (gate_up, down)
    )
    if not (is_plain and (shape := Linear(*gate_up.weight.shape).gated())):
        return []
    mlp.dual_gemm = _GatedGemm(gate_up, down)
    return [shape]
