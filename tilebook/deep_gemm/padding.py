"""Zeroes the rows marked -1, which Tilebook's contiguous GEMM skips or fills with whatever their inputs give.

On Hopper, DeepGEMM stores zeros for each 64 rows that start with a -1, and multiplies the other marked rows, whose
inputs callers leave at zero. `masked_fill_` would do the same as this kernel, but read and write all of the output.
"""

import torch

from tilebook.client.runtime import custom_ops, eager
from tilebook.kernels.gemm.portable.config import PADDING_ROWS, zero_padding_build
from tilebook.kernels.runtime import triton_launch
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import gpu_of
from tilebook.kernels.vectors import vector_length


def zero_padding(out: torch.Tensor, row_groups: torch.Tensor, pdl: bool) -> None:
    """For tensors that a GEMM has just checked. The marks are read on the device, so a captured graph follows them."""
    (_op if torch.compiler.is_compiling() else _run)(out, row_groups, pdl)


def _run(out: torch.Tensor, row_groups: torch.Tensor, pdl: bool) -> None:
    eager.run(_plan, (out, row_groups), pdl)


def _plan(out: torch.Tensor, row_groups: torch.Tensor, pdl: bool) -> eager.Call:
    (m, n), vector = out.shape, vector_length("bf16")

    def launch(*_: object) -> None:
        build, grid = zero_padding_build(gpu_of(out.device)), (ceil_div(m, PADDING_ROWS), 1, 1)
        triton_launch.run(build, grid, out.device, pdl, out, row_groups, m, n // vector, out.stride(0) // vector)

    return eager.Call(outputs=[], launch=launch, device=out.device, op=eager.UNTUNED, dtype="bf16", m=m, n=n)


_op = custom_ops.define("zero_padding(Tensor(a!) out, Tensor row_groups, bool pdl) -> ()", _run, lambda *_: None)
