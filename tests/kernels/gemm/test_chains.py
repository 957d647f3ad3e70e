"""The GEMMs in CUDA graphs, each started while the kernels before it still run."""

import random

import pytest
import torch

from support.gemms import (
    TRITON_CONFIGS,
    assert_right,
    case_id,
    copy_late,
    deepest,
    hopper_cases,
    make_operands,
    routing_of,
)
from tilebook.kernels.gemm.kinds import Kind
from tilebook.kernels.gemm.launch import launch
from tilebook.kernels.gemm.operands import Launch
from tilebook.kernels.gemm.reference import gemm_reference
from tilebook.kernels.rows import quantize_launch as quantizer
from tilebook.kernels.rows.quantize_config import QuantizeConfig
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.measure.graphs import Graph
from tilebook.tuner.ops.gemm.workload import GemmWorkload, random_activations
from tilebook.tuner.search.candidates import candidates

pytestmark = pytest.mark.gpu

ROWS = {Kind.DENSE: 300, Kind.CONTIGUOUS: 768, Kind.MASKED: 200}
ROUTINGS = [[200, 0, 3], [17, 129, 200], [0, 0, 64]]


@pytest.mark.parametrize(("kind", "config"), hopper_cases() + [(kind, TRITON_CONFIGS[0]) for kind in Kind], ids=case_id)
def test_a_chain_gives_the_bits_of_single_launches_as_inputs_and_routing_change(kind, config):
    shared = make_operands(kind, ROWS[kind], 2112, 1536, ROUTINGS[0], device="cuda")
    # All calls share A and its scales, so one that reads too early or too late sees another call's.
    calls = [shared._replace(out=torch.empty(shared.out.shape, dtype=torch.bfloat16, device="cuda")) for _ in range(4)]
    xs = [random_activations(*shared.a.shape) for _ in calls]
    sms = gpu_of(shared.a.device).num_sms

    def step(call, how):
        quantizer.launch(QuantizeConfig(), xs[call], shared.a, shared.a_scales, how.pdl)
        launch(config, calls[call], how)

    step(0, Launch(sms, pdl=False))
    graphs = [
        Graph(lambda call, how=how: step(call, how), len(calls)) for how in (Launch(sms), Launch(sms, True, True))
    ]
    for counts in ROUTINGS:
        if shared.routing is not None:
            shared.routing.copy_(routing_of(kind, counts, shared.m, "cuda"))
        rows, singles = gemm_reference(shared).rows, []
        rows = ... if rows is None else rows
        for call, x in enumerate(xs):
            x.copy_(random_activations(*x.shape) * (call + 1))
            step(call, Launch(sms, pdl=False))
            singles.append(calls[call].out.flatten(0, -2)[rows])
        assert_right(calls[-1], str(config))
        differing = 0
        for graph in graphs * 5:
            for each in calls:
                each.out.fill_(torch.nan)
            graph.replay()
            differing += sum(
                (each.out.flatten(0, -2)[rows] != was).sum() for each, was in zip(calls, singles, strict=True)
            )
        assert differing == 0


@pytest.mark.parametrize(("n", "k"), [(4096, 4096), (1024, 4096), (12288, 4096), (4096, 12288)])
@pytest.mark.parametrize("m", [1, 32])
def test_every_candidate_of_a_decode_step_repeats_its_bits_behind_every_other(m, n, k):
    """Few rows and cold weights are where kernels overlap most, and where CTAs of different configs share an SM."""
    problem = make_problem(m, n, k)
    configs = candidates(problem, Book())
    workload = GemmWorkload(problem, len(configs))
    outs = [torch.empty_like(each.out) for each in workload.operands]
    xs = [random_activations(m, k) for _ in configs]
    _, a, a_scales = workload.front[0]

    def step(call, how):
        quantizer.launch(QuantizeConfig(), xs[call], a, a_scales, how.pdl)
        launch(configs[call], workload.operands[call]._replace(a=a, out=outs[call]), how)

    for call in range(len(configs)):
        step(call, Launch(problem.num_sms, pdl=False))
    singles, differing = torch.stack(outs), torch.zeros(len(configs), dtype=torch.int64, device="cuda")
    for seed in range(8):
        order = random.Random(seed).sample(range(len(configs)), len(configs))
        graph = Graph(lambda at, order=order: step(order[at], Launch(problem.num_sms, True, True)), len(order))
        for _ in range(100):
            graph.replay()
            differing += (torch.stack(outs) != singles).sum((1, 2))
    assert {str(config): count for config, count in zip(configs, differing.tolist(), strict=True) if count} == {}


@pytest.mark.parametrize(
    "config", [deepest(128, 64), deepest(16, 64, swap=True, split_k=2), TRITON_CONFIGS[0]], ids=str
)
@pytest.mark.parametrize(
    ("kind", "written", "constant_weights"),
    [
        (Kind.DENSE, "b", False),
        (Kind.DENSE, "b_scales", False),
        (Kind.CONTIGUOUS, "routing", True),
        (Kind.MASKED, "routing", True),
    ],
    ids=case_id,
)
def test_what_the_kernel_in_front_writes_late_is_seen(config, kind, written, constant_weights):
    operands = make_operands(kind, ROWS[kind], 64, 256, ROUTINGS[1], device="cuda")
    how = Launch(gpu_of(operands.a.device).num_sms, constant_weights=constant_weights)
    target = getattr(operands, written).view(torch.int32)
    source = target.clone()

    def late_write_then_gemm(_):
        target.zero_()
        operands.out.fill_(torch.nan)
        copy_late[(1,)](target, source, source.numel(), 4096)
        launch(config, operands, how)

    late_write_then_gemm(0)
    Graph(late_write_then_gemm, 1).replay()
    assert_right(operands, str(config))
