"""fp8 weights and their scales refuse writes. A write into one of the two cannot keep the other right."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.nn import Parameter

from tilebook.kernels.errors import InputError

unchecked = torch._C.DisableTorchFunctionSubclass
"""Within it these tensors are plain ones, which take writes and cost a forward pass no time."""

_OPERATORS = "add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"
_WRITES = {"__setitem__", "module_load", *(f"__i{name}__" for name in _OPERATORS)}
_HARMLESS = {"requires_grad_", "share_memory_", "detach_"}


class ReadOnly(Tensor):
    """So is every view of it, such as `data` and the entry in a `state_dict`. A copy is a plain tensor."""

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        with unchecked():
            written = _written(func, args, kwargs)
            if any(isinstance(each, ReadOnly) for each in _listed(written)):
                _refuse()
            out = func(*args, **kwargs)
            if torch.compiler.is_compiling() or not args or not isinstance(args[0], ReadOnly):
                return out
            for each in _listed(out):
                if type(each) is Tensor and torch._C._is_alias_of(each, args[0]):  # type: ignore[attr-defined]
                    each.__class__ = ReadOnly
            return out

    def __format__(self, spec: str) -> str:
        return format(plain(self), spec)  # torch formats no subclass as a number

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return plain(self).__reduce_ex__(protocol)


class ReadOnlyParameter(ReadOnly, Parameter):
    def __new__(cls, *_: object, **__: object) -> "ReadOnlyParameter":
        _refuse()  # `type(old)(values)` is how the accelerate library puts new values into a module

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return read_only(self.clone())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return read_only, (plain(self),)


def read_only(tensor: Tensor) -> Parameter:
    """A frozen parameter on the same memory."""
    return Tensor._make_subclass(ReadOnlyParameter, plain(tensor), False)


def plain(tensor: Tensor) -> Tensor:
    """A view that takes writes."""
    with unchecked():
        return tensor.detach()


def _written(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> object:
    """By torch's conventions, the tensor or list of them that the call changes."""
    name = func.__name__.partition(".")[0]
    name = f"{name} {func.__self__.__name__}" if name == "__set__" else name
    if name in ("copy_", "__set__ data"):  # `p.data = p.data.cpu()` only moves it
        return None if len(args) > 1 and _same(args[0], args[1]) else args[0]
    in_place = name.endswith("_") and not name.endswith("__") and name not in _HARMLESS
    if in_place or name in _WRITES or kwargs.get("inplace"):
        return args[0] if args else kwargs.get("tensor")
    return kwargs.get("out")


def _same(own: Tensor, other: object) -> bool:
    if not isinstance(own, ReadOnly) or not isinstance(other, Tensor) or other.dtype != own.dtype:
        return False
    return other is own or torch.equal(own, other.to(own.device))


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _refuse() -> NoReturn:
    way = "model.load_state_dict({name: new_weight}, strict=False)"
    raise InputError("weight", f"an fp8 weight and its scales cannot be written one by one: use {way}")
