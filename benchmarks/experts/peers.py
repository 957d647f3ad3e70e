"""vLLM's expert layers and routers, called on Tilebook's tensors."""

import functools
import importlib
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from experts.cases import Case, Layer, weights_of
from tilebook.kernels.experts.routing import Rule

Peer = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Takes x, ids and weights."""

# block_m, block_n, warps and stages, for up to 128 tokens and for more.
_FEW = (16, 32, 4, 5), (16, 64, 4, 3), (16, 64, 4, 5), (16, 128, 4, 3), (16, 128, 8, 4), (16, 256, 8, 3)
_MANY = (64, 128, 4, 2), (64, 128, 4, 4), (64, 256, 8, 3), (128, 128, 8, 3), (32, 128, 4, 3)


@functools.cache
def import_vllm() -> Any:
    """The names of its MoE package that are used here."""
    os.environ["VLLM_USE_DEEP_GEMM_E8M0"] = "0"  # or it would round the scales to powers of two
    modules = {
        "fused_moe": ("override_config",),
        "fused_moe.activation": ("MoEActivation",),
        "fused_moe.config": ("fp8_w8a8_moe_quant_config",),
        "fused_moe.fused_moe": ("fused_experts",),
        "fused_moe.experts.deep_gemm_moe": ("DeepGemmExperts",),
        "fused_moe.router.fused_topk_router": ("fused_topk",),
        "fused_moe.router.grouped_topk_router": ("fused_grouped_topk",),
        "quantization.utils.fp8_utils": ("per_token_group_quant_fp8",),
    }
    found = {}
    for module, names in modules.items():
        found |= {
            name: getattr(importlib.import_module(f"vllm.model_executor.layers.{module}"), name) for name in names
        }
    return SimpleNamespace(**found)


def peers_of(case: Case) -> dict[str, Peer]:
    """The first is what vLLM runs as it is shipped."""
    if case.layer.ep > 1:
        return {"deep_gemm": _deep_gemm(case.layer)}
    peers = {"default": _triton(case.layer, None)}
    for m, n, warps, stages in _FEW if case.tokens <= 128 else _MANY:
        config = {"BLOCK_SIZE_M": m, "BLOCK_SIZE_N": n, "BLOCK_SIZE_K": 128, "SPLIT_K": 1}
        config |= {"GROUP_SIZE_M": 1 if case.tokens <= 128 else 16, "num_warps": warps, "num_stages": stages}
        peers[f"{m}x{n} w{warps} s{stages}"] = _triton(case.layer, config)
    return peers


def warm(case: Case) -> None:
    for peer in peers_of(case).values():
        peer(case.x(), *case.routings()[0])
    torch.cuda.synchronize()


def route(rule: Rule, x: Tensor, logits: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """Ids and weights."""
    vllm = import_vllm()
    if bias is None:
        weights, ids, _ = vllm.fused_topk(x, logits, rule.top_k, rule.normalize)
    else:
        groups = rule.groups, rule.top_groups, "sigmoid", rule.scale
        weights, ids = vllm.fused_grouped_topk(x, logits, rule.top_k, rule.normalize, bias, *groups)
    return ids, weights


def _triton(layer: Layer, config: dict[str, int] | None) -> Peer:
    vllm, (gate_up, gate_up_scales, down, down_scales) = import_vllm(), weights_of(layer)
    scales = vllm.fp8_w8a8_moe_quant_config(gate_up_scales, down_scales, block_shape=[128, 128])

    def run(x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
        with vllm.override_config(config):
            return vllm.fused_experts(x, gate_up, down, weights, ids, quant_config=scales)

    return run


def _deep_gemm(layer: Layer) -> Peer:
    """It quantises, permutes, multiplies, activates, multiplies and sums, as without an all-to-all back end."""
    vllm, (gate_up, gate_up_scales, down, down_scales) = import_vllm(), weights_of(layer)
    scales = vllm.fp8_w8a8_moe_quant_config(gate_up_scales, down_scales, block_shape=[128, 128])
    unset = dict.fromkeys(("swiglu_limit", "swiglu_alpha", "swiglu_beta"))
    unset |= dict.fromkeys(("activation_situ_beta", "activation_situ_linear_beta"))
    experts, silu = (
        vllm.DeepGemmExperts(SimpleNamespace(in_dtype=torch.bfloat16, **unset), scales),
        vllm.MoEActivation.SILU,
    )
    expert_map = torch.arange(layer.total, dtype=torch.int32, device="cuda")
    expert_map[layer.experts :] = -1

    def run(x: Tensor, ids: Tensor, weights: Tensor) -> Tensor:
        sizes = len(x), 2 * layer.width, layer.hidden, layer.rule.top_k, layer.total, layer.experts
        first, second, out = (x.new_empty(shape) for shape in experts.workspace_shapes(*sizes, None, silu))
        values, x_scales = vllm.per_token_group_quant_fp8(x, 128, use_ue8m0=False)
        routing = weights, ids, silu, layer.total, expert_map
        experts.apply(out, values, gate_up, down, *routing, x_scales, None, first, second, None, False)
        return out

    return run
