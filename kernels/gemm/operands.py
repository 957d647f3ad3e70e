"""The tensors of one GEMM call, checked so that neither back end can be launched on wrong ones."""

from typing import NamedTuple

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.kinds import Kind, check_weight_sizes
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import check_device, check_tensor, check_vector_rows

_FP8, _FP32, _BF16, _INT32 = (torch.float8_e4m3fn,), (torch.float32,), (torch.bfloat16,), (torch.int32,)


class Operands(NamedTuple):
    kind: Kind
    a: torch.Tensor
    a_scales: torch.Tensor
    b: torch.Tensor
    b_scales: torch.Tensor
    out: torch.Tensor
    routing: torch.Tensor | None
    m: int
    """The rows of A, which a masked GEMM has for each group."""
    n: int
    k: int
    groups: int


class Launch(NamedTuple):
    """How a GEMM is launched, as apart from what it computes."""

    num_sms: int
    """The most CTAs that it may have. The device's full count means no cap."""
    pdl: bool = True
    """Lets it start while the kernel before it runs. It waits for that one before it reads or writes anything."""
    constant_weights: bool = False
    """Promises that no kernel still running writes B or its scales, so that they may be read before that wait."""


def check_operands(
    kind: Kind,
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    out: torch.Tensor | None = None,
    routing: torch.Tensor | None = None,
) -> Operands:
    """Allocates the output if there is none."""
    m, n, k, groups = check_inputs(kind, a, a_scales, b, b_scales, routing)
    if out is None:
        out = torch.empty((*a.shape[:-1], n), dtype=torch.bfloat16, device=a.device)
    else:
        check_tensor("out", out, a.device, _BF16, (*a.shape[:-1], n))
        check_vector_rows("out", out)
    return Operands(kind, a, a_scales, b, b_scales, out, routing, m, n, k, groups)


def check_inputs(
    kind: Kind,
    a: torch.Tensor,
    a_scales: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    routing: torch.Tensor | None = None,
) -> tuple[int, int, int, int]:
    """Returns m, n, k and the groups. Scales may have any strides."""
    device = check_device("a", a)
    check_tensor("a", a, device, _FP8)
    check_tensor("b", b, device, _FP8)
    for name, tensor, planes, rows in ("a", a, kind is Kind.MASKED, "m"), ("b", b, kind is not Kind.DENSE, "n"):
        if tensor.dim() != 2 + planes:
            expected = f"[{'groups, ' * planes}{rows}, k]"
            raise InputError(name, f"{kind.op} takes the shape {expected}, not {list(tensor.shape)}")
    *a_planes, m, k = a.shape
    *b_planes, n, b_k = b.shape
    groups = b_planes[0] if b_planes else 1
    if b_k != k:
        raise InputError("b", f"has k = {b_k}, but a has k = {k}")
    if groups == 0 or (a_planes and a_planes != b_planes):
        raise InputError("b", f"has {groups} groups, but needs {a_planes[0] if a_planes else 'at least one'}")
    check_weight_sizes(n, k)

    check_tensor("a_scales", a_scales, device, _FP32, (*a_planes, m, k // SCALE_BLOCK))
    check_tensor("b_scales", b_scales, device, _FP32, (*b_planes, ceil_div(n, SCALE_BLOCK), k // SCALE_BLOCK))
    if kind is not Kind.DENSE:
        name, length = ("row_groups", m) if kind is Kind.CONTIGUOUS else ("row_counts", groups)
        if routing is None:
            raise InputError(name, f"{kind.op} needs it")
        check_tensor(name, routing, device, _INT32, (length,))
        if not routing.is_contiguous():
            raise InputError(name, f"must have stride 1, not {routing.stride(0)}")
    check_vector_rows("a", a)
    check_vector_rows("b", b)
    return m, n, k, groups
