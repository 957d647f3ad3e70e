"""The six stages of single-head causal attention, on any implementation of its three ops."""

from collections.abc import Callable
from typing import NamedTuple

import torch

STAGES = ("qkv", "transpose", "scores", "softmax", "values", "output")


class Steps(NamedTuple):
    matmul: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    transpose: Callable[[torch.Tensor], torch.Tensor]
    causal_softmax: Callable[[torch.Tensor, float], torch.Tensor]


def attend(steps: Steps, x: torch.Tensor, w_qkv: torch.Tensor, w_out: torch.Tensor) -> torch.Tensor:
    """Makes one call of `steps` for each of `STAGES`, in that order."""
    q, k, v = steps.matmul(x, w_qkv).chunk(3, 1)
    scores = steps.matmul(q, steps.transpose(k))
    weights = steps.causal_softmax(scores, q.shape[1] ** -0.5)
    return steps.matmul(steps.matmul(weights, v), w_out)


def attend_reference(x: torch.Tensor, w_qkv: torch.Tensor, w_out: torch.Tensor) -> torch.Tensor:
    """The layer in fp32, around torch's own attention."""
    q, k, v = (x.float() @ w_qkv.float())[None].chunk(3, 2)
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)[0] @ w_out.float()
