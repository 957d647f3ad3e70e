"""What the GEMMs' spaces offer."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilebook.kernels.errors import InputError
from tilebook.kernels.gemm.hopper.config import HopperConfig
from tilebook.kernels.gemm.kinds import Kind
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.resolve import prefers_alternative, resolve
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.gemm import pool


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from(Kind),
    m=st.integers(1, 300) | st.integers(1, 1 << 24),
    n=st.integers(1, 1 << 17).map(lambda n: 8 * n),
    k=st.integers(1, 2048).map(lambda k: 128 * k),
    groups=st.integers(1, 4096),
    target=st.sampled_from([("h100", "full"), ("h100", "classic"), ("h100", "triton"), ("h20", "full"), ("l4", None)]),
    num_sms=st.none() | st.integers(1, 58),
)
def test_whatever_a_space_offers_is_legal(kind, m, n, k, groups, target, num_sms):
    groups = 1 if kind is Kind.DENSE else groups
    problem = make_problem(m, n, k, groups, op=kind.op, gpu=target[0], space=target[1], num_sms=num_sms)
    space = space_of(problem)
    configs = [space.baseline(problem), *space.ranked(problem, 8)]
    assert len(configs) == 9
    assert [space.fault(config, problem) for config in configs] == [None] * 9
    assert space.legal(resolve(problem, []).config, problem) == space.predict(problem)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    m=st.integers(1, 600) | st.integers(1, 1 << 24),
    n=st.integers(1, 1 << 18),
    k=st.integers(1, 4096).map(lambda k: 8 * k),
    name=st.sampled_from(["full", "invariant", "triton"]),
    num_sms=st.none() | st.integers(1, 58),
)
def test_whatever_a_bf16_space_offers_is_legal(m, n, k, name, num_sms):
    space = space_of(problem := make_problem(m, n, k, op="gemm_bf16", gpu="h100", space=name, num_sms=num_sms))
    configs = [space.baseline(problem), space.predict(problem), *space.ranked(problem, 8)]
    assert not any(space.fault(config, problem) for config in configs)


def test_untuned_bf16_splits_a_router_among_many_sms_and_not_an_output_head():
    def predicted(n):
        return space_of(problem := make_problem(8, n, 7168, op="gemm_bf16", gpu="h100")).predict(problem)

    assert (predicted(256).swap, predicted(256).split_k) == (True, 8)
    assert predicted(262_144).split_k <= 2


@pytest.mark.parametrize(("op", "most"), [("gemm_rowwise", 256), ("gemm_bf16", 128)])
def test_large_batches_that_were_never_raced_are_left_to_the_alternative(op, most):
    left = [prefers_alternative(make_problem(m, 1288, 8192, op=op, gpu="h100"), []) for m in (1, most, most + 1)]
    assert left == [False, False, True]


def test_the_full_pool_varies_every_field_with_few_cubins():
    configs = pool.full_pool()
    assert set(configs) < set(pool.wide_pool())
    assert len({config.compiled for config in configs}) <= 64  # a job from empty caches compiles most of them
    assert all(len({config.fields()[name] for config in configs}) > 1 for name in configs[0].fields())


def test_a_search_spreads_its_timings_over_cubins():
    problem = make_problem(4096, 4096, 7168, gpu="h100")
    cubins = Counter(config.compiled for config in space_of(problem).ranked(problem, 16))
    assert max(cubins.values()) == 2


def test_a_classic_answer_has_only_the_wave_rules_fields():
    config = resolve(make_problem(16, 2112, 7168, gpu="h100", space="classic"), []).config
    assert set(config) == {"block_m", "block_n", "stages", "multicast", "multicast_operand", "smem_bytes"}


def test_a_gpu_is_offered_only_the_spaces_that_it_can_run():
    assert make_problem(16, 2112, 7168, gpu="rtx 4090").space == "triton"
    with pytest.raises(
        InputError, match=r"space: gemm on NVIDIA GeForce RTX 4090 takes triton or invariant_triton, not 'full'"
    ):
        make_problem(16, 2112, 7168, gpu="rtx 4090", space="full")


@pytest.mark.parametrize(
    "change", [{"stages": "4; evil()"}, {"stages": 4.0}, {"stages": 99}, {"multicast_operand": "x"}, {"later": 1}]
)
def test_stored_fields_that_are_not_plain_legal_values_are_skipped(change):
    problem, fields = make_problem(16, 2112, 7168, gpu="h100"), HopperConfig(64, 64, 4).described()
    assert space_of(problem).legal(fields, problem)
    assert space_of(problem).legal(fields | change, problem) is None
