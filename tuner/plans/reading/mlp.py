"""The two GEMMs of an MLP, and the activation between them."""

from dataclasses import dataclass

from tilebook.tuner.plans.reading.fields import Fields, shown, unreadable
from tilebook.tuner.plans.shards import Shard, split_inputs, split_outputs

_ACTIVATION_FIELDS = ("hidden_act", "hidden_activation", "activation_function")
_SILU = ("silu", "swish", "swiglu")


@dataclass(frozen=True)
class Activation:
    gated: bool
    silu_mul: bool
    """Whether it is exactly silu(gate) * up, which `silu_mul_quantize` computes."""


@dataclass(frozen=True)
class Mlp:
    name: str
    hidden: int
    width: int
    activation: Activation

    @property
    def up_name(self) -> str:
        return f"{self.name}.{'gate_up_proj' if self.activation.gated else 'fc1'}"

    @property
    def down_name(self) -> str:
        return f"{self.name}.{'down_proj' if self.activation.gated else 'fc2'}"

    def shards(self, tp: int) -> list[Shard]:
        parts = [self.width] * (2 if self.activation.gated else 1)
        return [
            split_outputs(self.up_name, parts, self.hidden, tp),
            split_inputs(self.down_name, self.hidden, self.width, tp),
        ]


def read_dense_mlp(fields: Fields, hidden: int, activation: Activation) -> Mlp:
    # Where one of the first four is set, `intermediate_size` is an expert's width.
    names = (
        "intermediate_size_mlp",
        "dense_intermediate_size",
        "prefix_dense_intermediate_size",
        "mlp_only_intermediate_size",
        "intermediate_size",
        "n_inner",
    )
    if fields.find(*names):
        return Mlp("mlp", hidden, fields.size(*names), activation)
    if fields.find("n_embd"):
        return Mlp("mlp", hidden, 4 * hidden, activation)  # how GPT-2's schema defines a missing `n_inner`
    raise unreadable("the config has no intermediate_size; add the width of the model's MLP under that name")


def read_activation(fields: Fields, norm: str) -> Activation:
    name = fields.text(*_ACTIVATION_FIELDS)
    if name is None:
        raise unreadable(f"the config has no {' or '.join(_ACTIVATION_FIELDS)}; add the MLP's activation")
    gated = fields.flag("is_gated_act")
    if gated is None:
        gated = _is_gated(name, fields, norm)
    clamped = any(field in fields.switched_on() for field in ("swiglu_limit", "swiglu_alpha"))
    return Activation(gated, silu_mul=gated and name in _SILU and not clamped)


def _is_gated(activation: str, fields: Fields, norm: str) -> bool:
    """Few configs state this. Two lineages leave no doubt, and models between them go either way."""
    if activation in ("swiglu", "geglu", "reglu"):
        return True
    if activation in _SILU and (norm == "rmsnorm" or fields.find("num_key_value_heads")):
        return True  # Llama's
    if activation.startswith(("gelu", "quick_gelu", "relu")) and norm == "layernorm":
        return False  # GPT-2's and BERT's
    raise unreadable(
        f"an MLP with {shown(activation)} and {norm} may or may not be gated; "
        'add "is_gated_act": true or false to the config'
    )
