"""The GEMMs of an MLP, and the activation between them."""

from dataclasses import dataclass, replace

from tilebook.tuner.plans.reading.fields import Fields, shown, unreadable
from tilebook.tuner.plans.reading.weights import Block, Split, Weight, columns, rows

_ACTIVATION_FIELDS = ("hidden_act", "hidden_activation", "activation_function", "mlp_hidden_act")
_SILU = ("silu", "swish", "swiglu")


@dataclass(frozen=True)
class Activation:
    gated: bool
    name: str
    """`silu` stands for exactly `silu(gate) * up`."""

    def clamped(self) -> "Activation":
        return replace(self, name=f"clamped {self.name.removeprefix('clamped ')}")


@dataclass(frozen=True)
class Mlp(Block):
    hidden: int
    width: int
    activation: Activation
    name: str = "mlp"
    scope: str = "mlp."
    sequence_parallel: bool = False
    """Whether it is whole on each GPU where the experts are sequence-parallel."""
    merged: bool = True
    ungated_names: tuple[str, str] = ("fc1", "fc2")

    def weights(self, split: Split) -> list[Weight]:
        whole = self.sequence_parallel and split.sequence_parallel
        tp, down = 1 if whole else split.tp, "down_proj" if self.activation.gated else self.ungated_names[1]
        if self.activation.gated and self.merged:
            ups = [columns(f"{self.name}.gate_up_proj", [self.width] * 2, self.hidden, tp, merges="gate_proj up_proj")]
        else:
            names = ("gate_proj", "up_proj") if self.activation.gated else self.ungated_names[:1]
            ups = [columns(f"{self.name}.{name}", [self.width], self.hidden, tp) for name in names]
        weights = *ups, rows(f"{self.name}.{down}", self.hidden, self.width, tp)
        return [weight._replace(sequence_parallel=whole) for weight in weights]


def read_dense_mlp(fields: Fields, hidden: int, activation: Activation) -> Mlp:
    # Where one of these is set, `intermediate_size` is an expert's width.
    own = "intermediate_size_mlp", "dense_intermediate_size", "prefix_dense_intermediate_size"
    if name := fields.find(*own, "mlp_only_intermediate_size") or fields.find("intermediate_size", "n_inner"):
        width = fields.size(name)
    elif fields.find("n_embd"):
        width = 4 * hidden  # how GPT-2's schema defines a missing `n_inner`
    else:
        raise unreadable("the config has no intermediate_size; add the width of the model's MLP under that name")
    whole, merged = fields.is_on("sequence_parallel_mlp"), not fields.flag("unmerged_mlp")
    return Mlp(hidden, width, activation, sequence_parallel=whole, merged=merged)


def read_activation(fields: Fields, norm: str) -> Activation:
    name = fields.text(*_ACTIVATION_FIELDS)
    if name is None:
        raise unreadable(f"the config has no {' or '.join(_ACTIVATION_FIELDS[:3])}; add the MLP's activation")
    gated = fields.flag("is_gated_act")
    if gated is None:
        gated = _is_gated(name, fields, norm)
    if name in _SILU:
        activation = Activation(gated, "silu" if gated else "ungated silu")
    else:
        activation = Activation(gated, shown(name))
    return activation.clamped() if fields.is_on("swiglu_limit", "swiglu_alpha") else activation


def _is_gated(activation: str, fields: Fields, norm: str) -> bool:
    """Few configs state this. Two lineages leave no doubt, and models between them go either way."""
    if activation in ("swiglu", "swigluoai", "geglu", "reglu", "situ"):
        return True
    if activation in _SILU and (norm == "rmsnorm" or fields.find("num_key_value_heads")):
        return True  # Llama's
    if activation.startswith(("gelu", "quick_gelu", "relu")) and norm == "layernorm":
        return False  # GPT-2's and BERT's
    raise unreadable(
        f"an MLP with {shown(activation)} and {norm} may or may not be gated; "
        'add "is_gated_act": true or false to the config'
    )
