"""Recognises the layers that can be fused, and lists the keys that they can ask for."""

import sys
from collections.abc import Iterator, Mapping
from itertools import permutations, product
from typing import Any

import torch
from torch.nn import Module

from tilebook.client.engines import activation_cache
from tilebook.client.engines.vllm.api import (
    GATED_NORM,
    NEXT_READERS,
    OWN_ROPE,
    SIGMOID_GATE,
    Attention,
    GeluAndMul,
    GemmaRMSNorm,
    LinearBase,
    RMSNorm,
    RMSNormGated,
    RotaryEmbedding,
    SiluAndMul,
    get_config,
    is_supported_release,
)
from tilebook.client.engines.vllm.fusion.attention import has_fp8_cache, unsupported_cache_reason
from tilebook.client.engines.vllm.platform import is_compiled
from tilebook.client.engines.wrappers import norm_width
from tilebook.kernels.attention.rope_config import Rope
from tilebook.kernels.rows.steps import BLOCK, Step
from tilebook.tuner.ops.eligibility import Linear, OpShape, rope_shape, step_shape

GATES = {"silu": "silu", "swish": "silu", "sigmoid": "sigmoid"}
"""Our names for the activations of vLLM's gated norms."""

Linears = Mapping[Module, Linear]
"""Those of a model that run on our GEMMs, in bf16 or behind our quantisers."""

_OUTPUT_LINEARS = "o_proj", "out_proj", "down_proj"


def activation_of(layer: Any) -> str | None:
    """A subclass may compute anything, so it has none."""
    if type(layer) is GeluAndMul:
        return "gelu_tanh" if layer.approximate == "tanh" else "gelu"
    return "silu" if type(layer) is SiluAndMul else None


def output_gate(layer: Module) -> Step | None:
    """That of an attention layer whose code can call vLLM's kernel for one, or of linear attention."""
    if (norm := _child(layer, RMSNormGated)) is not None and norm.activation in GATES:
        return Step(norm="rmsnorm", gate=GATES[norm.activation])
    code = sys.modules.get(type(layer).forward.__module__)
    return Step(gate="sigmoid") if hasattr(code, SIGMOID_GATE) and _child(layer, Attention) is not None else None


def op_shapes(model: Module, linears: Linears) -> Iterator[OpShape]:
    """A step that this misses is compiled on first use, which is vLLM's first run, still before it serves."""
    if is_compiled() and not linears:  # the graph pass then does not run
        return
    yield from (rope_shape(rope) for _, rope, _ in _with_rope(model) if not rope.unsupported_reason())
    for step, n in *_norms(model, linears), *_gates(model, linears):
        if n % step.width_multiple == 0:
            yield step_shape(step, n)
    for name, layer in model.named_modules():
        for up, down in mlps_in(layer) if _is_in_graph(name) and _activation_in(layer)[1] == "silu" else ():
            if up in linears and down in linears and linears[down].scaling == BLOCK and (gated := linears[up].gated()):
                yield gated


def _is_in_graph(name: str) -> bool:
    """Shared experts run inside vLLM's MoE op."""
    return is_compiled() and "shared" not in name


def eager_step(step: Step, parent: Module, child: str, linears: Linears) -> Step:
    """Without a graph, a step quantises only for a block-fp8 linear that is known to be the first to read it."""
    reader = activation_cache.connect(parent, child, linears, NEXT_READERS if is_supported_release() else {})
    return step.then(BLOCK, keep=True) if reader is not None and linears[reader].scaling == BLOCK else step


def _norms(model: Module, linears: Linears) -> Iterator[tuple[Step, int]]:
    """It goes by widths, since only a model's code says which linear reads which norm."""
    hidden, compiled = get_config().model_config.get_hidden_size(), is_compiled()
    shared = {k for layer in model.modules() for k in _read_in_two_ways(layer, linears)}
    for n, kind in {(norm_width(layer), type(layer)) for layer in model.modules() if norm_width(layer)}:
        is_known = compiled or issubclass(kind, RMSNorm | GemmaRMSNorm)  # any other has yet to be tried
        offsets = {issubclass(kind, GemmaRMSNorm)} if is_known else {False, True}
        scalings = {form.scaling for form in linears.values() if form.k == n and (compiled or form.scaling == BLOCK)}
        keeps = {False, n in shared} if compiled else {True}
        for add, offset in product({False, n == hidden}, offsets):  # only those are on the residual stream
            yield (step := Step(add, "rmsnorm", offset)), n
            yield from ((step.then(scaling, keep), n) for scaling, keep in product(scalings, keeps))


