import pytest

from tilebook.service.web.dashboard.floors import floor_us, peaks_for
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.shipped import shipped_books


def floor_of(problem):
    return floor_us(problem, peaks_for(problem))


@pytest.mark.parametrize(
    ("sizes", "fields", "seconds"),
    [
        ((1, 4096, 4096), {"gpu": "h100"}, 4096**2 / 3.35e12),
        ((1, 4096, 4096), {"gpu": "h200"}, 4096**2 / 4.8e12),
        ((4096, 4096, 4096), {"gpu": "h200"}, 2 * 4096**3 / 1979e12),
        ((4096, 4096, 4096), {"gpu": "h100", "op": "matmul_fp16"}, 2 * 4096**3 / 989.5e12),
        ((1, 4096, 4096), {"gpu": "h100", "op": "gemm_bf16"}, 2 * 4096**2 / 3.35e12),
        ((1, 4096, 4096), {"gpu": "h100", "op": "gemm_swiglu"}, 4096**2 / 3.35e12),
        # 4 bits and a byte for 32 of them, in three matrices.
        ((1, 2048, 2048), {"gpu": "h100", "op": "experts_mxfp4", "variant": "top_k=1,total=1"}, 51 * 2**17 / 3.35e12),
        # 16 sequences of 1,024 keys and values, in 8 heads of 128.
        ((16, 32, 128), {"gpu": "h100", "op": "decode_attention", "variant": "kv_heads=8"}, 2**26 / 3.35e12),
        # A small output may stay in L2, and of a large one only L2's fill.
        ((16, 4096), {"gpu": "h100", "op": "rmsnorm"}, 2 * 16 * 4096 / 3.35e12),
        ((16384, 4096), {"gpu": "h100", "op": "rmsnorm"}, (4 * 16384 * 4096 + 8192 - 50 * 2**20) / 3.35e12),
    ],
)
def test_the_floor_is_the_slower_of_memory_and_arithmetic(sizes, fields, seconds):
    assert floor_of(make_problem(*sizes, **fields)) == pytest.approx(1e6 * seconds)


def test_a_routing_that_reaches_few_experts_stays_above_the_floor():
    problem = make_problem(4, 2048, 7168, 32, op="experts", gpu="h100", variant="top_k=8,total=256")
    one_expert_us = 3 * 2048 * 7168 / 3.35e6
    assert one_expert_us < floor_of(problem) < 2.1 * one_expert_us  # four are expected


@pytest.mark.parametrize("frozen", shipped_books(), ids=lambda frozen: frozen.gpu.name)
def test_no_shipped_result_beats_its_floor_and_the_best_come_near(frozen):
    share, problem = max((floor_of(problem) / entry.time_us, problem) for problem, entry in frozen.book)
    assert 0.8 < share < 1, problem
