"""vLLM's expert layers, called on Tilebook's tensors."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from experts.cases import Case, Layer, Routing, weights_of
from tilebook.tuner.ops.vllm_experts import VllmExperts

Peer = Callable[[Tensor, Routing], Tensor]

BACKENDS = "auto", "triton", "humming", "marlin"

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
        "quantization.utils.fp8_utils": ("per_token_group_quant_fp8",),
    }
    found = {}
    for module, names in modules.items():
        found |= {
            name: getattr(importlib.import_module(f"vllm.model_executor.layers.{module}"), name) for name in names
        }
    return SimpleNamespace(**found)


@functools.lru_cache(maxsize=1)
def layers_of(layer: Layer, backends: tuple[str, ...]) -> dict[str, VllmExperts]:
    """Those of vLLM's back ends that run it here, each once."""
    found, (_, _, logits), x = {}, Case(layer, 1).routings()[0], Case(layer, 1).x()
    for backend, fp8_inputs in [("auto", True)] * layer.fp8_inputs + [(each, False) for each in backends]:
        try:
            theirs = VllmExperts(
                weights_of(layer), top_k=layer.top_k, total=layer.total, backend=backend, fp8_inputs=fp8_inputs
            )
            theirs.from_logits(x, logits)
        except Exception as error:  # a back end may lack this layer, its library, or code for this driver
            print(f"{layer.name} does not run on {backend}: {error!r:.300}", file=sys.stderr)
        else:
            found.setdefault(theirs.name + " on fp8" * fp8_inputs, theirs)
    if not found:
        sys.exit(f"None of {', '.join(backends)} runs {layer.name}")
    return found


def peers_of(case: Case, backends: tuple[str, ...]) -> dict[str, Peer]:
    """The first is what vLLM runs as it is shipped."""
    if not case.layer.is_routed_before:
        layers = layers_of(case.layer, backends).items()
        return {name: lambda x, routing, each=each: each.from_logits(x, routing.logits) for name, each in layers}
    if case.layer.ep > 1:
        return {"deep_gemm": _deep_gemm(case.layer)}
    peers = {"default": _triton(case.layer, None)}
    for m, n, warps, stages in _FEW if case.tokens <= 128 else _MANY:
        config = {"BLOCK_SIZE_M": m, "BLOCK_SIZE_N": n, "BLOCK_SIZE_K": 128, "SPLIT_K": 1}
        config |= {"GROUP_SIZE_M": 1 if case.tokens <= 128 else 16, "num_warps": warps, "num_stages": stages}
        peers[f"{m}x{n} w{warps} s{stages}"] = _triton(case.layer, config)
    return peers


def warm(case: Case, backends: tuple[str, ...]) -> None:
    for peer in peers_of(case, backends).values():
        peer(case.x(), case.routings()[0])
    torch.cuda.synchronize()


def _triton(layer: Layer, config: dict[str, int] | None) -> Peer:
    vllm, (gate_up, gate_up_scales, down, down_scales) = import_vllm(), weights_of(layer)[:4]
    scales = vllm.fp8_w8a8_moe_quant_config(gate_up_scales, down_scales, block_shape=[128, 128])

    def run(x: Tensor, routing: Routing) -> Tensor:
        with vllm.override_config(config):
            return vllm.fused_experts(x, gate_up, down, routing.weights, routing.ids, quant_config=scales)

    return run


def _deep_gemm(layer: Layer) -> Peer:
    """It quantises, permutes, multiplies, activates, multiplies and sums, as without an all-to-all back end."""
    vllm, (gate_up, gate_up_scales, down, down_scales) = import_vllm(), weights_of(layer)[:4]
    scales = vllm.fp8_w8a8_moe_quant_config(gate_up_scales, down_scales, block_shape=[128, 128])
    unset = dict.fromkeys(("swiglu_limit", "swiglu_alpha", "swiglu_beta"))
    unset |= dict.fromkeys(("activation_situ_beta", "activation_situ_linear_beta"))
    experts, silu = (
        vllm.DeepGemmExperts(SimpleNamespace(in_dtype=torch.bfloat16, **unset), scales),
        vllm.MoEActivation.SILU,
    )
    expert_map = torch.arange(layer.total, dtype=torch.int32, device="cuda")
    expert_map[layer.experts :] = -1

    def run(x: Tensor, routing: Routing) -> Tensor:
        sizes = len(x), 2 * layer.width, layer.hidden, layer.top_k, layer.total, layer.experts
        first, second, out = (x.new_empty(shape) for shape in experts.workspace_shapes(*sizes, None, silu))
        values, x_scales = vllm.per_token_group_quant_fp8(x, 128, use_ue8m0=False)
        choices = routing.weights, routing.ids, silu, layer.total, expert_map
        experts.apply(out, values, gate_up, down, *choices, x_scales, None, first, second, None, False)
        return out

    return run
