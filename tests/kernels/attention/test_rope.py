"""The heads' norms, RoPE and the cache write."""

import pytest
import torch

from tilebook.client.ops import fused
from tilebook.kernels.attention.rope_config import Rope
from tilebook.kernels.attention.rope_launch import Operands
from tilebook.kernels.attention.rope_reference import rope_reference
from tilebook.kernels.errors import InputError
from tilebook.kernels.rows.reference import norm_reference
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.ops.attention.rope import rope_variant
from tilebook.tuner.ops.attention.rope_workload import RopeWorkload

PAGE, EPS = 4, 0.25
SLOTS = [9, -1, 2, 15]  # for five tokens: vLLM pads a batch in both of these ways


def operands_for(form, device):
    q_heads, kv_heads = form.q_heads, form.kv_heads
    query_dtype, cache_dtype = (torch.float8_e4m3fn if fp8 else torch.bfloat16 for fp8 in form[-2:])

    def random(*shape):
        return torch.randn(shape, device=device).bfloat16()

    q, k, v = random(5, q_heads + 2 * kv_heads, form.head).split([q_heads, kv_heads, kv_heads], 1)
    angles = torch.rand(20, form.rotary // 2, device=device) * 7
    # Either order of heads and slots may be the one in memory.
    cache = torch.zeros(4, PAGE, kv_heads, 2 * form.head, device=device).to(cache_dtype).transpose(1, 2)
    q_scale, k_scale, v_scale = (torch.tensor(scale, device=device) for scale in (0.5, 0.125, 0.25))
    return Operands(
        *(q, k, *(random(form.head) if form.norm else None for _ in "qk")),
        torch.tensor([3, 0, 19, 7, 7], device=device),
        torch.cat([angles.cos(), angles.sin()], 1).to(torch.float32 if form.fp32_table else torch.bfloat16),
        *(q.new_empty(q.shape, dtype=query_dtype), k.new_empty(k.shape), q_scale),
        *(v, cache if form.neox else cache.contiguous(), torch.tensor(SLOTS, device=device), k_scale, v_scale),
    )


def check(found, expected, scale):
    if found.dtype == torch.bfloat16:
        torch.testing.assert_close(found.float(), expected.float(), rtol=2**-7, atol=1e-4)
    else:
        close = torch.isclose(found.float() * scale, expected, rtol=0.07, atol=1e-3)
        assert close.all() if found.is_cuda else close.float().mean() > 0.85  # the interpreter misrounds some casts


@pytest.mark.parametrize(
    ("form", "offset"),
    [
        (Rope(128, 12, 2, 128, norm=True), 0.0),
        (Rope(64, 4, 1, 64, fp8_query=True, fp8_cache=True), 0.0),
        (Rope(256, 5, 5, 64, norm=True, fp32_table=True, fp8_cache=True), 1.0),
        (Rope(128, 9, 3, 64, neox=False), 0.0),
        (Rope(96, 2, 2, 96, neox=False, norm=True), 0.0),  # no power of two
        (Rope(80, 3, 1, 20, norm=True), 0.0),  # a partner that is not a whole vector away
    ],
    ids=str,
)
def test_it_matches_the_steps_run_apart(form, offset, device):
    for _ in range(2):  # the second call takes the shortcut
        given = operands_for(form, device)
        fused.rope(given, EPS, offset, form.neox, form.fp8_cache)
        q, k = (
            rope_reference(
                x if w is None else norm_reference(False, x, w.float() + offset, None, EPS), *given[4:6], form.neox
            )
            for x, w in ((given.q, given.q_weight), (given.k, given.k_weight))
        )
        check(given.q_out, q, given.q_scale)
        check(given.k_out, k, 1)
        keys, values = given.cache.transpose(1, 2).flatten(0, 1).chunk(2, -1)
        for token, slot in (0, 9), (2, 2), (3, 15):
            check(keys[slot], k[token], given.k_scale)
            check(values[slot], given.v[token].float(), given.v_scale)
        assert given.cache.float().any(3).any(1).sum() == 3


def test_without_a_cache_it_only_rotates(device):
    given = operands_for(Rope(64, 2, 1, 64), device)._replace(v=None, cache=None, slots=None)
    fused.rope(given, EPS, 0.0, True, True)
    check(given.k_out, rope_reference(given.k, given.positions, given.table, True), 1)


def test_a_position_in_padding_stays_inside_the_table(device):
    given = operands_for(Rope(64, 2, 1, 64), device)
    given.positions[3:] = torch.tensor([-5, 1 << 40])
    fused.rope(given, EPS, 0.0, True, False)
    check(given.q_out, rope_reference(given.q, given.positions.clamp(0, 19), given.table, True), 1)


def test_wrong_operands_are_refused(device):
    given = operands_for(Rope(64, 2, 1, 64, norm=True), device)
    for change, message in [
        ({"cache": given.cache[..., :64]}, r"cache: must be \[pages, 1, page size, 128\]"),
        ({"k_weight": None}, "k_weight: is missing"),
        ({"positions": given.positions.int()}, "positions: must be torch.int64"),
        ({"table": given.table.repeat(1, 2)}, "128 of a head's 64 elements"),
    ]:
        with pytest.raises(InputError, match=message):
            fused.rope(given._replace(**change), EPS, 0.0, True, False)


def test_each_token_may_bring_its_own_angles(device):
    given = operands_for(Rope(64, 2, 1, 64), device)
    cos, sin = (half.repeat(1, 2) for half in given.table[given.positions].chunk(2, 1))
    fused.rope(given._replace(positions=None, table=cos, sines=sin), EPS, 0.0, True, False)
    check(given.q_out, rope_reference(given.q, given.positions, given.table, True), 1)


@pytest.mark.parametrize(
    "rope",
    [
        Rope(128, 5, 1, 128, norm=True),
        Rope(64, 2, 2, 32, neox=False, by_token=True, fp32_table=True),
        Rope(1024, 2, 1, 128, fp8_query=True, fp8_cache=True),
    ],
    ids=str,
)
def test_the_tuner_accepts_each_config(rope, device, exact_rounding):
    problem = make_problem(3, rope.head, op="rope", gpu="h100", variant=rope_variant(rope))
    workload, space = RopeWorkload(problem, 2, device), space_of(problem)
    for config in {*space.ranked(problem, 16), *space.ranked(problem._replace(m=8192), 16)}:
        assert workload.fault(config) is None, config
