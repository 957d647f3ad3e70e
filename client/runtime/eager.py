"""Runs a call. The first with a layout of tensors is checked and worked out, and later ones only fill in addresses."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch._C import _len_torch_dispatch_stack
from torch._guards import detect_fake_mode
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode

from tilebook.client.remote.misses import Tally
from tilebook.client.runtime import cap, picker, session
from tilebook.kernels.errors import TilebookError
from tilebook.kernels.runtime.pending import Launcher, Pending, hold_back
from tilebook.kernels.tensors import VECTOR_BYTES
from tilebook.tuner.books.keys import MAX_K, MAX_M, MAX_N
from tilebook.tuner.ops import space_of

UNTUNED = ""
"""The op of a call whose kernel has no config."""

_MAX_SHORTCUTS = 1 << 14


class Call(NamedTuple):
    """What a planner makes of a call's arguments, once it has checked them."""

    outputs: Sequence[torch.Tensor]
    """The tensors that it has allocated."""
    launch: Callable[[Any, int], None]
    """Takes a config and the SMs that it may use."""
    device: torch.device
    op: str
    dtype: str
    m: int
    """0 if there is nothing to do."""
    n: int
    k: int = 0
    groups: int = 1
    chained: bool = True
    variant: str = ""
    """As `tilebook.tuner.books.variants.variant_of` writes it."""


class Launch(NamedTuple):
    launcher: Launcher
    tensors: Sequence[Any]
    tally: Tally


class Observer(TorchDispatchMode):
    """Is told of each launch that is made while it is the current mode."""

    launches: list[Launch]


Form = tuple[torch.Size, tuple[int, ...], torch.dtype, torch.device]


class _Shortcut(NamedTuple):
    outputs: Sequence[Form]
    arrange: Callable[[Sequence[torch.Tensor | None]], Sequence[torch.Tensor | None]]
    """Picks the launcher's tensors from None, the call's own and its outputs, in that order."""
    launcher: Launcher
    tally: Tally


def run(plan: Callable[..., Call], tensors: tuple[Any, ...], *options: Hashable) -> Sequence[torch.Tensor]:
    """Returns the outputs of `plan(*tensors, *options)`, which may look at no more than `key_of` holds."""
    observer = None
    if _len_torch_dispatch_stack():
        if isinstance(mode := _get_current_dispatch_mode(), Observer):
            observer = mode
        elif detect_fake_mode():
            return _pretend(plan, tensors, options)
    shortcuts = session.active.shortcuts
    try:
        key = key_of(tensors, plan, options)
        shortcut = shortcuts.get(key)
    except (AttributeError, TypeError):  # the planner names the argument at fault
        key, shortcuts, shortcut = (), {}, None
    if shortcut is None:
        if FakeTensor in map(type, tensors):
            return _pretend(plan, tensors, options)
        return _run_anew(plan(*tensors, *options), tensors, key, shortcuts, observer)

    forms, arrange, launcher, tally = shortcut
    outputs = allocate(forms)
    launcher(*(arranged := arrange((None, *tensors, *outputs))))
    tally.calls += 1
    if observer:
        observer.launches.append(Launch(launcher, arranged, tally))
    return outputs


def key_of(tensors: Sequence[Any], *others: Hashable) -> tuple[object, ...]:
    """A fake tensor cuts it short, so that it matches no shortcut."""
    layout = [cap.override, *others]
    for tensor in tensors:
        if tensor is None:
            layout.append(None)
        elif type(tensor) is FakeTensor:
            break
        else:
            layout += tensor.shape, tensor.stride(), tensor.dtype, tensor.device, tensor.data_ptr() % VECTOR_BYTES
    return tuple(layout)


def form_of(tensor: torch.Tensor) -> Form:
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device


def allocate(forms: Sequence[Form]) -> list[torch.Tensor]:
    return [torch.empty_strided(shape, strides, dtype=dtype, device=at) for shape, strides, dtype, at in forms]


def remember(shortcuts: dict[Hashable, Any], key: Hashable, shortcut: object) -> None:
    if len(shortcuts) >= _MAX_SHORTCUTS:
        shortcuts.clear()
    shortcuts[key] = shortcut


def _pretend(
    plan: Callable[..., Call], tensors: tuple[Any, ...], options: Sequence[Hashable]
) -> Sequence[torch.Tensor]:
    """Fake tensors have no memory to launch on, so the call is only checked and given its outputs."""
    if get_proxy_mode():
        raise TilebookError("make_fx would leave this call out of its graph: trace with torch.compile or torch.export")
    mode: Any = detect_fake_mode(tensors)
    with mode, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Accessing the data pointer")  # to check its alignment
        return plan(*tensors, *options).outputs


def _run_anew(
    call: Call,
    tensors: tuple[Any, ...],
    key: tuple[object, ...],
    shortcuts: dict[Hashable, _Shortcut],
    observer: Observer | None,
) -> Sequence[torch.Tensor]:
    if call.m == 0:
        return call.outputs
    pending, override, tally = _choose(call)
    launcher = pending.bind()
    launcher(*pending.tensors)
    if observer:
        observer.launches.append(Launch(launcher, pending.tensors, tally))

    # There is no shortcut if the launch took a copy, or if one tensor had two roles that the next call may split.
    known = [id(tensor) for tensor in (None, *tensors, *call.outputs)]
    given = [each for each in known if each != id(None)]
    if len(set(given)) == len(given) and all(id(tensor) in known for tensor in pending.tensors):
        arrange = itemgetter(*(known.index(id(tensor)) for tensor in pending.tensors))
        forms = list(map(form_of, call.outputs))
        remember(shortcuts, (override, *key[1:]), _Shortcut(forms, arrange, launcher, tally))
    return call.outputs


def _choose(call: Call) -> tuple[Pending, int | None, Tally]:
    """The launch, the `cap.override` that it was chosen under, and what counts its calls."""
    if call.op == UNTUNED:
        return hold_back(call.launch, None, 0), cap.override, Tally()
    # Past the sizes that a key can hold, the best config has long settled.
    sizes = min(call.m, MAX_M), min(call.n, MAX_N), min(call.k, MAX_K), call.groups
    choice = picker.pick(call.op, *sizes, call.variant, dtype=call.dtype, device=call.device, chained=call.chained)
    problem = choice.problem
    pending = hold_back(call.launch, choice.config, problem.num_sms)
    if not choice.kernel_set.holds(problem, pending.build):  # as for rows that are not aligned
        pending = hold_back(call.launch, space_of(problem).fallbacks(problem)[0], problem.num_sms)
    return pending, choice.cap, choice.tally
