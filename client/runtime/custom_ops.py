"""The calls as `torch.library` ops, which is what `torch.compile` sees of them.

An op chooses its config when it runs, so one graph serves every m. The names are not public.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tilebook.client.runtime import eager, prepare
from tilebook.kernels.rows.norm_forms import FORMS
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


def fake_quantize(x: Tensor, gated: bool) -> list[Tensor]:
    *planes, m, n = x.shape
    n //= 1 + gated
    values = x.new_empty((*planes, m, n), dtype=torch.float8_e4m3fn)
    return [values, _fake_scales(x, planes, [m], n)]


def _norm(
    x: Tensor, residual: Tensor | None, weight: Tensor | None, bias: Tensor | None, op: str, eps: float, statistics: int
) -> list[Tensor]:
    extra = _empty_statistics(x, statistics)
    mean, rstd = [None, None, *extra][-2:]
    return [*eager.run(prepare.norm, (x, residual, weight, bias, mean, rstd), op, eps), *extra]


def _fake_norm(
    x: Tensor, residual: Tensor | None, weight: Tensor | None, bias: Tensor | None, op: str, eps: float, statistics: int
) -> list[Tensor]:
    form = FORMS[op]
    outputs = [x.new_empty(x.shape, dtype=torch.float8_e4m3fn if form.quantize else x.dtype)]
    if form.quantize:
        outputs.append(_fake_scales(x, [], x.shape[:-1], x.shape[-1]))
    if form.add:
        outputs.append(x.new_empty(x.shape))
    return outputs + _empty_statistics(x, statistics)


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
quantize = define(
    "quantize(Tensor x, bool gated) -> Tensor[]",
    lambda x, gated: eager.run(prepare.quantize, (x,), gated),
    fake_quantize,
)
norm = define(
    "norm(Tensor x, Tensor? residual, Tensor? weight, Tensor? bias, str op, float eps, int statistics) -> Tensor[]",
    _norm,
    _fake_norm,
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
