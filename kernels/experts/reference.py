"""What an expert layer must compute, in plain torch."""

import torch

from tilebook.kernels.quantize.reference import (
    dequantize_activations,
    dequantize_weights,
    quantize_reference,
    silu_mul_reference,
)


def experts_reference(
    x: torch.Tensor,
    expert_ids: torch.Tensor,
    expert_weights: torch.Tensor,
    gate_up: torch.Tensor,
    gate_up_scales: torch.Tensor,
    down: torch.Tensor,
    down_scales: torch.Tensor,
) -> torch.Tensor:
    """In fp32, with activations rounded where the layer rounds them."""
    out = torch.zeros_like(x, dtype=torch.float32)
    for expert in range(len(down)):
        tokens, choices = torch.where(expert_ids == expert)
        if len(tokens):
            inner = silu_mul_reference(_linear(x[tokens], gate_up[expert], gate_up_scales[expert]))
            rows = _linear(inner, down[expert], down_scales[expert])
            out.index_add_(0, tokens, rows.float() * expert_weights[tokens, choices, None])
    return out


def _linear(x: torch.Tensor, weights: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    return (dequantize_activations(*quantize_reference(x)) @ dequantize_weights(weights, scales).T).bfloat16()
