"""The calls as `torch.library` ops, which is what `torch.compile` sees of them.

An op chooses its config when it runs, so one graph serves every m. The names are not public.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tilebook.client.runtime import eager, prepare
from tilebook.kernels.rows.steps import BLOCK, ROWWISE, STEPS
from tilebook.kernels.sizes import SCALE_BLOCK

_library = torch.library.Library("tilebook", "DEF")
REAL: dict[str, Callable[..., Any]] = {}
"""What each op runs, by its name. It depends on its arguments and the book alone."""


def define(schema: str, real: Callable[..., object], fake: Callable[..., object]) -> Any:
    """`torch.library.custom_op` would add its own layers of Python to every call of a compiled graph."""
    name = _library.define(schema, tags=[torch.Tag.needs_exact_strides])
    REAL[name] = real
    _library.impl(name, real, "CompositeExplicitAutograd")
    _library.impl(name, torch.library.fallthrough_kernel, "Autograd")  # outputs carry no gradient, as in eager calls
    torch.library.register_fake(f"tilebook::{name}", fake, lib=_library)
    return getattr(torch.ops.tilebook, name).default


def _gemm(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor, routing: Tensor | None, *options: Any) -> Tensor:
    return eager.run(prepare.gemm, (a, a_scales, b, b_scales, None, routing), *options)[0]


def _fake_gemm(a: Tensor, a_scales: Tensor, b: Tensor, *_: object) -> Tensor:
    return a.new_empty((*a.shape[:-1], b.shape[-2]), dtype=torch.bfloat16)


def _gemm_out(*arguments: Any) -> None:
    eager.run(prepare.gemm, arguments[:6], *arguments[6:])


def _step(
    x: Tensor,
    name: str,
    other: Tensor | None = None,
    weight: Tensor | None = None,
    scale: Tensor | None = None,
    eps: float = 0.0,
    bias: Tensor | None = None,
    statistics: int = 0,
) -> Sequence[Tensor]:
    if not statistics:
        return eager.run(prepare.step, (x, other, weight, scale, bias, None, None), name, eps)
    extra = _empty_statistics(x, statistics)
    mean, rstd = [None, *extra][-2:]
    return [*eager.run(prepare.step, (x, other, weight, scale, bias, mean, rstd), name, eps), *extra]


def fake_step(x: Tensor, name: str, *rest: Any) -> list[Tensor]:
    """Takes the op's arguments, of which the dispatcher drops those at the end that have their default."""
    step = STEPS[name]
    rows, n = x.shape[:-1], x.shape[-1] // (1 + step.packed)
    outputs = [x.new_empty((*rows, n))] if step.writes_float else []
    if step.quantize:
        outputs.append(x.new_empty((*rows, n), dtype=torch.float8_e4m3fn))
    if step.quantize == BLOCK:
        planes = len(rows) - 1 if step.kernel == "quantize" else 0
        outputs.append(_fake_scales(x, rows[:planes], rows[planes:], n))
    elif step.quantize == ROWWISE:
        outputs.append(x.new_empty((*rows, 1), dtype=torch.float32))
    if step.add:
        outputs.append(x.new_empty(x.shape))
    return outputs + _empty_statistics(x, sum(rest[5:]))


def fake_quantize(x: Tensor, gated: bool) -> list[Tensor]:
    return fake_step(x, "silu_mul_quantize" if gated else "quantize")


def _empty_statistics(x: Tensor, count: int) -> list[Tensor]:
    """Nothing, rstd, or mean and rstd. They are outputs, since torch cannot trace an op that also writes its inputs."""
    return [x.new_empty(x.shape[:-1], dtype=torch.float32) for _ in range(count)]


def _fake_scales(x: Tensor, planes: Sequence[int], rows: Sequence[int], n: int) -> Tensor:
    """The layout of `empty_scales`, without its slice, which would tie the graph to some values of m."""
    column, k_blocks = (math.prod(rows) + 3) // 4 * 4, n // SCALE_BLOCK
    row_strides = [math.prod(rows[at + 1 :]) for at in range(len(rows))]
    strides = *[column * k_blocks] * len(planes), *row_strides, column
    return x.new_empty_strided((*planes, *rows, k_blocks), strides, dtype=torch.float32)


_OPERANDS = "Tensor a, Tensor a_scales, Tensor b, Tensor b_scales"
_OPTIONS = "Tensor? routing, int kind, SymInt expected_m, bool pdl, bool constant_weights, str? timing"

gemm = define(f"gemm({_OPERANDS}, {_OPTIONS}) -> Tensor", _gemm, _fake_gemm)
gemm_out = define(f"gemm_out({_OPERANDS}, Tensor(a!) out, {_OPTIONS}) -> ()", _gemm_out, lambda *_: None)
step = define(
    "step(Tensor x, str name, Tensor? other=None, Tensor? weight=None, Tensor? scale=None, float eps=0., "
    "Tensor? bias=None, int statistics=0) -> Tensor[]",
    _step,
    fake_step,
)
matmul_fp16 = define(
    "matmul_fp16(Tensor a, Tensor b) -> Tensor",
    lambda a, b: eager.run(prepare.matmul_fp16, (a, b))[0],
    lambda a, b: a.new_empty(a.shape[0], b.shape[1]),
)
transpose = define(
    "transpose(Tensor x) -> Tensor",
    lambda x: eager.run(prepare.transpose, (x,))[0],
    lambda x: x.new_empty(x.shape[1], x.shape[0]),
)
softmax = define(
    "softmax(Tensor x, float scale, bool causal) -> Tensor",
    lambda x, scale, causal: eager.run(prepare.softmax, (x,), scale, causal)[0],
    lambda x, scale, causal: x.new_empty(x.shape),
)
