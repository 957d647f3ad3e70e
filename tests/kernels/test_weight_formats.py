"""What a format's record says of its scales, and that the tuner's sizes follow its bits."""

import pytest
import torch

from tilebook.kernels.formats import FP8_BLOCK, FP8_PER_CHANNEL, FP8_PER_TENSOR
from tilebook.kernels.gpus import H100
from tilebook.service.web.dashboard.floors import floor_us, peaks_for
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import OPS
from tilebook.tuner.ops.formats import WEIGHT_FORMATS
from tilebook.tuner.ops.gemm import cost, portable


@pytest.mark.parametrize(
    ("format", "shape", "scale_at"),
    [
        (FP8_BLOCK, (2, 3), lambda row, column: (row // 128, column // 128)),
        (FP8_PER_CHANNEL, (136, 1), lambda row, column: (row, 0 * column)),
        (FP8_PER_TENSOR, (1, 1), lambda row, column: (0 * row, 0 * column)),
    ],
)
@pytest.mark.parametrize("stack", [(), (2,)])
def test_each_weight_is_dequantized_with_its_own_scale(format, shape, scale_at, stack):
    assert format.scales_shape(136, 384) == shape
    values, scales = torch.randn(*stack, 136, 384).to(torch.float8_e4m3fn), torch.rand(*stack, *shape)
    rows, columns = scale_at(torch.arange(136)[:, None], torch.arange(384))
    assert torch.equal(format.dequantize(values, scales), values.float() * scales[..., rows, columns])


def costs(problem):
    """The bytes, the floor and, for a dense GEMM, both cost models' times."""
    op = OPS[problem.op]
    found = [op.work(problem).bytes, floor_us(problem, peaks_for(problem))]
    if not op.grouped:
        constants, table = cost.fitted(problem), op.spaces["full"].table(problem)
        _, columns = portable._pool(table.kind, H100)
        found += (
            cost.estimate_us(table, problem, constants).min(),
            op.spaces["triton"]._estimate_ns(columns, problem).min(),
        )
    return found


@pytest.mark.parametrize("op", [op for op in WEIGHT_FORMATS if not op.startswith("experts_") and op != "gemm_swiglu"])
def test_a_small_batch_costs_less_with_half_the_bits(op, monkeypatch):
    groups, variant = 8 if OPS[op].grouped else 1, "top_k=2,total=8" if op == "experts" else ""
    problem = make_problem(OPS[op].grid[0], 8192, 8192, op=op, groups=groups, variant=variant, gpu="h100")
    in_all_bits = costs(problem)
    monkeypatch.setitem(WEIGHT_FORMATS, op, WEIGHT_FORMATS[op]._replace(bits=WEIGHT_FORMATS[op].bits // 2))
    for less, more in zip(costs(problem), in_all_bits, strict=True):
        assert 0.45 < less / more < 0.85
