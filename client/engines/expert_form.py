"""Describes an engine's loaded experts as the planner does."""

from tilebook.kernels.experts.weights import Weights
from tilebook.tuner.ops.eligibility import Experts


def form_of_weights(layer: Weights, *, top_k: int, total: int, dtype: str = "bf16") -> Experts:
    groups, hidden, width = layer.sizes
    return Experts(width, hidden, groups, top_k, total, layer.format, dtype, layer.activation, layer.is_biased)
