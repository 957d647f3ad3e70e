"""A launch that has been worked out but not yet made. A caller may hold it back, to check it or to keep it."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from tilebook.kernels.runtime.cubins import Build

Launcher = Callable[..., None]
"""Launches on tensors, of which it reads only the addresses. All else, their alignment too, is as when it was bound."""


class Pending(NamedTuple):
    build: Build
    tensors: Sequence[Any]
    """The launcher's arguments. One that the kernel does not use may be None."""
    bind: Callable[[], Launcher]
    """Loads the build if that has not happened yet."""


_held: ContextVar[list[Pending] | None] = ContextVar("held", default=None)


def submit(pending: Pending) -> None:
    """Launches it, unless that is being held back."""
    if (held := _held.get()) is None:
        pending.bind()(*pending.tensors)
    else:
        held.append(pending)


def hold_back(launch: Callable[..., None], *arguments: object) -> Pending:
    """The one launch that `launch(*arguments)` would make."""
    held: list[Pending] = []
    token = _held.set(held)
    try:
        launch(*arguments)
    finally:
        _held.reset(token)
    (pending,) = held
    return pending
