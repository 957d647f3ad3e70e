"""The GEMMs of an MLP, and the activation between them."""

from dataclasses import dataclass
from typing import Any

from tilebook.kernels.experts.activation import SILU, Activation
from tilebook.kernels.rows.steps import Step
from tilebook.tuner.plans.reading.fields import Fields, shown, unreadable
from tilebook.tuner.plans.reading.weights import Block, Split, Weight, columns, rows

_ACTIVATION_FIELDS = ("hidden_act", "hidden_activation", "activation_function", "mlp_hidden_act")
_SILU = ("silu", "swish", "swiglu")
_GATES = dict.fromkeys(_SILU, SILU) | {
    "swigluoai": Activation(limit=7.0, alpha=1.702, offset=1.0),
    "situ": Activation("situ"),
    **dict.fromkeys(("gelu", "geglu"), Activation("gelu")),
    **dict.fromkeys(("gelu_pytorch_tanh", "gelu_tanh", "gelu_new"), Activation("gelu_tanh")),
}
_PARAMETERS = {
    "silu": {"limit": "swiglu_limit", "alpha": "swiglu_alpha", "offset": "swiglu_beta"},
    "situ": {"gate_cap": "activation_situ_beta", "up_cap": "activation_situ_linear_beta"},
}
_UNGATED = "ungated "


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
    norm_name: str = "post_attention_layernorm"
    ungated_names: tuple[str, str] = ("fc1", "fc2")

    @property
    def gated(self) -> bool:
        return self.activation.gated and not self.activation.function.startswith(_UNGATED)

    def weights(self, split: Split) -> list[Weight]:
        whole = self.sequence_parallel and split.sequence_parallel
        tp, down = 1 if whole else split.tp, "down_proj" if self.gated else self.ungated_names[1]
        if self.gated and self.merged:
            ups = [columns(f"{self.name}.gate_up_proj", [self.width] * 2, self.hidden, tp, merges="gate_proj up_proj")]
        else:
            names = ("gate_proj", "up_proj") if self.gated else self.ungated_names[:1]
            ups = [columns(f"{self.name}.{name}", [self.width], self.hidden, tp) for name in names]
        weights = *ups, rows(f"{self.name}.{down}", self.hidden, self.width, tp)
        return [weight._replace(sequence_parallel=whole) for weight in weights]

    def gate_step(self) -> Step | None:
        is_plain = self.activation in (SILU, Activation("gelu"), Activation("gelu_tanh"))
        return Step(gate=self.activation.function, packed=True) if is_plain and self.merged else None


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
    if not gated:
        return Activation(name if name == "relu2" else _UNGATED + shown(name))
    activation = _GATES.get("swigluoai" if fields.flag("oai_gate") else name) or Activation(shown(name))
    names = _PARAMETERS.get(activation.function, {})
    given: dict[str, Any] = {own: fields.factor(name) for own, name in names.items() if fields.is_on(name)}
    return activation._replace(**given)


def clamped_in(activation: Activation, fields: Fields, name: str, layer: int) -> Activation:
    """Step-3.5 lists a limit for each layer, which is 0 for most."""
    limit = fields.of_layer(name, layer)
    return Activation("step", limit.factor(name)) if limit.is_on(name) and activation == SILU else activation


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
