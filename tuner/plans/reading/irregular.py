"""Transformers whose layers are not simply attention and then an MLP or experts."""

from dataclasses import dataclass, replace

from tilebook.kernels.sizes import round_up
from tilebook.tuner.plans.reading.attention import GroupedAttention, read_grouped, read_heads, read_latent
from tilebook.tuner.plans.reading.experts import read_experts
from tilebook.tuner.plans.reading.fields import MAX_LAYERS, Fields, unreadable
from tilebook.tuner.plans.reading.mlp import Mlp, read_dense_mlp
from tilebook.tuner.plans.reading.transformer import Layers, Stack, attentions, layer_kinds
from tilebook.tuner.plans.reading.weights import Block, Split, Weight, columns

_WIDTH_MULTIPLE = 256


@dataclass(frozen=True)
class _LayerInput(Block):
    hidden: int
    width: int
    scope = norm_name = ""

    def weights(self, split: Split) -> list[Weight]:
        gate = columns("per_layer_input_gate", [self.width], self.hidden)
        return [gate, columns("per_layer_projection", [self.hidden], self.width)]


def read_gemma4(stack: Stack) -> Layers:
    """Experts beside the dense MLP, an input of each layer's own, and last layers that share earlier ones' KV cache."""
    fields, hidden = stack.fields, stack.hidden
    first_borrower = stack.depth - fields.optional_size("num_kv_shared_layers")
    for layer, attention in enumerate(attentions(stack, layer_kinds(stack))):
        mlp = read_dense_mlp(fields, hidden, stack.activation)
        if layer >= first_borrower and isinstance(attention, GroupedAttention):
            attention = replace(attention, own_keys=False)
            mlp = replace(mlp, width=mlp.width * (2 if fields.flag("use_double_wide_mlp") else 1))
        blocks = [attention, mlp]
        if fields.is_on("num_experts"):
            blocks += read_experts(fields, hidden, stack.activation, layer)
        if width := fields.optional_size("hidden_size_per_layer_input"):
            blocks.append(_LayerInput(hidden, width))
        yield blocks


def read_longcat(stack: Stack) -> Layers:
    """LongCat-Flash: each layer is two of MLA and a dense MLP, with experts on a shortcut around them."""
    fields, hidden = stack.fields, stack.hidden
    attention = read_latent(fields, hidden)
    mlp = Mlp(hidden, fields.size("ffn_hidden_size", "intermediate_size"), stack.activation)
    mixers = [replace(attention, scope=f"self_attn.{half}.") for half in (0, 1)]
    mlps = [replace(mlp, scope=f"mlps.{half}.") for half in (0, 1)]
    for layer in range(fields.size("num_layers", limit=MAX_LAYERS)):
        yield *mixers, *mlps, *read_experts(fields, hidden, stack.activation, layer)


def read_searched(stack: Stack) -> Layers:
    """Llama-Nemotron, whose layers an architecture search has thinned one by one."""
    fields, hidden = stack.fields, stack.hidden
    for layer in fields.by_layer("block_configs").values():
        blocks: list[Block] = []
        if attention := _part(layer, "attention"):
            heads = read_heads(fields)
            kv_heads = heads // attention.size("n_heads_in_group", limit=heads)
            block = read_grouped(fields.with_overrides({"num_key_value_heads": kv_heads}), hidden)
            blocks.append(replace(block, rotary=block.head_dim))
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
