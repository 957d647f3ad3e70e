"""The op and variant under which a step is tuned, and back."""

import functools

from tilebook.kernels.rows.steps import ACTIVATIONS, NORMS, ROWWISE, SCALINGS, STATIC, STEPS, Step
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.variants import VariantField, variant_of

FUSED_NORM, GATE = "fused_rmsnorm", "gate"

_FLAG = VariantField(0, 1, default=0)
VARIANTS = {
    FUSED_NORM: {"add": _FLAG, "offset": _FLAG, "quantize": VariantField(0, len(SCALINGS) - 1, 0), "keep": _FLAG},
    GATE: {"activation": VariantField(0, len(ACTIVATIONS) - 1, 0), "norm": _FLAG, "quantize": _FLAG, "keep": _FLAG},
    "quantize_rowwise": {"static": _FLAG},
    "silu_mul_quantize_rowwise": {"static": _FLAG},
}
"""`quantize` is an index into `SCALINGS`, and `activation` one into `ACTIVATIONS`."""


@functools.cache
def key_of(step: Step) -> tuple[str, str]:
    """Where a gate's two inputs lie does not change its time, so its key leaves that out."""
    quantize, keep = SCALINGS.index(step.quantize), int(step.keep)
    if step.kernel == "rowwise":
        return step._replace(quantize=ROWWISE).name, variant_of(static=int(step.quantize == STATIC))
    if step.kernel == "gate":
        activation = ACTIVATIONS.index(step.gate)
        return GATE, variant_of(activation=activation, norm=int(bool(step.norm)), quantize=quantize, keep=keep)
    if step.kernel == "norm" and step.name not in NORMS:
        return FUSED_NORM, variant_of(add=int(step.add), offset=int(step.offset), quantize=quantize, keep=keep)
    return step.name, ""


def step_of(problem: Problem) -> Step:
    given = problem.variant_values
    if step := STEPS.get(problem.op):
        return step._replace(quantize=STATIC) if given.get("static") else step
    after = Step(quantize=SCALINGS[given["quantize"]], keep=bool(given["keep"]))
    if problem.op == GATE:
        return after._replace(norm="rmsnorm" * given["norm"], gate=ACTIVATIONS[given["activation"]])
    return after._replace(add=bool(given["add"]), norm="rmsnorm", offset=bool(given["offset"]))
