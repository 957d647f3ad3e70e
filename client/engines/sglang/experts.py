"""The contiguous GEMMs of SGLang's DeepGEMM runner, which keeps its dispatch and its activation.

Its masked GEMMs stay with DeepGEMM. Ours is much slower under some routings, and a call does not show which it has.
"""

from typing import Any

from torch import Tensor

from tilebook.client.engines.sglang import api, gemms, parts
from tilebook.client.engines.sglang.api import wrappers
from tilebook.client.engines.sglang.gemms import Original, Scaled, serving
from tilebook.client.ops.gemm import fp8_gemm_contiguous
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.sizes import GROUP_ALIGNMENT
from tilebook.tuner.ops.eligibility import OpShape, unsupported_size_reason

WRAPPED_OPS = (Kind.CONTIGUOUS.op,)


def install() -> None:
    api.wrap("contiguous_gemm", _contiguous)


def take(layer: Any) -> list[OpShape] | str:
    """What a loaded layer can ask for, or why it is not ours."""
    backend = getattr(layer, "runner_backend", None)
    if backend is not None and backend.is_triton():
        return parts.off_reason("expert_layer") or parts.module("expert_layer").take(layer)
    if backend is None or not backend.is_deep_gemm():
        return "its MoE runner is not deep_gemm"
    if reason := gemms.unsupported_parameter_reason(layer, "w13_weight"):
        return reason
    sizes = [size for size in (layer.w13_weight.shape, layer.w2_weight.shape) if not unsupported_size_reason(*size[1:])]
    return [OpShape(Kind.CONTIGUOUS.op, n, k, groups) for groups, n, k in sizes]


def _contiguous(
    original: Original,
    lhs: Scaled,
    rhs: Scaled,
    out: Tensor,
    m_indices: Tensor,
    recipe_a: object = None,
    recipe_b: object = None,
) -> None:
    fits = "experts" in serving and not (recipe_a or recipe_b) and _is_aligned()
    if not (fits and gemms.ran(fp8_gemm_contiguous, out, *lhs, *rhs, m_indices)):
        original(lhs, rhs, out, m_indices, recipe_a, recipe_b)


def _is_aligned() -> bool:
    """SGLang may pack groups more tightly for a small batch, and one of our tiles would then span two of them."""
    return bool(wrappers.deep_gemm.get_mk_alignment_for_contiguous_layout() == GROUP_ALIGNMENT)
