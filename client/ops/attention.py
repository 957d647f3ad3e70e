"""The attention ops as users call them, and a layer made of them. Each takes its config from the book in hand."""

from typing import cast

import torch
from torch.compiler import is_compiling

from tilebook.client.runtime import custom_ops, eager, prepare
from tilebook.kernels.attention.layer import Steps, attend
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.config import MAX_WIDTH
from tilebook.kernels.tensors import check_device, check_tensor

_FP16 = (torch.float16,)


def matmul_fp16(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """`a @ b` of row-major fp16 matrices, [m, k] and [k, n], summed in fp32."""
    if is_compiling():
        return cast("torch.Tensor", custom_ops.matmul_fp16(a, b))
    return eager.run(prepare.matmul_fp16, (a, b))[0]


def transpose(x: torch.Tensor) -> torch.Tensor:
    """The transpose of a matrix, as a new contiguous tensor."""
    if is_compiling():
        return cast("torch.Tensor", custom_ops.transpose(x))
    return eager.run(prepare.transpose, (x,))[0]


def softmax(x: torch.Tensor, scale: float = 1.0, *, causal: bool = False) -> torch.Tensor:
    """The softmax of `scale * x` along the last dimension, computed in fp32.

    With `causal`, x is [..., queries, keys]. The last query sees every key, and each before it one fewer.
    """
    if is_compiling():
        return cast("torch.Tensor", custom_ops.softmax(x, scale, causal))
    return eager.run(prepare.softmax, (x,), scale, causal)[0]


class CausalAttention:
    """Single-head causal self-attention in fp16, for inference. Each weight is [dim, dim] and applies as `x @ w`."""

    def __init__(self, w_q: torch.Tensor, w_k: torch.Tensor, w_v: torch.Tensor, w_out: torch.Tensor) -> None:
        """Copies the weights, so that q, k and v are one product."""
        device = check_device("w_q", w_q)
        if w_q.dim() != 2 or w_q.numel() == 0:
            raise InputError("w_q", f"must be [dim, dim], not {list(w_q.shape)}")
        for name, weight in ("w_q", w_q), ("w_k", w_k), ("w_v", w_v), ("w_out", w_out):
            check_tensor(name, weight, device, _FP16, (len(w_q), len(w_q)))
        self._w_qkv = torch.cat((w_q, w_k, w_v), 1).detach().contiguous()
        self._w_out = w_out.detach().clone(memory_format=torch.contiguous_format)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        """Takes and returns [seq, dim]."""
        dim = len(self._w_out)
        check_tensor("x", x, self._w_out.device, _FP16)
        if x.dim() != 2 or x.shape[1] != dim or len(x) > MAX_WIDTH:
            raise InputError("x", f"must be [seq, {dim}] with seq at most {MAX_WIDTH:,}, not {list(x.shape)}")
        if len(x) == 0:
            return torch.empty_like(x)
        if dim > 1 and x.stride(1) != 1:
            raise InputError("x", f"its last dimension must have stride 1, not {x.stride(1)}")
        return attend(_STEPS, x, self._w_qkv, self._w_out)


_STEPS = Steps(matmul_fp16, transpose, lambda scores, scale: softmax(scores, scale, causal=True))
