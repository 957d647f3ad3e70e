"""What an expert layer and its router must compute, in plain torch."""

from math import inf

import torch
from torch import Tensor
from torch.nn import functional

from tilebook.kernels.experts.activation import SILU, Activation
from tilebook.kernels.experts.repack import restored
from tilebook.kernels.experts.routing import Rule
from tilebook.kernels.experts.weights import Weights
from tilebook.kernels.rows.quantize_reference import dequantize_activations, quantize_reference
from tilebook.kernels.sizes import SCALE_BLOCK


def experts_reference(
    x: Tensor,
    expert_ids: Tensor,
    expert_weights: Tensor,
    gate_up: Tensor,
    gate_up_scales: Tensor | None,
    down: Tensor,
    down_scales: Tensor | None,
    gate_up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    activation: Activation = SILU,
    *,
    rounded: bool = True,
) -> Tensor:
    """In fp32, from weights that may have been repacked.

    If `rounded`, both GEMMs' inputs go through the format's type and an expert's rows through bf16, as in the layer.
    """
    layer = Weights(gate_up, gate_up_scales, down, down_scales, gate_up_bias, down_bias, activation)

    def linear(rows: Tensor, weights: Tensor, biases: Tensor | None, expert: int) -> Tensor:
        if rounded and layer.format.activation_dtype == "fp8":
            padded = functional.pad(rows, (0, -rows.shape[1] % SCALE_BLOCK))
            rows = dequantize_activations(*quantize_reference(padded))[:, : rows.shape[1]]
        elif rounded:
            rows = rows.bfloat16()
        return rows.float() @ weights.T + (0 if biases is None else biases[expert])

    out = torch.zeros_like(x, dtype=torch.float32)
    for expert in expert_ids[(expert_ids >= 0) & (expert_ids < len(down))].unique().tolist():
        tokens, choices = torch.where(expert_ids == expert)
        first, second = dequantize_expert(layer, expert)
        inner = activation_reference(activation, linear(x[tokens], first, gate_up_bias, expert))
        rows = linear(inner, second, down_bias, expert)
        out.index_add_(
            0, tokens, (rows.bfloat16().float() if rounded else rows) * expert_weights[tokens, choices, None]
        )
    return out


def dequantize_expert(layer: Weights, expert: int) -> tuple[Tensor, Tensor]:
    """Its `gate_up` and `down` in fp32."""
    format = layer.format
    if format.bits != 8:
        gate_up, gate_up_scales, down, down_scales = restored(layer.of_experts(expert, expert + 1))[:4]
        return format.dequantize(gate_up, gate_up_scales)[0], format.dequantize(down, down_scales)[0]
    per_channel, gate_up_scales, down_scales = layer.fp8_scales
    parts = layer.gate_up[expert].unflatten(0, (1 + layer.activation.gated, -1))
    scales = gate_up_scales[expert].T if per_channel else gate_up_scales[expert].unflatten(0, (len(parts), -1))

    def dequantize(values: Tensor, scales: Tensor) -> Tensor:
        k = values.shape[-1]
        whole: Tensor = format.dequantize(functional.pad(values.float(), (0, -k % SCALE_BLOCK)), scales)
        return whole[..., :k]

    return dequantize(parts, scales).flatten(0, 1), dequantize(layer.down[expert], down_scales[expert])


def activation_reference(activation: Activation, sums: Tensor) -> Tensor:
    function, limit, alpha, offset, gate_cap, up_cap = activation
    if not activation.gated:
        return sums.relu().square()
    gate, up = sums.chunk(2, -1)
    if function == "situ":
        return _capped(gate, gate_cap) * gate.sigmoid() * _capped(up, up_cap)
    if function == "step":
        return functional.silu(gate).clamp(max=limit) * up.clamp(-limit, limit)
    if function == "silu":
        gate = gate.clamp(max=limit)
        return gate * (alpha * gate).sigmoid() * (up.clamp(-limit, limit) + offset)
    return functional.gelu(gate, approximate="tanh" if function == "gelu_tanh" else "none") * up


def _capped(values: Tensor, cap: float) -> Tensor:
    return values if cap == inf else cap * (values / cap).tanh()


def route_reference(rule: Rule, logits: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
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


def _best_first(merits: Tensor) -> Tensor:
    """Of equals the lower id wins, which `topk` does not promise."""
    return merits.argsort(dim=1, descending=True, stable=True)
