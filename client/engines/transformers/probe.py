"""Shows that a module's own code computes what our kernels do, by running it on the CPU with random weights.

No range of inputs shows every clamp, so the code may also use only smooth operations. Two smooth functions that agree
on random inputs agree everywhere.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_SMOOTH = (
    {"add", "sub", "mul", "div", "neg", "pow", "sqrt", "rsqrt", "reciprocal", "sigmoid", "silu"}
    | {"sum", "mean", "var", "var_mean", "mm", "bmm", "native_layer_norm", "_fused_rms_norm"}
    | {"_to_copy", "copy", "clone", "cat", "stack", "_unsafe_view", "index", "index_select", "index_add", "index_put"}
    | {"zeros_like", "empty_like", "new_zeros", "new_empty"}
)


class _OnlySmooth(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        op = func.overloadpacket.__name__.removesuffix("_")
        floats = (leaf for leaf in tree_leaves(args) if isinstance(leaf, Tensor) and leaf.is_floating_point())
        if op not in _SMOOTH and not func.is_view and any(True for _ in floats):
            raise NotImplementedError(f"it applies {op}")
        return func(*args, **kwargs or {})


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    """Gives every probe the same random numbers and operations, whatever modes the caller is in."""
    with torch.random.fork_rng([]), torch.inference_mode(False), torch.no_grad(), torch.device("cpu"):
        torch.default_generator.manual_seed(0)
        with torch.autocast("cpu", enabled=False):
            yield


def difference(function: Callable[..., Any], inputs: Sequence[Tensor], expected: Tensor) -> str | None:
    """How the function's result differs from `expected`, in the type of its first input, or None."""
    copies = [each.clone() for each in inputs]
    try:
        with _OnlySmooth():  # type: ignore[no-untyped-call]
            got = function(*copies)
    except NotImplementedError as error:
        return str(error)
    except Exception as error:  # it wants other inputs, such as channels first
        return f"it raises {type(error).__name__} on their inputs"
    if not isinstance(got, Tensor) or (got.shape, got.dtype) != (expected.shape, inputs[0].dtype):
        return "its output has another shape or type"
    if not all(map(torch.equal, copies, inputs)):
        return "it writes into its input"
    tolerance = 1e-4 if got.itemsize > 2 else 0.05  # a few roundings in fp32, or in bf16
    close = (got - expected).norm(dim=-1) <= tolerance * expected.norm(dim=-1)
    return None if close.all() else "its results differ"
