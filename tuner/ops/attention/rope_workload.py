"""RoPE as a server runs it: on the slices of one GEMM's output, into scattered slots of a paged cache."""

import functools

import torch
from torch import Tensor

from tilebook.kernels.attention.rope_config import RopeConfig
from tilebook.kernels.attention.rope_launch import Operands, launch
from tilebook.kernels.attention.rope_reference import rope_reference
from tilebook.kernels.rows.reference import norm_reference
from tilebook.kernels.sizes import ceil_div
from tilebook.kernels.tensors import DTYPES
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.measure.workload import Workload
from tilebook.tuner.ops.attention.rope import OP, rope_of
from tilebook.tuner.ops.expected import Expected, ExpectedRowFp8, poison
from tilebook.tuner.ops.rows.workload import EPS, LARGEST_WEIGHT, STATIC_SCALE

_PAGE, _POSITIONS = 16, 4096


class RopeWorkload(Workload):
    def __init__(self, problem: Problem, calls: int, device: str = "cuda") -> None:
        super().__init__(problem, calls)
        self._rope = rope = rope_of(problem)
        m, head, copies = problem.m, rope.head, self.copies(OP.work(problem).bytes)
        randn = functools.partial(torch.randn, dtype=torch.bfloat16, device=device)
        angles = torch.rand(_POSITIONS, rope.rotary // 2, device=device) * 7
        self._table = table = torch.cat([angles.cos(), angles.sin()], 1).to(
            DTYPES["fp32" if rope.fp32_table else "bf16"]
        )
        self._positions = positions = torch.randint(_POSITIONS, (m,), device=device)
        cos, sin = (x.repeat(1, 2) if rope.neox else x.repeat_interleave(2, 1) for x in table[positions].chunk(2, 1))
        self._scale = scale = torch.full((), STATIC_SCALE, device=device)
        pages, heads = ceil_div(m, _PAGE), [rope.q_heads, rope.kv_heads, rope.kv_heads]
        slots = torch.randperm(pages * _PAGE, device=device)[:m]
        query_dtype, cache_dtype = (DTYPES["fp8" if is_fp8 else "bf16"] for is_fp8 in (rope.fp8_query, rope.fp8_cache))
        self._sets = []
        for qkv, weights in zip(randn(copies, m, sum(heads), head), randn(copies, 2, head), strict=True):
            q, k, v = qkv.split(heads, 1)
            operands = Operands(
                q=q,
                k=k,
                q_weight=weights[0] if rope.norm else None,
                k_weight=weights[1] if rope.norm else None,
                positions=None if rope.by_token else positions,
                table=cos if rope.by_token else table,
                sines=sin if rope.by_token else None,
                q_out=q.new_empty(q.shape, dtype=query_dtype),
                k_out=k.new_empty(k.shape),
                cache=k.new_empty(pages, _PAGE, rope.kv_heads, 2 * head, dtype=cache_dtype).transpose(1, 2),
            )
            self._sets.append(operands._replace(v=v, slots=slots, q_scale=scale, k_scale=scale, v_scale=scale))

    def run(self, config: RopeConfig, call: int) -> None:
        launch(config, self._rope, self._sets[call % len(self._sets)], EPS, offset=0.0, pdl=self.problem.chained)

    def fault(self, config: RopeConfig) -> str | None:
        first = self._sets[0]
        assert first.cache is not None and first.v is not None
        poison(first.q_out, first.k_out, first.cache)
        self.run(config, 0)
        entries = first.cache.transpose(1, 2).flatten(0, 1)[first.slots]
        return (
            self._mismatch(first.q_out, self._rotated(first.q, first.q_weight))
            or self._mismatch(first.k_out, self._rotated(first.k, first.k_weight))
            or self._mismatch(entries, torch.cat([first.k_out, first.v], 2).float())
        )

    def _rotated(self, x: Tensor, weight: Tensor | None) -> Tensor:
        normed = x if weight is None else norm_reference(False, x, weight, None, EPS)
        return rope_reference(normed, self._positions, self._table, self._rope.neox)

    def _mismatch(self, found: Tensor, expected: Tensor) -> str | None:
        if found.dtype == torch.bfloat16:
            return Expected(expected.flatten(1), found.dtype, LARGEST_WEIGHT).fault(found.flatten(1))
        return ExpectedRowFp8(expected.flatten(1), self._scale).fault(found.flatten(1), self._scale)
