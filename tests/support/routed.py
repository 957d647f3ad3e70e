"""An op with a variant, made of the masked GEMM's parts."""

from dataclasses import replace

from tilebook import InputError
from tilebook.tuner.books.variants import VariantField
from tilebook.tuner.ops import OPS


def _check(problem):
    if problem.variant_values["total"] < problem.groups:
        raise InputError("variant", "total must be at least groups")


ROUTED = replace(
    OPS["gemm_masked"],
    name="routed",
    check=_check,
    variant={"total": VariantField(1, 4096), "top_k": VariantField(1, 64, default=8)},
)
