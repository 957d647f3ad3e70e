"""The book that this process runs on, and the kernels that it has loaded for it."""

import atexit
import logging
import os
import threading
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from tilebook.client.remote.book_source import DEADLINE, Found, Source
from tilebook.client.remote.misses import Misses, Tally
from tilebook.client.runtime import cap
from tilebook.client.runtime.kernel_set import KernelSet, Scope, books_for
from tilebook.client.runtime.precompile import precompile
from tilebook.client.runtime.ranks import shared_book
from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.cubins import Build, Cubin
from tilebook.kernels.runtime.devices import visible_devices
from tilebook.kernels.runtime.loaded import load
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.book import Book
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops import op_named

log = logging.getLogger("tilebook")

_CPU = torch.device("cpu")
_NEXT_BEST = {"disk": "its copy on disk", "shipped": "the book shipped in the package", "cost model": "the cost model"}


@dataclass(frozen=True)
class Status:
    book_id: str | None
    origin: str
    """`service`, `disk`, `file`, `shipped` or `cost model`."""
    gpu: str
    num_sms: int
    """The most SMs that a GEMM may use."""


@dataclass(frozen=True)
class _Holding:
    """What a session has for one GPU type."""

    found: Found
    kernel_set: KernelSet
    cubins: Mapping[Build, Cubin]


@dataclass
class Session:
    """Its books never change. `use` and `refresh` make a new one, and swap it in whole once it is ready."""

    source: Source
    ops: Collection[str] | Scope | None
    """Those whose kernels are loaded up front, or None for the usual ones."""
    misses: Misses
    extra_books: Sequence[Book] = ()
    holdings: dict[tuple[Gpu, bool], _Holding] = field(default_factory=dict)
    ready: dict[torch.device, KernelSet] = field(default_factory=dict)
    choices: dict[Hashable, Any] = field(default_factory=dict)
    alternatives: dict[Hashable, Tally | None] = field(default_factory=dict)
    """What counts the calls that are left to an op's alternative, and None for those that are not."""
    shortcuts: dict[Hashable, Any] = field(default_factory=dict)

    def kernel_set(self, device: torch.device) -> KernelSet:
        """Loads its kernels on a device that is new."""
        if device not in self.ready:
            with _lock:
                holding = self.holding(gpu_of(device), device == _CPU)
                for build, cubin in holding.cubins.items():
                    load(build, device.index, cubin)
                self.ready[device] = holding.kernel_set
        return self.ready[device]

    def holding(self, gpu: Gpu, interpreted: bool) -> _Holding:
        with _lock:
            if (gpu, interpreted) not in self.holdings:
                self.hold(self.find(gpu), gpu, interpreted)
            return self.holdings[gpu, interpreted]

    def find(self, gpu: Gpu) -> Found:
        found = self.source.find(gpu)
        if found.trouble:
            log.warning("cannot fetch the live book (%s): falling back to %s", found.trouble, _NEXT_BEST[found.origin])
        return found

    def hold(self, found: Found, gpu: Gpu, interpreted: bool) -> None:
        books = *self.extra_books, *books_for(found.frozen, gpu)
        kernel_set = KernelSet(gpu, books, self.ops, interpreted=interpreted)
        cubins = precompile(kernel_set).cubins if self.ops != () and not interpreted else {}
        self.holdings[gpu, interpreted] = _Holding(found, kernel_set, cubins)


_lock = threading.RLock()
_started = False
active = Session(Source(), (), Misses(None))
"""For the caches of calls, which are empty until `current` has started a session."""


def use(
    url_or_book_file: str | os.PathLike[str] | None = None,
    book: str | os.PathLike[str] | None = None,
    *,
    ops: Iterable[str] | None = None,
    devices: Iterable[torch.device | str | int] | None = None,
    deadline: float = DEADLINE,
) -> Status:
    """Fetches the book and loads its kernels. After that no call uses the network, compiles or waits for the GPU.

    The arguments default to `TILEBOOK_URL` and `TILEBOOK_BOOK`. `book` pins an id: that book is loaded, or this fails.
    `ops` limits the loading to some ops, and any other compiles on first use. `devices` defaults to the current one.
    Without `ops`, the row-wise kernels are loaded only if a book has results for `gemm_rowwise`.
    A service that takes more than `deadline` seconds counts as down.
    """
    source = Source.of(url_or_book_file, book, deadline)
    names = None if ops is None else tuple(op_named(name).name for name in _listed("ops", ops))
    chosen = None if devices is None else [_cuda_device(device) for device in _listed("devices", devices)]
    with _lock:
        session = Session(source, names, Misses(source.url))
        for device in _default_devices() if chosen is None else chosen:
            session.kernel_set(device)
        answer = _status(session, chosen[0] if chosen else None)
        _install(session)
    return answer


