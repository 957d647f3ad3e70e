"""What an expert layer and its router must compute, in plain torch."""

import torch

from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.rows.quantize_reference import (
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
    *,
    rounded: bool = True,
) -> torch.Tensor:
    """In fp32. If `rounded`, both GEMMs' inputs go through fp8 and an expert's rows through bf16, as in the layer."""

    def linear(rows: torch.Tensor, weights: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        rows = dequantize_activations(*quantize_reference(rows)) if rounded else rows.float()
        return rows @ dequantize_weights(weights, scales).T

    out = torch.zeros_like(x, dtype=torch.float32)
    for expert in expert_ids[(expert_ids >= 0) & (expert_ids < len(down))].unique().tolist():
        tokens, choices = torch.where(expert_ids == expert)
        inner = silu_mul_reference(linear(x[tokens], gate_up[expert], gate_up_scales[expert]))
        rows = linear(inner, down[expert], down_scales[expert])
        out.index_add_(
            0, tokens, (rows.bfloat16().float() if rounded else rows) * expert_weights[tokens, choices, None]
        )
    return out


def route_reference(
    rule: Rule, logits: torch.Tensor, bias: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each token's int32 ids, the best first, and their fp32 weights. It never waits for the GPU."""
    scores = logits.float().sigmoid() if rule.sigmoid else logits.float().softmax(1)
    # NaN comes last of the experts in the running, so that a token of padding still gets ids that exist.
    merits = (scores if bias is None else scores + bias).nan_to_num(torch.finfo(torch.float32).min)
    if rule.top_groups < rule.groups:
        groups = merits.unflatten(1, (rule.groups, -1))
        standings = groups.amax(2) if bias is None else groups.topk(2).values.sum(2)
        left_out = _best_first(standings)[:, rule.top_groups :, None].expand(-1, -1, groups.shape[2])
        merits = groups.scatter(1, left_out, -torch.inf).flatten(1)
    ids = _best_first(merits)[:, : rule.top_k]
    weights = scores.gather(1, ids)
    if rule.normalize:
        weights = weights / (weights.sum(1, keepdim=True) + 1e-20)
    return ids.int().contiguous(), weights * rule.scale


def _best_first(merits: torch.Tensor) -> torch.Tensor:
    """Of equals the lower id wins, which `topk` does not promise."""
    return merits.argsort(dim=1, descending=True, stable=True)
