"""The tensors of one row-wise GEMM, checked so that neither back end can be launched on wrong ones."""

from typing import NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.rowwise_builds import check_sizes
from tilebook.kernels.tensors import check_device, check_tensor, check_vector_rows


class Operands(NamedTuple):
    a: Tensor
    a_scales: Tensor
    b: Tensor
    b_scales: Tensor
    out: Tensor
    bias: Tensor | None

    @property
    def sizes(self) -> tuple[int, int, int]:
        return len(self.a), len(self.b), self.a.shape[1]

    @property
    def scale_columns(self) -> tuple[Tensor, Tensor]:
        """Views of the scales as [m, 1] and [n, 1]."""
        return self.a_scales.reshape(-1, 1).expand(len(self.a), 1), self.b_scales.reshape(-1, 1).expand(len(self.b), 1)


def check_operands(
    a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor, out: Tensor | None = None, bias: Tensor | None = None
) -> Operands:
    """Allocates the output if there is none. Scales may have any strides."""
    device = check_device("a", a)
    for name, tensor, rows in ("a", a, "m"), ("b", b, "n"):
        check_tensor(name, tensor, device, (torch.float8_e4m3fn,))
        if tensor.dim() != 2:
            raise InputError(name, f"must have the shape [{rows}, k], not {list(tensor.shape)}")
    (m, k), (n, b_k) = a.shape, b.shape
    if b_k != k:
        raise InputError("b", f"has k = {b_k}, but a has k = {k}")
    check_sizes(n, k)
    _check_scales("a_scales", a_scales, m, device)
    _check_scales("b_scales", b_scales, n, device)
    if bias is not None:
        check_tensor("bias", bias, device, (torch.bfloat16, torch.float32), (n,))
        if bias.stride(0) != 1:
            raise InputError("bias", f"must have stride 1, not {bias.stride(0)}")
    if out is None:
        out = torch.empty(m, n, dtype=torch.bfloat16, device=device)
    check_tensor("out", out, device, (torch.bfloat16,), (m, n))
    for name, tensor in ("a", a), ("b", b), ("out", out):
        check_vector_rows(name, tensor)
    return Operands(a, a_scales, b, b_scales, out, bias)


def _check_scales(name: str, scales: Tensor, rows: int, device: torch.device) -> None:
    check_tensor(name, scales, device, (torch.float32,))
    if scales.numel() != 1 and scales.shape not in ((rows,), (rows, 1), (1, rows)):
        raise InputError(
            name, f"must be one scale, or one for each row as [{rows}] or [{rows}, 1], not {list(scales.shape)}"
        )
