"""Stands where Triton's autotuner asks its disk cache, which it does once for each new key, after pruning.

`Autotuner.run` stays as it is, so a repeated call runs none of Tilebook's code.
"""

import inspect
import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import torch
from triton import Config, knobs
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.jit import JITFunction

_ask_disk = Autotuner.check_disk_cache
_choose: Callable[["NewKey"], None]


class _WouldTime(Exception):
    pass


class _Cache(dict[Hashable, Any]):
    """A kernel's configs by key. One that is only `lent` runs, yet Triton asks again at the key's next call."""

    def __init__(self, configs: dict[Hashable, Any]) -> None:
        super().__init__(configs)
        self.lent: dict[Hashable, Any] = {}

    def __missing__(self, key: Hashable) -> Any:
        return self.lent[key]


class NewKey:
    """A call of a kernel that has no config for its key yet."""

    def __init__(self, tuner: Any, key: Hashable, configs: Sequence[Any], benchmark: Callable[[], None]) -> None:
        self.tuner, self._key, self._benchmark = tuner, key, benchmark
        self.configs = configs
        """Those that the kernel's pruning has left."""
        self.timed = False
        # Triton's key has no names, and the order of its dtypes follows that of the caller's keywords.
        call = inspect.getclosurevars(benchmark).nonlocals
        self._args, self._kwargs = call["args"], call["kwargs"]
        self._positional = dict(zip(tuner.arg_names, self._args, strict=False))
        self.arguments = self._positional | {name: v for name, v in self._kwargs.items() if name in tuner.arg_names}
        self.capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()

    def fits(self, config: Any) -> bool:
        """Compiles what the launch would. A constant outside the key can make a config too big for the GPU."""
        compiled = self.tuner.fn
        while hasattr(compiled, "fn") and not isinstance(compiled, JITFunction):
            compiled = compiled.fn
        if config.pre_hook or not isinstance(compiled, JITFunction):  # a hook may set what the compiler reads
            return True
        try:
            kernel = self.tuner.fn.run(*self._args, **self._kwargs | {"warmup": True}, **config.all_kwargs())
            getattr(kernel, "run", None)  # loads it, which is when Triton checks its resources
        except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
            return False
        return True

    def take(self, config: Any, time_us: float | None = None) -> None:
        self.tuner.cache[self._key] = config
        self.tuner.configs_timings = {config: [time_us / 1000] * 3} if time_us else {}
        if not self.capturing:  # a key's first call finds `reset_to_zero` done, as it would after timing
            self.tuner.pre_hook(self._positional | self._kwargs | config.all_kwargs(), reset_only=True)

    def lend(self, config: Any) -> None:
        """Runs the config for this call alone."""
        if not isinstance(self.tuner.cache, _Cache):
            self.tuner.cache = _Cache(self.tuner.cache)
        self.tuner.cache.lent[self._key] = config
        self.tuner.configs_timings = {}

    @property
    def lent(self) -> Any:
        return getattr(self.tuner.cache, "lent", {}).get(self._key)

    def leave_to_triton(self, *, may_time: bool, from_disk: bool = True) -> tuple[Any, dict[Any, Any]] | None:
        """The winner and each config's time, from Triton's disk cache if the kernel has that on, or else timed."""

        def benchmark() -> None:
            if not may_time:
                raise _WouldTime
            self.restore_arguments()
            self._benchmark()

        with suppress(_WouldTime):
            self.timed = not _as_usual(self.tuner, self._key, self.configs, benchmark, from_disk=from_disk)
            return self.tuner.cache[self._key], self.tuner.configs_timings
        return None

    def restore_arguments(self) -> None:
        """Triton keeps a call's arguments on the kernel, where another thread's call may have cleared them."""
        self.tuner.nargs = self._positional


def install(choose: Callable[[NewKey], None]) -> None:
    """Changes the class, and so the kernels that exist already. Raises, and changes nothing, if Triton differs."""
    global _choose
    _rehearse()
    _choose = choose
    Autotuner.check_disk_cache = _on_new_key
    Autotuner.cache_results = property(_asks_first, lambda tuner, own: vars(tuner).update(cache_results=own))


def _asks_first(tuner: Any) -> bool:
    """A subclass with a disk cache of its own keeps its own setting."""
    return type(tuner).check_disk_cache is _on_new_key or vars(tuner)["cache_results"]


def _as_usual(
    tuner: Any, key: Hashable, configs: Sequence[Any], benchmark: Callable[[], None], *, from_disk: bool = True
) -> bool:
    if from_disk and vars(tuner).get("cache_results"):
        return bool(_ask_disk(tuner, key, configs, benchmark))
    benchmark()
    return False


def _on_new_key(tuner: Any, key: Hashable, configs: Sequence[Any], benchmark: Callable[[], None]) -> bool:
    """Returns whether nothing was timed."""
    # After a graph break, torch.compile would trace all that is called here. Importing its tracer takes seconds.
    settle = torch.compiler.disable(_settle) if "torch._dynamo" in sys.modules else _settle
    return bool(settle(tuner, key, configs, benchmark))


def _settle(tuner: Any, key: Hashable, configs: Sequence[Any], benchmark: Callable[[], None]) -> bool:
    try:
        new = NewKey(tuner, key, configs, benchmark)
    except (KeyError, TypeError):  # a subclass with a `run` of its own
        return _as_usual(tuner, key, configs, benchmark)
    _choose(new)
    new.restore_arguments()
    return not new.timed


def _rehearse() -> None:
    """Takes a kernel that launches nothing through each step that the hook relies on."""
    launched: list[int] = []
    seen: list[NewKey] = []

    def check_disk_cache(tuner: Any, *call: Any) -> bool:
        seen.append(new := NewKey(tuner, *call))
        if new.arguments["n"] == 0:
            new.leave_to_triton(may_time=True)
        else:
            (new.take if new.arguments["n"] == 1 else new.lend)(new.configs[1])
        return not new.timed

    members = {
        "check_disk_cache": check_disk_cache,
        "cache_results": property(lambda _: True, lambda *_: None),
        "_bench": lambda *_, **__: [1.0] * 3,
    }
    kernel = SimpleNamespace(fn=_rehearse, run=lambda n, size, **_: launched.append(size))
    configs = [Config({"size": size}) for size in (1, 2)]
    with knobs.autotuning.scope():
        knobs.autotuning.print, knobs.autotuning.listener = False, None
        tuner = type("Rehearsal", (Autotuner,), members)(kernel, ["n", "size"], configs, ["n"], None, None)
        tuner[1,](0)
        timed = list(tuner.configs_timings)
        for n in 0, 1, 1, 2, 2:
            tuner[1,](n=n)
    found = launched, [new.arguments["n"] for new in seen], timed, tuner.keys, tuner.base_fn
    if found != ([1, 1, 2, 2, 2, 2], [0, 1, 2, 2], configs, ["n"], _rehearse):
        raise RuntimeError("it does not ask check_disk_cache once for each new key")
