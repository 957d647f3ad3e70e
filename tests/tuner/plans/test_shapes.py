"""The values of m that each op is tuned at."""

from itertools import groupby

import pytest
from tuner.plans.model_configs import plan_in_blocks

from tilebook.kernels.errors import InputError
from tilebook.tuner.books import grids
from tuner.plans import model_configs as models


def rows(plan, op, n, tokens=None):
    return [shape.m for shape in plan.shapes(tokens, [op]) if shape.n == n]


def test_dense_ops_use_the_token_counts_as_they_are():
    plan = plan_in_blocks(models.DEEPSEEK_V3, tp=8)
    assert rows(plan, "gemm", 2112) == rows(plan, "add_rmsnorm_quantize", 7168) == list(grids.TOKENS)
    assert rows(plan, "gemm", 2112, [300, 7, 300, 20_000]) == [7, 300, 20_000]


@pytest.mark.parametrize("tokens", [None, [64, 1, 64]])
def test_shapes_come_once_and_each_weights_together_by_rising_m(tokens):
    # At tp = 4, GLM-4.5's o_proj and mlp.down_proj have one shape.
    shapes = plan_in_blocks(models.GLM_45, tp=4).shapes(tokens)
    runs = [(key, [shape.m for shape in run]) for key, run in groupby(shapes, lambda s: (s.op, s.n, s.k, s.groups))]
    assert len(runs) == len(dict(runs))
    assert all(ms == sorted(set(ms)) for _, ms in runs)


def test_per_head_norms_see_a_row_for_each_local_head():
    plan = plan_in_blocks(models.QWEN3, tp=2)  # 16 query and 4 key heads on each GPU
    assert rows(plan, "rmsnorm", 128, [1]) == [4, 16]
    assert rows(plan, "rmsnorm", 128, [33]) == [136, 576]  # 132 and 528, rounded up
    assert rows(plan, "rmsnorm", 128, [8192]) == [8192]  # both are past the grid's end


@pytest.mark.parametrize(
    ("tp", "ep", "tokens", "masked", "contiguous"),
    [
        (8, 1, 1, 1, 1024),  # 8 rows, each in a block of its own
        (8, 1, 160, 6, 49152),  # 1,280 rows: 5 per expert, and a buffer of 33,792
        (8, 8, 160, 6, 6144),  # 160 rows for 32 experts: a buffer of 4,224
        (1, 32, 128, 128, 2048),  # 32 batches meet: 1,024 rows for 8 experts
        (8, 32, 128, 16, 1536),  # 4 batches meet: 128 rows for 8 experts, and a buffer of 1,152
    ],
)
def test_experts_get_their_own_m(tp, ep, tokens, masked, contiguous):
    plan = plan_in_blocks(models.DEEPSEEK_V3, tp, ep)
    assert rows(plan, "gemm_masked", 7168, [tokens]) == [masked]
    assert rows(plan, "gemm_contiguous", 7168, [tokens]) == [contiguous]


def test_an_expert_layer_takes_the_batches_of_all_that_share_it():
    assert rows(plan_in_blocks(models.DEEPSEEK_V3, 8, 8), "experts", 2048, [1, 3, 160]) == [1, 4, 192]
    assert rows(plan_in_blocks(models.DEEPSEEK_V3, 8, 32), "experts", 2048, [1, 160]) == [4, 768]


def test_masked_defaults_stop_at_the_largest_decode_batch():
    plan = plan_in_blocks(models.DEEPSEEK_V3, tp=8)
    assert rows(plan, "gemm_masked", 7168) == [1, 2, 3, 4, 6, 8, 12, 16]
    assert rows(plan, "gemm_masked", 7168, [8192]) == [256]


@pytest.mark.parametrize(("tp", "ep", "smallest"), [(8, 1, 8 * 128), (1, 32, 128)])
def test_contiguous_defaults_leave_no_gap_for_callers_that_pad_less(tp, ep, smallest):
    planned = rows(plan_in_blocks(models.DEEPSEEK_V3, tp, ep), "gemm_contiguous", 7168)
    assert planned == [m for m in grids.EXPERT_ROWS if smallest <= m <= 98304]


@pytest.mark.parametrize("tokens", [[], [0], [16, -1], [1.5], [True]])
def test_bad_token_counts_are_refused(tokens):
    with pytest.raises(InputError) as raised:
        plan_in_blocks(models.GPT2).shapes(tokens)
    assert raised.value.field == "m"


def test_an_op_with_a_coarse_grid_is_tuned_at_its_steps_and_leaves_what_lies_beyond():
    plan = plan_in_blocks(models.DEEPSEEK_V3, tp=8)
    assert rows(plan, "gemm_bf16", 256) == list(grids.BF16_TOKENS)
    assert rows(plan, "gemm_bf16", 256, [3, 100, 4096]) == [8, 128]
    assert rows(plan, "gate", 256, [3, 100, 20_000]) == [4, 128, 8192]


@pytest.mark.parametrize(("options", "routes"), [({}, True), ({"dp": 2}, False), ({"extra_experts": 1}, False)])
def test_we_route_only_where_the_tokens_stay_on_their_gpus(options, routes):
    assert ("route" in plan_in_blocks(models.DEEPSEEK_V3, 8, **options).ops) == routes


def test_attention_is_tuned_for_decode_batches_at_each_window_and_in_the_type_of_its_cache():
    windows = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 128}
    plan = plan_in_blocks(models.MISTRAL | windows | models.quantized(quantization={"kv_cache_quant_algo": "FP8"}), 2)
    assert {(s.m, s.n, s.k, s.variant, s.dtype) for s in plan.shapes([3, 4096], ["decode_attention"])} == {
        (4, 16, 128, f"context={context},kv_heads=4,queries=1", "fp8") for context in (128, 1024)
    }
    for config in models.DEEPSEEK_V3, models.BERT, models.MISTRAL | {"v_head_dim": 256}:
        assert "decode_attention" not in plan_in_blocks(config).ops
