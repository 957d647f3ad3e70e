"""The layers that are raced, and their inputs."""

import functools
from typing import NamedTuple

import torch

from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.runtime.devices import device_at
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.experts import EXPERTS, experts_variant
from tilebook.tuner.ops.experts.layers import random_layer
from tilebook.tuner.ops.gemm.workload import random_activations

TOKENS = (1, 8, 32, 128, 1024, 4096)


class Layer(NamedTuple):
    name: str
    experts: int
    width: int
    hidden: int
    rule: Rule = Rule(8)
    ep: int = 1

    @property
    def total(self) -> int:
        return self.experts * self.ep


class Case(NamedTuple):
    layer: Layer
    tokens: int

    def problem(self) -> Problem:
        layer, gpu = self.layer, device_at(0).gpu.name
        variant = experts_variant(layer.rule.top_k, layer.total)
        return make_problem(self.tokens, layer.width, layer.hidden, layer.experts, op=EXPERTS, gpu=gpu, variant=variant)

    def x(self) -> torch.Tensor:
        return random_activations(self.tokens, self.layer.hidden)

    def routings(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Ids and weights. Each call has its own uneven routing, so that weights are cold."""
        layer, drawn = self.layer, []
        torch.manual_seed(1000 + self.tokens)  # not the tuner's
        for _ in range(16 if self.tokens < 32 * layer.ep else 8):
            logits = torch.randn(self.tokens, layer.total, device="cuda")
            chosen = (logits + 0.5 * torch.randn(layer.total, device="cuda")).topk(layer.rule.top_k)
            drawn.append((chosen.indices.int(), chosen.values.softmax(-1)))
        return drawn


@functools.lru_cache(maxsize=1)
def weights_of(layer: Layer) -> tuple[torch.Tensor, ...]:
    return random_layer(layer.experts, layer.hidden, layer.width)


_DEEPSEEK = Rule(8, sigmoid=True, groups=8, top_groups=4, scale=2.5)
_QWEN_30B, _DEEPSEEK_TP8 = Layer("Qwen3-30B", 128, 768, 2048), Layer("DeepSeek-V3 tp 8", 256, 256, 7168, _DEEPSEEK)
_LAYERS = _QWEN_30B, Layer("Qwen3-235B tp 4", 128, 384, 4096), _DEEPSEEK_TP8
_OTHERS = Layer("Qwen3-Next tp 2", 512, 256, 2048, Rule(10)), Layer("Mixtral-8x7B tp 4", 8, 3584, 4096, Rule(2))
_PARALLEL = [Layer(f"DeepSeek-V3 ep {ep}", 256 // ep, 2048, 7168, _DEEPSEEK, ep) for ep in (8, 32)]

SUITES = {
    "layers": [Case(layer, tokens) for layer in _LAYERS for tokens in TOKENS],
    "others": [Case(layer, tokens) for layer in _OTHERS for tokens in (1, 32, 1024)],
    "parallel": [Case(layer, tokens) for layer in _PARALLEL for tokens in (32, 128, 1024, 4096)],
    "routing": [Case(layer, tokens) for layer in (_QWEN_30B, _DEEPSEEK_TP8) for tokens in (1, 8, 32, 128)],
}
