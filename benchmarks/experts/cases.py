"""The layers that are raced, and their inputs."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.experts.activation import GPT_OSS, SILU, Activation
from tilebook.kernels.experts.repack import repack
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, INT4_GROUPS, MXFP4, WeightFormat
from tilebook.kernels.runtime.devices import device_at
from tilebook.kernels.sizes import SCALE_BLOCK, round_up
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.eligibility import Experts
from tilebook.tuner.ops.experts.layers import random_weights
from tilebook.tuner.ops.gemm.workload import random_activations

TOKENS = (1, 8, 32, 128, 1024, 4096)
FORMATS = {each.name: each for each in (BF16, MXFP4, *INT4_GROUPS.values(), FP8_BLOCK, FP8_PER_CHANNEL)}
ACTIVATIONS = {name: Activation(name) for name in ("silu", "gelu", "gelu_tanh", "relu2")}
ACTIVATIONS |= {"clamp": Activation(limit=10.0), "situ": Activation("situ", gate_cap=4.0, up_cap=25.0)}
ACTIVATIONS["gpt-oss"] = GPT_OSS


class Layer(NamedTuple):
    name: str
    experts: int
    width: int
    hidden: int
    top_k: int = 8
    ep: int = 1
    format: WeightFormat = FP8_BLOCK
    activation: Activation = SILU
    fp8_inputs: bool = False
    """Whether vLLM gives this model's mxfp4 experts fp8 activations."""

    @property
    def total(self) -> int:
        return self.experts * self.ep

    @property
    def is_routed_before(self) -> bool:
        """Else every side begins at the logits, since some of vLLM's back ends for other formats route themselves."""
        return self.format == FP8_BLOCK and self.form.is_plain

    @property
    def form(self) -> Experts:
        return Experts(
            width=self.width,
            hidden=self.hidden,
            groups=self.experts,
            top_k=self.top_k,
            total=self.total,
            format=self.format,
            activation=self.activation,
            biased=self.activation == GPT_OSS,
        )


class Routing(NamedTuple):
    ids: Tensor
    weights: Tensor
    logits: Tensor


class Case(NamedTuple):
    layer: Layer
    tokens: int

    def problem(self) -> Problem:
        return make_problem(self.tokens, **self.layer.form.op_shapes()[0]._asdict(), gpu=device_at(0).gpu.name)

    def x(self) -> Tensor:
        hidden = self.layer.hidden
        return random_activations(self.tokens, round_up(hidden, SCALE_BLOCK))[:, :hidden].contiguous()

    def routings(self) -> list[Routing]:
        """Each call has its own uneven routing, so that weights are cold."""
        layer, drawn = self.layer, []
        torch.manual_seed(1000 + self.tokens)  # not the tuner's
        for _ in range(16 if self.tokens < 32 * layer.ep else 8):
            logits = torch.randn(self.tokens, layer.total, device="cuda")
            logits += 0.5 * torch.randn(layer.total, device="cuda")
            chosen = logits.topk(layer.top_k)
            # In bf16 two might tie, and the sides would choose differently.
            logits.scatter_(1, chosen.indices, chosen.values + 1)
            weights = logits.bfloat16().gather(1, chosen.indices).float().softmax(-1)
            drawn.append(Routing(chosen.indices.int(), weights, logits.bfloat16()))
        return drawn


@functools.lru_cache(maxsize=1)
def weights_of(layer: Layer) -> Weights:
    sizes = layer.experts, layer.hidden, layer.width
    return repack(random_weights(layer.format, *sizes, activation=layer.activation, biased=layer.form.biased))


_LAYERS = (
    Layer("Qwen3-30B", 128, 768, 2048),
    Layer("Qwen3-235B tp 4", 128, 384, 4096),
    Layer("DeepSeek-V3 tp 8", 256, 256, 7168),
)
_OTHERS = Layer("Qwen3-Next tp 2", 512, 256, 2048, top_k=10), Layer("Mixtral-8x7B tp 4", 8, 3584, 4096, top_k=2)
_PARALLEL = [Layer(f"DeepSeek-V3 ep {ep}", 256 // ep, 2048, 7168, ep=ep) for ep in (8, 32)]
_V4 = Layer("", 256, 2048, 4096, top_k=6, format=MXFP4, activation=ACTIVATIONS["clamp"], fp8_inputs=True)
_FOUR_BITS = (
    Layer("gpt-oss-120b", 128, 2880, 2880, top_k=4, format=MXFP4, activation=GPT_OSS),
    *(_V4._replace(name=f"DeepSeek-V4-Flash tp {tp}", width=_V4.width // tp) for tp in (8, 4)),
    Layer("Kimi-K2.5 tp 8", 384, 256, 7168, format=INT4_GROUPS[32]),
)
_BF16 = (
    Layer("Qwen3-Next tp 4", 512, 128, 2048, top_k=10, format=BF16),
    Layer("Gemma-4-26B", 128, 704, 2816, format=BF16, activation=ACTIVATIONS["gelu_tanh"]),
)

SUITES = {
    "layers": [Case(layer, tokens) for layer in _LAYERS for tokens in TOKENS],
    "others": [Case(layer, tokens) for layer in _OTHERS for tokens in (1, 32, 1024)],
    "parallel": [Case(layer, tokens) for layer in _PARALLEL for tokens in (32, 128, 1024, 4096)],
    "4-bit": [Case(layer, tokens) for layer in _FOUR_BITS for tokens in TOKENS],
    "bf16": [Case(layer, tokens) for layer in _BF16 for tokens in TOKENS],
}