def serve(scope: Scope, device: torch.device) -> int:
    """As `use` from the environment, for only what a model can ask for. Returns how many kernels that takes.

    A second model, such as a draft, adds its kernels and keeps the book. So does one in a process that called `use`.
    """
    with _lock:
        if not _started:
            source = Source.of(None, None, DEADLINE)
            new, gpu = Session(source, scope, Misses(source.url)), gpu_of(device)
            new.hold(shared_book(new.find(gpu), gpu), gpu, device == _CPU)
        elif isinstance(active.ops, Scope) and active.ops.joined(scope) != active.ops:
            new = Session(active.source, active.ops.joined(scope), active.misses, active.extra_books)
            for key, holding in active.holdings.items():
                new.hold(holding.found, *key)
        else:
            new = active
        new.kernel_set(device)
        _install(new)
        return len(new.holding(gpu_of(device), device == _CPU).cubins)


def refresh() -> Status:
    """Takes up the service's live book, or the file's content, as it is now. If the service is down, nothing changes.

    Calls on other threads go on meanwhile. A CUDA graph keeps the configs that it was captured with.
    """
    with _lock:
        old = current()
        new = Session(old.source, old.ops, old.misses, old.extra_books)
        for key, holding in old.holdings.items():
            found = old.source.find(key[0])
            if found.trouble:
                log.warning("cannot fetch the live book (%s): keeping the configs in use", found.trouble)
                new.holdings[key] = holding
            else:
                new.hold(found, *key)
        for device in old.ready:
            new.kernel_set(device)
        _install(new)
    return status()


def status() -> Status:
    """The book of the current device."""
    return _status(current(), None)


def misses() -> Mapping[Problem, int]:
    """The calls since `use` that no book has measured, by their bucket of m, whether or not they have been sent."""
    return active.misses.counts()


def current() -> Session:
    """The first call starts a session from the environment. Without settings, kernels compile on first use."""
    if not _started:
        with _lock:
            if not _started and (os.environ.get("TILEBOOK_URL") or os.environ.get("TILEBOOK_BOOK")):
                use(devices=())
            elif not _started:
                hold()
    return active


def hold(*books: Book) -> None:
    """Makes calls resolve against these books, and compile on first use."""
    with _lock:
        _install(Session(Source(), (), Misses(None), books))


def _install(session: Session) -> None:
    global active, _started
    if session.misses is not active.misses:
        active.misses.close()
    active, _started = session, True


def _status(session: Session, device: torch.device | None) -> Status:
    devices = [device] if device else _default_devices()
    gpu = gpu_of(devices[0]) if devices else visible_devices()[0].gpu
    frozen, origin, _ = session.holding(gpu, devices == [_CPU]).found
    return Status(frozen.id if frozen else None, origin, gpu.name, cap.sms_of(gpu, cap.override))


def _default_devices() -> list[torch.device]:
    """Empty until torch has started CUDA: the process may be about to fork, or a rank that has yet to pick a GPU."""
    if os.environ.get("TRITON_INTERPRET") == "1":
        return [_CPU]
    if torch.cuda.is_initialized():
        return [torch.device("cuda", torch.cuda.current_device())]
    return [] if visible_devices() else [_CPU]


def _cuda_device(given: torch.device | str | int) -> torch.device:
    try:
        device = torch.device("cuda", given) if isinstance(given, int) else torch.device(given)
    except (RuntimeError, TypeError) as error:
        raise InputError("devices", f"{given!r} is not a device") from error
    count = torch.cuda.device_count()
    if device.type != "cuda" or (device.index or 0) >= count:
        raise InputError("devices", f"{device} is not one of this process's {count} CUDA devices")
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(name, f"must be a list, not {values!r}")
    return list(values)


def _start_afresh_in_child() -> None:
    """It keeps the books and cubins. The parent's counts are the parent's to send, and its threads are gone."""
    global _lock, active
    _lock = threading.RLock()
    active = Session(active.source, active.ops, Misses(active.source.url), active.extra_books, active.holdings)


os.register_at_fork(after_in_child=_start_afresh_in_child)
atexit.register(lambda: active.misses.report())
