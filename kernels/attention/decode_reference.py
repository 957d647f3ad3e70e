"""Decode attention in plain torch, in fp32."""

import torch
from torch import Tensor

from tilebook.kernels.attention.decode_launch import Operands, Options


def decode_reference(operands: Operands, options: Options) -> Tensor:
    """[tokens, heads, head], with zeros for padding."""
    q, cache = operands.q, operands.cache
    _, kv_heads, page_size, _ = cache.shape
    q_scale, k_scale, v_scale = (
        1.0 if scale is None or q.dtype == torch.bfloat16 else scale.view(-1, 1, 1, 1)
        for scale in (operands.q_scale, operands.k_scale, operands.v_scale)
    )
    softmax_scale = q.shape[2] ** -0.5 if options.scale is None else options.scale
    starts = range(0, len(q) + 1, options.queries) if operands.query_starts is None else operands.query_starts.tolist()
    result = torch.zeros(q.shape, device=q.device)
    for index, length in enumerate(operands.lengths.tolist()):
        first, last = starts[index], starts[index + 1]
        if not length or first == last:
            continue
        oldest = max(length - (last - first) + 1 - options.window, 0) if options.window else 0
        seen = torch.arange(oldest, length, device=q.device)
        entries = cache[operands.page_table[index, seen // page_size], :, seen % page_size]
        keys, values = entries.float().transpose(0, 1).chunk(2, -1)
        queries = q[first:last].float().unflatten(1, (kv_heads, -1))
        scores = torch.einsum("thgd,hsd->hgts", queries, keys) * q_scale * k_scale * softmax_scale
        if options.soft_cap:
            scores = options.soft_cap * torch.tanh(scores / options.soft_cap)
        age = torch.arange(length - (last - first), length, device=q.device)[:, None] - seen
        scores = scores.masked_fill((age < 0) | (age >= (options.window or length)), -torch.inf)
        total = scores.logsumexp(-1, keepdim=True)
        if operands.sinks is not None:
            total = torch.logaddexp(total, operands.sinks.float().view(kv_heads, -1, 1, 1))
        result[first:last] = torch.einsum("hgts,hsd->thgd", (scores - total).exp() * v_scale, values).flatten(1, 2)
    return result
