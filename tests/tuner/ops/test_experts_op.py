"""The expert layer's record, spaces and workload."""

from itertools import product

import pytest
import torch

from tilebook import InputError
from tilebook.kernels.experts.reference import experts_reference
from tilebook.kernels.runtime.pending import hold_back
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import OPS, space_of
from tilebook.tuner.ops.experts import EXPERT_OPS
from tilebook.tuner.ops.experts.routings import ROUTINGS, draw_routing
from tilebook.tuner.ops.experts.workload import ExpertsWorkload


def problem_of(m, n=256, k=384, groups=4, top_k=2, total=16, gpu="h100", op="experts", more="", **fields):
    return make_problem(m, n, k, groups, op=op, gpu=gpu, variant=f"top_k={top_k},total={total},{more}", **fields)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 192}, "n: .*multiple of 128"),
        ({"k": 64}, "k: .*multiple of 128"),
        ({"total": 3}, "variant: .*4 or more"),
        ({"op": "experts_mxfp4", "n": 720}, "n: .*multiple of 32"),
        ({"op": "experts_int4", "n": 192, "more": "group=128"}, "n: .*multiple of 128"),
        ({"op": "experts_int4", "more": "group=96"}, "group must be 32 or 64 or 128"),
        ({"op": "experts_rowwise", "space": "triton", "more": "gated=0"}, "space: only a Hopper GPU"),
    ],
)
def test_a_key_that_no_layer_has_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        problem_of(1, **change)


def test_the_work_counts_only_the_experts_that_get_rows():
    work, weights = OPS["experts"].work, 3 * 256 * 384
    assert work(problem_of(1, groups=16)) == (2 * 2 * weights, 2 * weights + 4 * 384)
    assert work(problem_of(4096)) == (2 * 2048 * weights, 4 * weights + 4 * 4096 * 384)


@pytest.mark.parametrize(
    ("op", "gpu", "space"),
    [*product(EXPERT_OPS, ["h100"], ["full", "invariant"]), ("experts", "h100", "triton"), ("experts", "l4", "triton")],
)
def test_candidates_are_legal_and_their_tiles_grow_with_the_batch(op, gpu, space):
    favourites = []
    for m in OPS["experts"].grid:
        problem = problem_of(m, 768, 2048, 128, 8, 128, gpu, op, space=space)
        configs = space_of(problem).ranked(problem, 16)
        assert len(configs) == len(set(configs)) > 1
        assert not any(space_of(problem).fault(config, problem) for config in configs)
        favourites.append(configs[0].block_m)
    assert favourites[0] == 16
    assert favourites[-1] >= 64


@pytest.mark.parametrize("op", ["experts_bf16", "experts_mxfp4"])
def test_one_token_splits_whichever_gemm_has_too_few_jobs(op):
    thin, wide = (problem_of(1, n, 4096, 8, 2, 8, op=op) for n in (256, 14336))
    assert (config := space_of(thin).predict(thin)).split_k > config.down_split
    assert space_of(wide).predict(wide).down_split > 1


@pytest.mark.parametrize(("op", "more"), [("experts_mxfp4", "gated=1"), ("experts_int4", "gated=0")])
def test_the_check_of_a_ragged_layer_catches_a_wrong_scale_in_its_last_rows(op, more, device):
    workload = ExpertsWorkload(problem_of(3, 96, 160, op=op, more=more), 2, device)
    first = workload.operands[0]
    first.out.copy_(experts_reference(*first[:3], *first.layer))
    assert workload.verdict() is None
    scales = torch.cat([first.down_scales[:, :-1], first.down_scales[:, -1:].roll(1, 2)], 1)
    first.out.copy_(experts_reference(*first[:3], *first.layer._replace(down_scales=scales)))
    assert "differ" in workload.verdict()


def test_the_routings_differ_as_their_names_say():
    def shares(routing):
        ids, _ = draw_routing(routing, 8192, 4, 64, torch.Generator().manual_seed(0))
        assert (ids.sort().values.diff() > 0).all()
        return ids.flatten().bincount(minlength=64) / 512

    assert 0.8 < shares("even").min() < shares("even").max() < 1.2
    assert 0.4 < shares("spread").min() < 0.7 < 1.3 < shares("spread").max() < 1.7
    assert shares("uneven").max() > 2
    assert shares("hot")[0] == 4


@pytest.mark.parametrize(("m", "top_k", "total"), [(1, 2, 64), (40, 2, 16), (3, 6, 4)])
def test_the_check_passes_the_reference_and_catches_a_wrong_scale_or_row(m, top_k, total, device):
    workload = ExpertsWorkload(problem_of(m, top_k=top_k, total=total), 2, device)
    assert workload.calls == len(ROUTINGS)
    first = workload.operands[0]

    def verdict(**changes):
        first.out.copy_(experts_reference(*first._replace(**changes)[:7]))
        return workload.verdict()

    assert verdict() is None
    assert "differ" in verdict(down_scales=first.down_scales.roll(1, 1))
    assert "differ" in verdict(gate_up_scales=first.gate_up_scales.roll(1, 2))
    assert "differ" in verdict(expert_ids=first.expert_ids ^ 1)
    verdict()
    first.out[m // 2, -1] = torch.nan
    assert "not written" in workload.verdict()


def test_a_call_is_one_launch_of_the_spaces_build(device):
    problem = problem_of(5, space="triton")
    space, config = space_of(problem), space_of(problem).predict(problem)
    assert hold_back(ExpertsWorkload(problem, 2, device).run, config, 3).build == space.build(config, problem)


@pytest.mark.gpu
@pytest.mark.parametrize(("op", "space"), [(op, space) for op in EXPERT_OPS for space in OPS[op].spaces])
@pytest.mark.parametrize("m", [1, 700])
def test_the_fallbacks_and_the_favourites_pass_the_check(op, space, m):
    problem = problem_of(m, op=op, space=space)
    workload = ExpertsWorkload(problem, 2)
    for config in *space_of(problem).fallbacks(problem), *space_of(problem).ranked(problem, 3):
        assert workload.fault(config) is None, config
