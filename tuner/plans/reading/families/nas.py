"""Llama-Nemotron, whose layers an architecture search has thinned one by one."""

from tilebook.kernels.sizes import round_up
from tilebook.tuner.plans.reading.blocks.attention import read_grouped, read_heads
from tilebook.tuner.plans.reading.blocks.mlp import Mlp
from tilebook.tuner.plans.reading.fields import Fields, unreadable
from tilebook.tuner.plans.reading.stack import Layers, Stack
from tilebook.tuner.plans.reading.weights import Block

_WIDTH_MULTIPLE = 256


def read(stack: Stack) -> Layers:
    fields, hidden = stack.fields, stack.hidden
    for layer in fields.by_layer("block_configs").values():
        blocks: list[Block] = []
        if attention := _part(layer, "attention"):
            heads = read_heads(fields)
            kv_heads = heads // attention.size("n_heads_in_group", limit=heads)
            blocks.append(read_grouped(fields.with_overrides({"num_key_value_heads": kv_heads}), hidden))
        if ffn := _part(layer, "ffn"):
            width = ffn.optional_size("intermediate_size") or round_up(
                max(1, int(2 * ffn.factor("ffn_mult") * hidden / 3)), _WIDTH_MULTIPLE
            )
            blocks.append(Mlp(hidden, width, stack.activation))
        yield blocks


def _part(layer: Fields, name: str) -> Fields | None:
    part = layer.section(name)
    if part is None or part.is_on("moe", "mamba"):
        raise unreadable(f"each of block_configs must have a plain {name}")
    return None if part.flag("no_op") or part.flag("replace_with_linear") else part