def _read_in_two_ways(layer: Module, linears: Linears) -> set[int]:
    """The widths of the layer's inputs that one linear takes in fp8 and another in bf16."""
    first = [each for each in layer.children() if isinstance(each, LinearBase) and each is not output_linear(layer)]
    in_bf16 = {each.input_size for each in first if each not in linears or not linears[each].scaling}
    return in_bf16 & {each.input_size for each in first if each in linears and linears[each].scaling}


def _gates(model: Module, linears: Linears) -> Iterator[tuple[Step, int]]:
    for name, layer in model.named_modules():
        for step, child, reader in _gates_in(layer):
            if (form := linears.get(reader)) and (is_compiled() or form.format.rowwise):  # vLLM asks for the latter
                yield step.then(form.scaling), form.k
            if form and not _is_in_graph(name):
                yield eager_step(step, layer, child, linears), form.k


def _gates_in(layer: Module) -> Iterator[tuple[Step, str, Any]]:
    """Each with its name in the layer, and the linear that reads it."""
    if step := output_gate(layer):
        yield step, GATED_NORM if step.norm else SIGMOID_GATE, output_linear(layer)
    for _, down in mlps_in(layer):
        name, activation = _activation_in(layer)
        yield Step(gate=activation, packed=True), name, down


def _activation_in(mlp: Module) -> tuple[str, str]:
    """Its name there, and ours for it. One that is no layer of vLLM's is taken to be SiLU."""
    found = {name: activation for name, child in mlp.named_children() if (activation := activation_of(child))}
    return next(iter(found.items()), ("", "silu"))


def mlps_in(layer: Module) -> Iterator[tuple[Module, Module]]:
    """An MLP shows by its sizes: one linear gives twice what the next takes."""
    for up, down in permutations((each for each in layer.children() if isinstance(each, LinearBase)), 2):
        sizes = up.output_partition_sizes  # q, k and v are three
        if len(sizes) <= 2 and sum(sizes) == 2 * getattr(down, "input_size_per_partition", down.input_size):
            yield up, down


def output_linear(layer: Module) -> Any:
    return next((child for name, child in layer.named_children() if name in _OUTPUT_LINEARS), None)


def caches_left(model: Module) -> dict[str, str]:
    """Why a layer's cache is written by vLLM even where RoPE is ours."""
    return {name: reason for name, _, attention in _with_rope(model) if (reason := unsupported_cache_reason(attention))}


def _with_rope(model: Module) -> Iterator[tuple[str, Rope, Any]]:
    """The attention layers that have RoPE. Only a graph lets us fuse the two."""
    layers: dict[str, Any] = dict(model.named_modules()) if is_compiled() else {}
    for name, attention in layers.items():
        parent = layers[name.rpartition(".")[0]]
        if not isinstance(attention, Attention) or getattr(parent, OWN_ROPE, False):
            continue
        head = attention.head_size
        rope = Rope(head, attention.num_heads, attention.num_kv_heads, rotary=head)
        rope = rope._replace(fp8_query=attention.query_quant is not None, fp8_cache=has_fp8_cache(attention))
        if (rotary := _child(parent, RotaryEmbedding)) is not None:
            norm = sum(norm_width(child) == head for child in parent.children()) >= 2
            rope = rope._replace(rotary=rotary.rotary_dim, neox=bool(rotary.is_neox_style), norm=norm)
            yield name, rope._replace(fp32_table=rotary.cos_sin_cache.dtype == torch.float32), attention
        elif get_config().model_config.using_transformers_backend():
            yield name, rope._replace(by_token=True), attention


def _child(layer: Module, kind: type) -> Any:
    return next((child for child in layer.children() if isinstance(child, kind)), None)
