"""The calls that run between GEMMs, for the public ones and for the engines' plug-ins. These names are not public."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.compiler import is_compiling

from tilebook.client.runtime import custom_ops, eager, prepare
from tilebook.kernels.attention import rope_launch
from tilebook.tuner.ops.attention.rope import ROPE, rope_variant


def step(
    name: str,
    x: Tensor,
    other: Tensor | None = None,
    weight: Tensor | None = None,
    scale: Tensor | None = None,
    eps: float = 0.0,
) -> Sequence[Tensor]:
    """Runs one of `STEPS`. It returns those that the step has of: the result, its fp8 values, their scales, the sum.

    `other` is the residual, or a gate's input. Unless the step is a public call, no kernel queued just before may write
    its weight or its static scale.
    """
    if is_compiling():
        outputs: list[Tensor] = custom_ops.step(x, name, other, weight, scale, eps)
        return outputs
    return eager.run(prepare.step, (x, other, weight, scale, None, None, None), name, eps)


def rope(operands: rope_launch.Operands, eps: float, offset: float, neox: bool, fp8_cache: bool) -> None:
    eager.run(_plan_rope, operands, eps, offset, neox, fp8_cache)


def _plan_rope(*arguments: Any) -> eager.Call:
    *tensors, eps, offset, neox, fp8_cache = arguments
    given = rope_launch.Operands(*tensors)
    form = rope_launch.check_operands(given, neox, fp8_cache)
    return eager.Call(
        outputs=[],
        launch=lambda config, _: rope_launch.launch(config, form, given, float(eps), float(offset), pdl=True),
        device=given.q.device,
        op=ROPE,
        dtype="bf16",
        m=len(given.q),
        n=form.head,
        variant=rope_variant(form),
    )
