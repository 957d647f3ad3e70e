"""The softmax in plain torch, in fp32."""

import torch


def softmax_reference(x: torch.Tensor, scale: float, queries: int = 1) -> torch.Tensor:
    """Of each `queries` rows the last sees every column, and each before it one fewer."""
    scores = x.float().reshape(-1, x.shape[-1]) * scale
    m, n = scores.shape
    last_seen = n - queries + torch.arange(m, device=x.device) % queries
    hidden = torch.arange(n, device=x.device) > last_seen[:, None]
    return scores.masked_fill_(hidden, float("-inf")).softmax(-1).view(x.shape)
