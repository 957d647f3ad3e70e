"""Races the expert layer against SGLang's Triton runner, with the configs that SGLang ships for this GPU.

python benchmarks/sglang_experts.py

Tilebook's configs come from the shipped book, or else from the cost model. It needs SGLang.
"""

import sys
from pathlib import Path
from statistics import mean

import torch
from sglang.srt import distributed
from sglang.srt.layers.moe.moe_runner import MoeRunnerConfig
from sglang.srt.layers.moe.moe_runner.triton import TritonMoeQuantInfo, fused_experts_none_to_triton
from sglang.srt.layers.moe.token_dispatcher.standard import StandardDispatchOutput
from sglang.srt.layers.moe.topk import StandardTopKOutput
from sglang.srt.runtime_context import get_context, get_parallel

sys.path.insert(0, str(Path(__file__).parent))  # Python leaves it out under PYTHONSAFEPATH

from experts import races
from experts.cases import ACTIVATIONS, TOKENS, Case, Layer, Routing, weights_of

import tilebook
from tilebook.cli.live.server import free_port
from tilebook.kernels.formats import BF16, FP8_PER_CHANNEL

LAYERS = (
    Layer("Qwen3-30B block fp8", 128, 768, 2048),
    Layer("Qwen3-30B bf16", 128, 768, 2048, format=BF16),
    Layer("Qwen3-Next tp 4 bf16", 512, 128, 2048, top_k=10, format=BF16),
    Layer("Gemma-4-26B bf16", 128, 704, 2816, format=BF16, activation=ACTIVATIONS["gelu"]),
    Layer("Qwen3-30B per channel", 128, 768, 2048, format=FP8_PER_CHANNEL),
    Layer("Llama-4-Scout tp 2 per channel", 16, 4096, 5120, top_k=1, format=FP8_PER_CHANNEL),
)
MAX_DIFFERENCE = 0.08  # each side is 0.04 to 0.05 from an fp32 layer in fp8


def race_layer(case: Case) -> races.Row:
    layer, weights, x, routings = case.layer, weights_of(case.layer), case.x(), case.routings()
    scales = {"w13_scale": weights.gate_up_scales, "w2_scale": weights.down_scales}
    scales |= {"block_shape": [128, 128]} if layer.format.blockwise else {"per_channel_quant": layer.format.rowwise}
    given = TritonMoeQuantInfo(weights.gate_up, weights.down, use_fp8_w8a8=layer.format != BF16, **scales)
    sizes = {"num_experts": layer.experts, "num_local_experts": layer.experts, "top_k": layer.top_k}
    config = MoeRunnerConfig(**sizes, activation=layer.activation.function, inplace=False)

    def ours(routing: Routing) -> torch.Tensor:
        return tilebook.fused_experts(x, routing.ids, routing.weights, weights)

    def theirs(routing: Routing) -> torch.Tensor:
        tokens = StandardDispatchOutput(x, None, StandardTopKOutput(routing.weights, routing.ids, None))
        return fused_experts_none_to_triton(tokens, given, config).hidden_states

    right = theirs(routings[0]).float()
    if (difference := float((ours(routings[0]) - right).norm() / right.norm())) > MAX_DIFFERENCE:
        sys.exit(f"{case}: the sides differ by {difference}")
    floor_us = mean(races.floor_us_of(case, each.ids.flatten()) for each in routings)
    runs = {side.__name__: lambda call, side=side: side(routings[call]) for side in (ours, theirs)}
    us, peer_us = races.times_of(runs, len(routings), floor_us).values()
    times = {"us": us, "peer_us": peer_us, "over_floor": us / floor_us, "speedup": peer_us / us}
    return {"layer": layer.name, "tokens": case.tokens, **times, "difference": difference}


def main() -> None:
    groups = "tp", "pp", "attn_tp", "attn_dp", "attn_cp", "moe_ep", "moe_tp", "moe_dp"
    with get_context().override_server_args(), get_parallel().override(**{f"{each}_rank": 0 for each in groups}):
        distributed.init_distributed_environment(1, 0, f"tcp://127.0.0.1:{free_port()}", local_rank=0, backend="gloo")
        distributed.initialize_model_parallel()
        rows = [race_layer(Case(layer, tokens)) for layer in LAYERS for tokens in TOKENS]
    races.print_table(torch.cuda.get_device_name(), rows)


if __name__ == "__main__":
    main()
