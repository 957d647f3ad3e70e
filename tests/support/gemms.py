"""Inputs and checks for tests of the GEMMs, and a config of each kind."""

import re

import numpy as np
import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, globaltimer

from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.operands import check_bf16, check_operands, check_rowwise
from tilebook.kernels.gemm.portable.config import TritonConfig
from tilebook.kernels.gemm.reference import gemm_reference, output_of
from tilebook.kernels.rows.quantize_launch import empty_scales
from tilebook.kernels.rows.quantize_reference import quantize_by_row, quantize_reference
from tilebook.kernels.runtime import cubins
from tilebook.tuner.measure.workload import mismatch
from tilebook.tuner.ops.gemm.routing import row_groups
from tilebook.tuner.ops.gemm.workload import random_activations, random_rows, random_weights

GUARD = 8  # rows below and columns beside the output, which no kernel may touch


def assert_compiles_cleanly(build):
    report = cubins.fetch(build).report
    assert re.findall(r"(\d+) bytes (?:stack frame|spill)", report) == ["0", "0", "0"], report
    assert not re.search(r"warning|Potential Performance Loss", report), report


def deepest(block_m, block_n, **fields):
    return HopperConfig(block_m, block_n, 0, **fields).deepest()


HOPPER_CONFIGS = [
    HopperConfig(64, 16, 2),  # the shortest pipeline
    deepest(64, 40, resident=2),  # an odd count of fragments, unswizzled stores
    deepest(128, 120),  # every offset into a block of scales
    deepest(128, 112, unroll=4),
    deepest(128, 128, multicast_operand="a", unroll=2),
    deepest(128, 80, multicast_operand="b"),
    deepest(64, 64, multicast_operand="b", unroll=4),
    deepest(128, 176),  # reaches into three blocks of scales
    deepest(128, 192, unroll=4),  # no room for a second accumulator
    deepest(128, 256, multicast_operand="b", unroll=8),  # stored late; its halves share their room on the way out
    HopperConfig(128, 256, 3, unroll=4),
    HopperConfig(128, 224, 3, "a"),  # and these do not
    deepest(192, 128),
    deepest(256, 112, multicast_operand="a"),
    deepest(256, 128, multicast_operand="a", unroll=8),
    deepest(256, 64, unroll=4),
    deepest(128, 128, unroll=8),
    deepest(64, 64, multicast_operand="b", resident=2),
    deepest(128, 64, split_k=2, resident=2),
    deepest(64, 144, split_k=3, unroll=4),
    deepest(128, 224, split_k=2),  # two subtiles leave through the room where their sums arrived
    deepest(8, 64, swap=True, resident=3),
    deepest(8, 64, swap=True, split_k=8, resident=2),  # more CTAs than warps
    deepest(16, 128, swap=True, split_k=3, resident=3),
    deepest(16, 64, swap=True, resident=2, unroll=4),
    deepest(32, 192, swap=True, split_k=6),
    deepest(24, 256, swap=True),
    deepest(64, 64, swap=True, split_k=4, unroll=4),
]
TRITON_CONFIGS = [
    TritonConfig(64, 128, 2, 4),
    TritonConfig(128, 128, 4, 8),
    TritonConfig(16, 32, 6, 4),
    TritonConfig(16, 64, 4, 4, swap=True),
    TritonConfig(32, 256, 3, 8, swap=True),  # spans two blocks of scales
    TritonConfig(64, 256, 3, 8),
]


def hopper_cases():
    return [(kind, config) for kind in Kind for config in HOPPER_CONFIGS if not config.fault(kind, 132)]


def case_id(value):
    return value.op if isinstance(value, Kind) else str(value)


def routing_of(kind, counts, m, device):
    counts = np.array(counts, np.int32)
    return torch.from_numpy(counts if kind is Kind.MASKED else row_groups(counts, m)).to(device)


def make_operands(kind, m, n, k, counts=None, *, device, row_major=False):
    """`counts` are the rows of each group. The output is NaN, and lies in a larger buffer of NaN."""
    rows = (len(counts), m) if kind is Kind.MASKED else (m,)
    a, a_scales = quantize_reference(random_activations(*rows, k, device=device))
    if not row_major:
        a_scales = empty_scales(a_scales.shape, device).copy_(a_scales)
    if kind is Kind.DENSE:
        (b, b_scales), routing = random_weights(n, k, device), None
    else:
        b, b_scales = map(torch.stack, zip(*(random_weights(n, k, device) for _ in counts), strict=True))
        routing = routing_of(kind, counts, m, device)
    buffer = torch.full((*rows[:-1], m + GUARD, n + GUARD), torch.nan, dtype=torch.bfloat16, device=device)
    return check_operands(kind, a, a_scales, b, b_scales, buffer[..., :m, :n], routing)


def assert_right(operands, context=""):
    values, tolerance, rows = gemm_reference(operands)
    label = f"{operands.kind.op} {operands.m}x{operands.n}x{operands.k} {context}"
    if values.is_cpu:  # the interpreter truncates to bf16, where a GPU rounds
        tolerance += values.abs() / 256
    fault = mismatch(output_of(operands), values, tolerance, rows)
    assert fault is None, f"{label}: {fault}"
    if (buffer := operands.out._base) is not None:
        outside = buffer[..., operands.m :, :], buffer[..., operands.n :]
        assert all(part.isnan().all() for part in outside), f"{label}: wrote outside its output"


def _quantized_rows(rows, k, per_row, device):
    """The values are followed by NaN, which a kernel that reads past k would add."""
    x = random_rows(rows, k, device)
    values, scales = quantize_by_row(x, None if per_row else torch.tensor(0.013, device=device))
    padded = torch.full((rows, k + 16), torch.nan, device=device).to(values.dtype)
    spaced = torch.full((rows, 3), torch.nan, device=device)
    return padded[:, :k].copy_(values), spaced[:, 1:2].copy_(scales) if per_row else scales


def make_rowwise(m, n, k, per_token=True, per_channel=True, bias=None, *, device):
    """`bias` is a dtype. The output is NaN, and lies in a larger buffer of NaN."""
    buffer = torch.full((m + GUARD, n + GUARD), torch.nan, dtype=torch.bfloat16, device=device)
    added = bias and (k**0.5 * torch.randn(n + 1, device=device)).to(bias)[1:]  # aligned to one element only
    return check_rowwise(
        *_quantized_rows(m, k, per_token, device), *_quantized_rows(n, k, per_channel, device), buffer[:m, :n], added
    )


def make_bf16(m, n, k, bias=None, out_dtype=torch.bfloat16, *, device):
    """The rows of A and B are followed by NaN. The output is NaN, and lies in a larger buffer of NaN."""
    a, b = (torch.full((rows, k + 8), torch.nan, dtype=torch.bfloat16, device=device)[:, :k] for rows in (m, n))
    buffer = torch.full((m + GUARD, n + GUARD), torch.nan, dtype=out_dtype, device=device)
    added = bias and (k**0.5 * torch.randn(n + 1, device=device)).to(bias)[1:]
    a.copy_(random_rows(m, k, device)), b.copy_(random_rows(n, k, device))
    return check_bf16(a, b, buffer[:m, :n], added, out_dtype)


@triton.jit
def copy_late(to, source, count, BLOCK: tl.constexpr):
    """Lets the next kernel start at once, and writes a good while later."""
    gdc_launch_dependents()
    start = globaltimer()
    while globaltimer() - start < 300_000:
        pass
    at = tl.arange(0, BLOCK)
    tl.store(to + at, tl.load(source + at, at < count), at < count)
