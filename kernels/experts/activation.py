"""What an expert computes between its two GEMMs. The planner reads it too, so this module loads no torch."""

from math import inf, isfinite
from typing import NamedTuple

_OPTIONS = {
    "silu": ("limit", "alpha", "offset"),
    "step": ("limit",),
    "gelu": (),
    "gelu_tanh": (),
    "situ": ("gate_cap", "up_cap"),
    "relu2": (),
}


class Activation(NamedTuple):
    """Of a gate `g` and its up value `u`:

    silu             `g * sigmoid(alpha * g) * (u + offset)`, with `g` at most `limit` and `u` within it
    step             `min(silu(g), limit) * u`, with `u` within `limit`
    gelu, gelu_tanh  `gelu(g) * u`
    situ             `capped(g, gate_cap) * sigmoid(g) * capped(u, up_cap)`, where `capped(x, c)` is `c * tanh(x / c)`
    relu2            `relu(u) ** 2`, with no gate
    """

    function: str = "silu"
    limit: float = inf
    alpha: float = 1.0
    offset: float = 0.0
    gate_cap: float = inf
    up_cap: float = inf

    @property
    def gated(self) -> bool:
        return self.function != "relu2"

    def unsupported_reason(self) -> str | None:
        if self.function not in _OPTIONS:
            return f"its activation is {self.function}, not one of {', '.join(_OPTIONS)}"
        for name, value in zip(self._fields[1:], self[1:], strict=True):
            if value == self._field_defaults[name]:
                continue
            if name not in _OPTIONS[self.function]:
                return f"its activation, {self.function}, takes no {name}"
            if not (isinstance(value, int | float) and isfinite(value) and (value > 0 or name == "offset")):
                return f"its activation cannot have {value!r} as its {name}"
        return None


SILU = Activation()
GPT_OSS = Activation(limit=7.0, alpha=1.702, offset=1.0)
