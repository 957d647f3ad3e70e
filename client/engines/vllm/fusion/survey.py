"""Recognises the layers that can be fused, and lists the kernels that they can ask for."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.nn import Module

from tilebook.client.engines.vllm.api import (
    SIGMOID_GATE,
    Attention,
    GeluAndMul,
    GemmaRMSNorm,
    RMSNormGated,
    RotaryEmbedding,
    SiluAndMul,
)
from tilebook.client.engines.vllm.fusion.attention import cache_dtype_of, unsupported_cache_reason
from tilebook.client.engines.vllm.platform import is_compiled
from tilebook.kernels.attention import rope_build
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.rows import rowwise_config as rowwise
from tilebook.kernels.rows.fused_builds import MAX_WIDTH, gate_build, norm_build
from tilebook.kernels.rows.norm_forms import Form
from tilebook.kernels.runtime.cubins import Build
from tilebook.kernels.sizes import SCALE_BLOCK
from tilebook.tuner.ops.eligibility import Linear, OpShape

GATES = {"silu": "silu", "swish": "silu", "sigmoid": "sigmoid"}
"""Our names for the activations of vLLM's gated norms."""

Linears = Mapping[Module, Linear]
"""Those of a model that run on our GEMMs, behind our quantisers."""


def activation_of(layer: Any) -> str | None:
    """A subclass may compute anything, so it has none."""
    if type(layer) is GeluAndMul:
        return "gelu_tanh" if layer.approximate == "tanh" else "gelu"
    return "silu" if type(layer) is SiluAndMul else None


def norm_width(layer: Module) -> int:
    """Of a layer that looks like an RMSNorm which our kernels can take. For any other, 0."""
    weight = getattr(layer, "weight", None)
    if not (isinstance(weight, torch.nn.Parameter) and isinstance(getattr(layer, "variance_epsilon", None), float)):
        return 0
    fits = weight.dim() == 1 and weight.dtype == torch.bfloat16 and weight.is_contiguous()
    return len(weight) if fits and len(weight) % SCALE_BLOCK == 0 and len(weight) <= MAX_WIDTH else 0


def has_sigmoid_gate(layer: Module) -> bool:
    """Whether it is an attention layer whose code can call vLLM's kernel for a gate on the output."""
    code = sys.modules.get(type(layer).forward.__module__)
    return hasattr(code, SIGMOID_GATE) and _child(layer, Attention) is not None


def op_shapes(model: Module, linears: Linears) -> Iterator[OpShape]:
    widths = {form.k for form in linears.values() if form.format.blockwise}
    for layer in model.modules():
        if (n := norm_width(layer)) and not isinstance(layer, GemmaRMSNorm):
            for quantize in {False, n in widths and is_compiled()}:
                yield from (OpShape(Form(False, add, quantize).op, n, dtype="bf16") for add in (False, True))
        for form in _behind_silu(layer, linears):
            yield form.quantizer(silu_mul=True)
            in_front = (linears[child] for child in layer.children() if child in linears)
            yield from filter(None, (each.gated() for each in in_front if each.n == 2 * form.k))


def _behind_silu(layer: Module, linears: Linears) -> Iterator[Linear]:
    """The activation need not be a layer. An MLP shows by its sizes: one linear gives twice what the next takes."""
    if set(map(activation_of, layer.children())) <= {None, "silu"}:
        parts = (getattr(child, "output_partition_sizes", ()) for child in layer.children())
        outputs = {sum(sizes) for sizes in parts if len(sizes) <= 2}  # q, k and v are three
        for form in (linears[child] for child in layer.children() if child in linears):
            if 2 * form.k in outputs and (form.format.rowwise or is_compiled()):
                yield form


def builds(model: Module, linears: Linears, gpu: Gpu) -> Iterator[Build]:
    """One that this misses is compiled on first use, which is vLLM's first run, still before it serves."""
    rowwise_widths = {form.k for form in linears.values() if form.format.rowwise and is_compiled()}
    for layer in model.modules():
        if n := norm_width(layer):
            yield norm_build(n, gpu)
            if n in rowwise_widths:
                yield rowwise.norm_build(n, gpu)
        elif activation := activation_of(layer):
            yield gate_build(activation, False, gpu)
        elif isinstance(layer, RMSNormGated) and layer.activation in GATES:
            yield gate_build(GATES[layer.activation], True, gpu)
        elif has_sigmoid_gate(layer):
            yield gate_build("sigmoid", False, gpu)
    yield from (rope_build.rotation_build(form, gpu) for _, form, _ in _with_rope(model) if not form.fault())


def caches_left(model: Module) -> dict[str, str]:
    """Why a layer's cache is written by vLLM even where RoPE is ours."""
    return {name: reason for name, _, attention in _with_rope(model) if (reason := unsupported_cache_reason(attention))}


def _with_rope(model: Module) -> Iterator[tuple[str, rope_build.Form, Any]]:
    """The attention layers, with the form of their RoPE. Only a graph lets us fuse the two."""
    layers: dict[str, Any] = dict(model.named_modules()) if is_compiled() else {}
    for name, attention in layers.items():
        if isinstance(attention, Attention):
            query, head = "bf16" if attention.query_quant is None else "fp8", attention.head_size
            form = rope_build.Form(head, head, True, query=query, cache=cache_dtype_of(attention), by_token=True)
            # Without one of vLLM's beside it, its RoPE is that of transformers.
            if (rotary := _child(layers[name.rpartition(".")[0]], RotaryEmbedding)) is not None:
                form = form._replace(rotary=rotary.rotary_dim, neox=bool(rotary.is_neox_style), by_token=False)
            yield name, form, attention


def _child(layer: Module, kind: type) -> Any:
    return next((child for child in layer.children() if isinstance(child, kind)), None)
