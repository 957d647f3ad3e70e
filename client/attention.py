"""The attention ops as users call them, and a layer made of them. Each takes its config from the book in hand."""

from typing import cast

import torch

from tilebook.client import picker
from tilebook.kernels.attention.layer import Steps, attend
from tilebook.kernels.attention.matmul import launch as matmul_kernel
from tilebook.kernels.attention.matmul.config import MatmulConfig
from tilebook.kernels.attention.softmax import launch as softmax_kernel
from tilebook.kernels.attention.transpose import launch as transpose_kernel
from tilebook.kernels.attention.transpose.config import TransposeConfig
from tilebook.kernels.config import Config
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.config import MAX_WIDTH, RowConfig
from tilebook.kernels.tensors import DTYPE_NAMES, check_device, check_tensor
from tilebook.tuner.keys import MAX_K, MAX_M, MAX_N

_FP16 = (torch.float16,)


def matmul_fp16(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """`a @ b` of row-major fp16 matrices, [m, k] and [k, n], summed in fp32."""
    out = matmul_kernel.empty_product(a, b)
    if out.numel() == 0 or len(b) == 0:
        return out.zero_()
    matmul_kernel.launch(cast("MatmulConfig", _pick("matmul_fp16", a, len(a), b.shape[1], len(b))), a, b, out, pdl=True)
    return out


def transpose(x: torch.Tensor) -> torch.Tensor:
    """The transpose of a matrix, as a new contiguous tensor."""
    out = transpose_kernel.empty_transposed(x)
    if out.numel():
        transpose_kernel.launch(cast("TransposeConfig", _pick("transpose", x, *x.shape)), x, out, pdl=True)
    return out


def softmax(x: torch.Tensor, scale: float = 1.0, *, causal: bool = False) -> torch.Tensor:
    """The softmax of `scale * x` along the last dimension, computed in fp32.

    With `causal`, x is [..., queries, keys]. The last query sees every key, and each before it one fewer.
    """
    operands = softmax_kernel.check_operands(x, scale, causal)
    if operands.x.m:
        softmax_kernel.launch(cast("RowConfig", _pick("softmax", x, operands.x.m, operands.x.n)), operands, pdl=True)
    return operands.out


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


def _pick(op: str, like: torch.Tensor, m: int, n: int, k: int = 0) -> Config:
    """Past the sizes that a key can hold, the best config has long settled."""
    sizes = min(m, MAX_M), min(n, MAX_N), min(k, MAX_K)
    return picker.pick(op, *sizes, dtype=DTYPE_NAMES[like.dtype], device=like.device, chained=True)


_STEPS = Steps(matmul_fp16, transpose, lambda scores, scale: softmax(scores, scale, causal=True))
