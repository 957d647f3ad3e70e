"""The GEMMs of an MLP, and the activation between them."""

from dataclasses import dataclass, replace

from tilebook.tuner.plans.reading.fields import Fields, shown, unreadable
from tilebook.tuner.plans.reading.weights import Block, Split, Weight, modules, split_inputs, split_outputs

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
    scope: str = "mlp"
    """Its module, within a layer."""
    scatters: bool = False
    """Whether it is whole on each GPU where the experts' tokens are scattered."""
    merged: bool = True
    ungated_names: tuple[str, str] = ("fc1", "fc2")

    def weights(self, split: Split) -> list[Weight]:
        scattered = self.scatters and split.scatters
        tp = 1 if scattered else split.tp
        if not self.activation.gated:
            ups, down = {self.ungated_names[0]: 1}, self.ungated_names[1]
        else:
            ups, down = {"gate_up_proj": 2} if self.merged else {"gate_proj": 1, "up_proj": 1}, "down_proj"
        weights = []
        for up, parts in ups.items():
            known_as = modules(self.scope, f"{up} gate_proj up_proj" if parts > 1 else up)
            weights.append(split_outputs(f"{self.name}.{up}", known_as, [self.width] * parts, self.hidden, tp))
        last = split_inputs(f"{self.name}.{down}", modules(self.scope, down), self.hidden, self.width, tp)
        weights.append(replace(last, behind_silu=self.merged and self.activation.name == "silu"))
        return [replace(weight, scattered=scattered) for weight in weights]


def read_dense_mlp(fields: Fields, hidden: int, activation: Activation) -> Mlp:
    # Where one of these is set, `intermediate_size` is an expert's width.
    own = "intermediate_size_mlp", "dense_intermediate_size", "prefix_dense_intermediate_size"
    if name := fields.find(*own, "mlp_only_intermediate_size") or fields.find("intermediate_size", "n_inner"):
        width = fields.size(name)
    elif fields.find("n_embd"):
        width = 4 * hidden  # how GPT-2's schema defines a missing `n_inner`
    else:
        raise unreadable("the config has no intermediate_size; add the width of the model's MLP under that name")
    scatters, merged = bool(fields.flag("scatters_dense_mlp")), not fields.flag("unmerged_mlp")
    return Mlp(hidden, width, activation, scatters=scatters, merged=merged)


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
