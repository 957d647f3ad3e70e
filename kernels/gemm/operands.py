"""The tensors of one GEMM call, checked so that neither back end can be launched on wrong ones."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilebook.kernels.errors import InputError
from tilebook.kernels.formats import BF16, FP8_BLOCK, FP8_PER_CHANNEL, WeightFormat
from tilebook.kernels.gemm.kinds import Kind, check_weight_sizes
from tilebook.kernels.rows.quantize_launch import empty_scales
from tilebook.kernels.sizes import SCALE_BLOCK, ceil_div
from tilebook.kernels.tensors import DTYPES, check_device, check_tensor, check_vector_rows, plane_strides

_FP32, _BF16, _INT32 = (torch.float32,), (torch.bfloat16,), (torch.int32,)

Strides = tuple[int, int, int]


class Operands(NamedTuple):
    kind: Kind
    a: Tensor
    a_scales: Any
    """A tensor, or None in bf16. So are `b_scales`."""
    b: Tensor
    b_scales: Any
    out: Tensor
    routing: Tensor | None
    m: int
    """The rows of A, which a masked GEMM has for each group."""
    n: int
    k: int
    groups: int
    format: WeightFormat = FP8_BLOCK
    bias: Tensor | None = None
    out_scales: Tensor | None = None
    """Those of a gated GEMM, whose output is the SwiGLU of its sums, in fp8."""

    @property
    def gated(self) -> bool:
        return self.out_scales is not None

    @property
    def bias_bytes(self) -> int:
        return 0 if self.bias is None else self.bias.itemsize

    @property
    def tensors(self) -> tuple[Tensor | None, ...]:
        """No GEMM has more than one of a routing, a bias and scales of its output, so they share the last place."""
        extra = next((each for each in (self.routing, self.bias, self.out_scales) if each is not None), None)
        return self.a, self.a_scales, self.b, self.b_scales, self.out, extra

    @property
    def scale_columns(self) -> tuple[Tensor, Tensor]:
        """Views of row-wise scales as [m, 1] and [n, 1]."""
        return self.a_scales.reshape(-1, 1).expand(self.m, 1), self.b_scales.reshape(-1, 1).expand(self.n, 1)

    @property
    def scale_strides(self) -> tuple[Strides, Strides]:
        """Those of A's and of B's, by plane, row and k block."""
        if self.format == BF16:
            return (0, 0, 0), (0, 0, 0)
        a_scales, b_scales = self.scale_columns if self.format.rowwise else (self.a_scales, self.b_scales)
        if self.gated:  # a plane for each tile, with a row of gate_proj's and one of up_proj's
            b_scales = b_scales.unflatten(0, (2, -1)).transpose(0, 1)
        return plane_strides(a_scales), plane_strides(b_scales)


class Launch(NamedTuple):
    """How a GEMM is launched, as apart from what it computes."""

    num_sms: int
    """The most CTAs that it may have. The device's full count means no cap."""
    pdl: bool = True
    """Lets it start while the kernel before it runs. It waits for that one before it reads or writes anything."""
    constant_weights: bool = False
    """Promises that no kernel still running writes B, its scales or the bias, so they may be read before that wait."""


