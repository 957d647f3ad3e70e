"""Gemma 4: experts beside the dense MLP, an input of each layer's own, and last layers that borrow their keys."""

from dataclasses import dataclass, replace

from tilebook.tuner.plans.reading.blocks.attention import GroupedAttention
from tilebook.tuner.plans.reading.blocks.experts import read_experts
from tilebook.tuner.plans.reading.blocks.mlp import read_dense_mlp
from tilebook.tuner.plans.reading.families.transformer import attentions, layer_kinds
from tilebook.tuner.plans.reading.stack import Layers, Stack
from tilebook.tuner.plans.reading.weights import Block, Split, Weight, replicated


@dataclass(frozen=True)
class _LayerInput(Block):
    hidden: int
    width: int

    def weights(self, split: Split) -> list[Weight]:
        return [
            replicated("per_layer_input_gate", ("per_layer_input_gate",), [self.width], self.hidden),
            replicated("per_layer_projection", ("per_layer_projection",), [self.hidden], self.width),
        ]


def read(stack: Stack) -> Layers:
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
