"""LongCat-Flash: each layer is two of MLA and a dense MLP, with experts on a shortcut around them."""

from dataclasses import replace

from tilebook.tuner.plans.reading.blocks.experts import read_experts
from tilebook.tuner.plans.reading.blocks.latent import read_latent
from tilebook.tuner.plans.reading.blocks.mlp import Mlp
from tilebook.tuner.plans.reading.fields import MAX_LAYERS
from tilebook.tuner.plans.reading.stack import Layers, Stack


def read(stack: Stack) -> Layers:
    fields, hidden = stack.fields, stack.hidden
    attention = read_latent(fields, hidden)
    mlp = Mlp(hidden, fields.size("ffn_hidden_size", "intermediate_size"), stack.activation)
    halves = [
        block
        for half in (0, 1)
        for block in (replace(attention, scope=f"self_attn.{half}"), replace(mlp, scope=f"mlps.{half}"))
    ]
    for layer in range(fields.size("num_layers", limit=MAX_LAYERS)):
        yield *halves, *read_experts(fields, hidden, stack.activation, layer)
