"""What an MLP gains with its gate in the first GEMM's epilogue: python benchmarks/gating.py

Each side is a quantiser, both GEMMs and the gate, with cold weights. The configs of all but the gated GEMM are tuned
first. `chosen` is what the plug-in runs at that size.
"""

import argparse
import sys
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median

sys.path.insert(0, str(Path(__file__).parent))

import torch
from racing import books

import tilebook
from tilebook.client.ops import gated
from tilebook.client.runtime import eager, session
from tilebook.kernels.gemm.gated_build import CONFIGS
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.sizes import ceil_div
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.graphs import Graph, race
from tilebook.tuner.measure.workload import COLD_BYTES
from tilebook.tuner.ops.gemm.gating import gated_config
from tilebook.tuner.ops.gemm.workload import random_activations, random_weights
from tilebook.tuner.ops.quantize import GATED

MLPS = {  # the hidden size and the width
    "Qwen3-1.7B": (2048, 6144),
    "Qwen3-4B": (2560, 9728),
    "Qwen3-8B": (4096, 12288),
    "Qwen3-32B at tp 2": (5120, 12800),
    "DeepSeek-V3 at tp 8": (7168, 2304),
}
ROUNDS, LEAST_CALLS, FLOPS_PER_US = 5, 3, 1.3e9


def problems_of(m: int, hidden: int, width: int) -> list[Problem]:
    return [make_problem(m, 2 * width, hidden), make_problem(m, width, op=GATED), make_problem(m, hidden, width)]


def race_mlp(m: int, hidden: int, width: int) -> dict[HopperConfig | None, float]:
    """None stands for the gate as a kernel of its own."""
    calls = max(ceil_div(COLD_BYTES, 3 * hidden * width), LEAST_CALLS)
    x, num_sms = random_activations(m, hidden), torch.cuda.get_device_properties().multi_processor_count
    layers = [(random_weights(2 * width, hidden), random_weights(hidden, width)) for _ in range(calls)]

    def run(config: HopperConfig | None, call: int) -> torch.Tensor:
        tensors = *tilebook.quantize(x), *layers[call][0]
        if config:
            inner = eager.run(gated.in_one_kernel, tensors, config, num_sms)
        else:
            inner = tilebook.silu_mul_quantize(tilebook.fp8_gemm(*tensors, constant_weights=True))
        return tilebook.fp8_gemm(*inner, *layers[call][1], constant_weights=True)

    sides, apart = (None, *CONFIGS), run(None, 0).float()
    if not all((run(config, 0) - apart).norm() < 0.03 * apart.norm() for config in CONFIGS):
        sys.exit(f"the sides disagree at {m} x {hidden} x {width}")
    graphs = [Graph(lambda call, config=config: run(config, call), calls) for config in sides]
    rest_us = 12 * calls * m * hidden * width / FLOPS_PER_US  # keeps the GPU off its power cap
    return dict(zip(sides, map(median, race(graphs, ROUNDS, rest_us)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tokens", type=int, nargs="+", default=[64, 96, 128, 256, 384, 512, 1024, 2048, 4096])
    cases = list(product(MLPS, parser.parse_args().tokens))
    session.hold(books.tuned_now([each for name, m in cases for each in problems_of(m, *MLPS[name])]))
    print(torch.cuda.get_device_name())
    print("MLP, tokens, apart us", *(f"{config} us" for config in CONFIGS), "chosen, gain", sep=", ")
    gains = []
    for name, m in cases:
        times, chosen = race_mlp(m, *MLPS[name]), gated_config(problems_of(m, *MLPS[name])[0])
        gain = times[None] / times[chosen]
        gains += [gain] if chosen else []
        print(name, m, *(f"{each:.1f}" for each in times.values()), chosen or "apart", f"{gain:.3f}", sep=", ")
    if gains:
        print(f"Gated in {len(gains)} of {len(cases)}: {geometric_mean(gains):.3f}x, at worst {min(gains):.3f}x")


if __name__ == "__main__":
    main()
