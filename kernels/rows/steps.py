"""What one kernel between two GEMMs does to each row. Its call, torch op, key, build and reference all follow."""

from itertools import product
from typing import NamedTuple

from tilebook.kernels.formats import FP8_PER_CHANNEL
from tilebook.kernels.sizes import SCALE_BLOCK

ACTIVATIONS = "silu", "sigmoid", "gelu", "gelu_tanh"
SCALINGS = _, BLOCK, ROWWISE, STATIC = "", "block", "rowwise", "static"
"""No fp8, or fp8 with a scale for each 128 values, one for each row, or a given one."""


class Step(NamedTuple):
    """The fields are in the order in which they apply: what comes in front, the core, and what comes after."""

    add: bool = False
    """Adds a residual, and also writes the sum."""
    norm: str = ""
    """`layernorm` or `rmsnorm`. In front of a gate it is over each head of 128, and otherwise over the row."""
    offset: bool = False
    """The norm multiplies by 1 + its weight."""
    gate: str = ""
    """Multiplies by this activation of a second input."""
    packed: bool = False
    """The activation's input is the first half of each row, as behind an MLP's merged gate_proj and up_proj."""
    quantize: str = ""
    keep: bool = False
    """Also writes the result as it was before it was quantised."""

    @property
    def name(self) -> str:
        parts = (
            "add" * self.add,
            self.norm + "1p" * self.offset,
            self.gate and f"{self.gate}_{'mul' if self.packed else 'gate'}",
            self.quantize and ("quantize" if self.quantize == BLOCK else f"quantize_{self.quantize}"),
            "keep" * self.keep,
        )
        return "_".join(filter(None, parts))

    @property
    def kernel(self) -> str:
        """`norm`, `gate`, `quantize` or `rowwise`. The last two can put SwiGLU in front."""
        if self.norm and not self.gate:
            return "norm"
        if self.gate and not (self.gate == "silu" and self.packed and self.quantize and not self.keep):
            return "gate"
        return "quantize" if self.quantize == BLOCK else "rowwise"

    @property
    def centered(self) -> bool:
        """LayerNorm subtracts the mean and has a bias. RMSNorm does neither."""
        return self.norm == "layernorm"

    @property
    def writes_float(self) -> bool:
        return self.keep or not self.quantize

    @property
    def width_multiple(self) -> int:
        """What the width of its output must be a multiple of."""
        if self.quantize == BLOCK or (self.gate and self.norm):
            return SCALE_BLOCK
        return FP8_PER_CHANNEL.k_multiple if self.quantize else 8 if self.gate else 1

    def then(self, quantize: str, keep: bool = False) -> "Step":
        """This step with a quantiser behind it, or this step alone if no kernel does both."""
        both = self._replace(quantize=quantize, keep=keep)
        return both if _has_kernel(both) else self


def _has_kernel(step: Step) -> bool:
    by_row = step.quantize in (ROWWISE, STATIC)
    if (step.keep and not step.quantize) or (step.packed and (step.norm or not step.gate)):
        return False
    if step.kernel == "norm":
        return not (step.centered and (step.offset or step.keep or by_row))
    if step.kernel == "gate":
        return not (step.add or step.centered or step.offset or by_row)
    return bool(step.quantize) and not (step.add or step.offset or step.keep)


_FLAG = False, True
_EVERY = product(_FLAG, ("", "layernorm", "rmsnorm"), _FLAG, ("", *ACTIVATIONS), _FLAG, SCALINGS, _FLAG)

STEPS = {step.name: step for step in map(Step._make, _EVERY) if _has_kernel(step)}
_PUBLIC = product(("layernorm", "rmsnorm"), _FLAG, ("", BLOCK))
NORMS = {step.name: step for step in (Step(add, norm, quantize=scaling) for norm, add, scaling in _PUBLIC)}
"""The eight that are public calls, and ops under the same names."""