def check_operands(
    kind: Kind,
    a: Tensor,
    a_scales: Tensor,
    b: Tensor,
    b_scales: Tensor,
    out: Tensor | None = None,
    routing: Tensor | None = None,
    *,
    gated: bool = False,
) -> Operands:
    """For block scales, which may have any strides. Each check allocates the output if there is none.

    With `gated`, `b` is `gate_proj` above `up_proj`, and the outputs are fp8 values and scales, as the quantiser's.
    """
    m, n, k, groups = _check_matrices(a, b, FP8_BLOCK, kind, gated)
    check_tensor("a_scales", a_scales, a.device, _FP32, (*a.shape[:-1], k // SCALE_BLOCK))
    check_tensor("b_scales", b_scales, a.device, _FP32, (*b.shape[:-2], ceil_div(n, SCALE_BLOCK), k // SCALE_BLOCK))
    if kind is not Kind.DENSE:
        name, length = ("row_groups", m) if kind is Kind.CONTIGUOUS else ("row_counts", groups)
        if routing is None:
            raise InputError(name, f"{kind.op} needs it")
        _check_vector(name, routing, a.device, _INT32, length)
    out_scales = empty_scales((m, n // 2 // SCALE_BLOCK), a.device) if gated else None
    out = a.new_empty(m, n // 2) if gated else _output(out, a, n, torch.bfloat16)
    check_vector_rows("out", out)
    return Operands(kind, a, a_scales, b, b_scales, out, routing, m, n, k, groups, out_scales=out_scales)


def check_rowwise(
    a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor, out: Tensor | None = None, bias: Tensor | None = None
) -> Operands:
    m, n, k, _ = _check_matrices(a, b, FP8_PER_CHANNEL)
    for name, scales, rows in ("a_scales", a_scales, m), ("b_scales", b_scales, n):
        check_tensor(name, scales, a.device, _FP32)
        if scales.numel() != 1 and scales.shape not in ((rows,), (rows, 1), (1, rows)):
            expected = f"one scale, or one for each row as [{rows}] or [{rows}, 1]"
            raise InputError(name, f"must be {expected}, not {list(scales.shape)}")
    if bias is not None:
        _check_vector("bias", bias, a.device, _BF16 + _FP32, n)
    out = _output(out, a, n, torch.bfloat16)
    check_vector_rows("out", out)
    return Operands(Kind.DENSE, a, a_scales, b, b_scales, out, None, m, n, k, 1, FP8_PER_CHANNEL, bias)


def check_bf16(
    a: Tensor, b: Tensor, out: Tensor | None = None, bias: Tensor | None = None, out_dtype: torch.dtype = torch.bfloat16
) -> Operands:
    """The output's rows may start anywhere."""
    m, n, k, _ = _check_matrices(a, b, BF16)
    if bias is not None:
        _check_vector("bias", bias, a.device, _BF16 + _FP32, n)
    if out_dtype not in _BF16 + _FP32:
        raise InputError("out_dtype", f"must be torch.bfloat16 or torch.float32, not {out_dtype}")
    out = _output(out, a, n, out_dtype)
    if m and ((n > 1 and out.stride(1) != 1) or (m > 1 and out.stride(0) < n)):
        raise InputError(
            "out", f"its rows must be dense and must not overlap, but its strides are {list(out.stride())}"
        )
    return Operands(Kind.DENSE, a, None, b, None, out, None, m, n, k, 1, BF16, bias)


def _check_matrices(
    a: Tensor, b: Tensor, format: WeightFormat, kind: Kind = Kind.DENSE, gated: bool = False
) -> tuple[int, int, int, int]:
    """Returns m, n, k and the groups."""
    device = check_device("a", a)
    for name, tensor, planes, rows in ("a", a, kind is Kind.MASKED, "m"), ("b", b, kind is not Kind.DENSE, "n"):
        check_tensor(name, tensor, device, (DTYPES[format.activation_dtype],))
        if tensor.dim() != 2 + planes:
            raise InputError(name, f"must have the shape [{'groups, ' * planes}{rows}, k], not {list(tensor.shape)}")
    *a_planes, m, k = a.shape
    *b_planes, n, b_k = b.shape
    groups = b_planes[0] if b_planes else 1
    if b_k != k:
        raise InputError("b", f"has k = {b_k}, but a has k = {k}")
    if groups == 0 or (a_planes and a_planes != b_planes):
        raise InputError("b", f"has {groups} groups, but needs {a_planes[0] if a_planes else 'at least one'}")
    check_weight_sizes(n, k, format, gated)
    check_vector_rows("a", a)
    check_vector_rows("b", b)
    return m, n, k, groups


def _check_vector(
    name: str, vector: Tensor, device: torch.device, dtypes: tuple[torch.dtype, ...], length: int
) -> None:
    check_tensor(name, vector, device, dtypes, (length,))
    if not vector.is_contiguous():
        raise InputError(name, f"must have stride 1, not {vector.stride(0)}")


def _output(out: Tensor | None, a: Tensor, n: int, dtype: torch.dtype) -> Tensor:
    if out is None:
        return torch.empty((*a.shape[:-1], n), dtype=dtype, device=a.device)
    check_tensor("out", out, a.device, (dtype,), (*a.shape[:-1], n))
    return out
