"""Nemotron-H and Nemotron 3: each layer is just one of a Mamba-2 mixer, attention, an MLP and experts."""

from dataclasses import replace

from tilebook.tuner.plans.reading.blocks.attention import read_grouped
from tilebook.tuner.plans.reading.blocks.experts import read_experts
from tilebook.tuner.plans.reading.blocks.mlp import Mlp
from tilebook.tuner.plans.reading.blocks.recurrent import Mamba2
from tilebook.tuner.plans.reading.fields import MAX_COUNT, Fields
from tilebook.tuner.plans.reading.stack import Layers, Stack
from tilebook.tuner.plans.reading.weights import Block

_LETTERS = {"mamba": "M", "linear_attention": "M", "attention": "*", "full_attention": "*", "mlp": "-", "moe": "E"}
_NAMES = "up_proj", "down_proj"


def read(stack: Stack) -> Layers:
    fields, hidden = stack.fields, stack.hidden
    widths = fields.sizes("intermediate_size") if fields.is_list("intermediate_size") else []
    mlps = 0
    for layer, letter in enumerate(_pattern(fields)):
        blocks: list[Block]
        if letter == "M":
            blocks = [_mamba(fields, hidden)]
        elif letter == "*":
            head_dim = fields.optional_size("head_dim", "attention_head_dim")
            blocks = [read_grouped(fields.with_overrides({"head_dim": head_dim}), hidden)]
        elif letter == "-":
            width = widths[mlps % len(widths)] if widths else fields.size("intermediate_size")
            blocks, mlps = [Mlp(hidden, width, stack.activation)], mlps + 1
        else:
            blocks = read_experts(fields, hidden, stack.activation, layer)
        yield [replace(block, ungated_names=_NAMES) if isinstance(block, Mlp) else block for block in blocks]


def _pattern(fields: Fields) -> list[str]:
    if kinds := fields.per_layer("layers_block_type", tuple(_LETTERS)):
        return [_LETTERS[kind] for kind in kinds]
    letters = Fields({"hybrid_override_pattern": list(fields.needed_text("hybrid_override_pattern"))})
    return letters.per_layer("hybrid_override_pattern", tuple("M*-E"))


def _mamba(fields: Fields, hidden: int) -> Mamba2:
    heads = fields.size("mamba_num_heads", limit=MAX_COUNT)
    groups = fields.size("n_groups", "mamba_num_groups", limit=MAX_COUNT)
    state = fields.size("ssm_state_size", "mamba_state_dim")
    return Mamba2(hidden, heads * fields.size("mamba_head_dim"), heads, groups, state)
