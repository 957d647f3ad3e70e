"""The row-wise GEMM in CUDA graphs, started while the kernels before it still run."""

import pytest
import torch

from support.gemms import HOPPER_CONFIGS, TRITON_CONFIGS, assert_right, copy_late, deepest, make_rowwise
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.rows import launch as quantizer
from tilebook.kernels.rows import operands as rows_operands
from tilebook.kernels.rows.config import RowQuantizeConfig
from tilebook.kernels.rows.steps import STEPS
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.measure.graphs import Graph
from tilebook.tuner.ops.gemm.workload import random_rows

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("m", [3, 300])
@pytest.mark.parametrize("config", [*HOPPER_CONFIGS, TRITON_CONFIGS[0]], ids=str)
def test_a_chain_gives_the_bits_of_single_launches(config, m):
    # All calls share A and its scales, so one that reads too early or too late sees another call's.
    xs = [random_rows(m, 1552) * (call + 1) for call in range(4)]
    first = rows_operands.check_operands(STEPS["quantize_rowwise"], xs[0])
    fronts = [first._replace(x=first.x._replace(tensor=x)) for x in xs]
    shared = make_rowwise(m, 2112, 1552, bias=torch.bfloat16, device="cuda")
    outs, sms = shared.out.new_empty(len(xs), m, 2112), gpu_of(shared.a.device).num_sms
    calls = [shared._replace(a=first.values, a_scales=first.scales, out=out) for out in outs]

    def step(call, how):
        quantizer.launch(RowQuantizeConfig(), fronts[call], how.pdl)
        launch(config, calls[call], how)

    for call in range(len(calls)):
        step(call, Launch(sms, pdl=False))
    singles = outs.clone()
    assert_right(calls[-1]._replace(out=singles[-1].clone()), str(config))
    for how in Launch(sms), Launch(sms, True, True):
        graph = Graph(lambda call, how=how: step(call, how), len(calls))
        for _ in range(10):
            outs.fill_(torch.nan)
            graph.replay()
            assert torch.equal(outs, singles), how


@pytest.mark.parametrize(
    "config", [deepest(128, 64), deepest(128, 256), deepest(16, 64, swap=True, split_k=2), TRITON_CONFIGS[0]], ids=str
)
@pytest.mark.parametrize(("written", "constant_weights"), [("a_scales", True), ("b_scales", False), ("bias", False)])
def test_what_the_kernel_in_front_writes_late_is_seen(config, written, constant_weights):
    operands = make_rowwise(300, 64, 272, bias=torch.float32, device="cuda")
    target = getattr(operands, written).contiguous()
    operands, source = operands._replace(**{written: target}), target.clone()

    def late_write_then_gemm(_):
        target.zero_()
        operands.out.fill_(torch.nan)
        copy_late[(1,)](target, source, source.numel(), 4096)
        launch(config, operands, Launch(gpu_of(target.device).num_sms, constant_weights=constant_weights))

    late_write_then_gemm(0)
    Graph(late_write_then_gemm, 1).replay()
    assert_right(operands, str(config))
