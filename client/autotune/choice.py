"""Which config a kernel runs for a new key."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch

from tilebook.client.autotune import library, local
from tilebook.client.autotune.hook import NewKey
from tilebook.client.autotune.naming import fields_of, name_of, problem_of, spelling
from tilebook.client.autotune.revision import revision_of
from tilebook.client.autotune.timings import result_of
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.devices import device_at
from tilebook.tuner.books.keys import default_gpu

log = logging.getLogger("tilebook")

_told: set[str] = set()


class _Key:
    """A new key in the book's terms."""

    def __init__(self, new: NewKey) -> None:
        self.problem = problem_of(new.tuner, new.arguments, _current_gpu())
        self.revision = revision_of(new.tuner, new.arguments, raced=new.configs)
        self.library = library.current()
        # A stored config only picks among the kernel's own objects. Nothing is ever made from it.
        self.own = {spelling(fields_of(config)): config for config in reversed(new.configs)}


def _current_gpu() -> Gpu:
    """Triton launches on the current device. Without one, the kernel runs in its interpreter."""
    return device_at(torch.cuda.current_device()).gpu if torch.cuda.is_initialized() else default_gpu()


def choose(new: NewKey, *, never_time: bool) -> None:
    if new.capturing and new.lent:
        return
    may_time, key = not (never_time or new.capturing), None
    with _or_unshared(new):
        key = _Key(new)
    for place, config, time_us in _measured(new, key, may_time) if key else ():
        if new.fits(config):
            log.debug("%s runs its measured config, from %s", key and key.problem, place)
            new.take(config, time_us)
            return
    # Triton's disk cache would bring a withdrawn winner back.
    withdrawn = key is not None and local.kept(key.problem, key.revision)[1] == "withdrawn"
    if not (settled := new.leave_to_triton(may_time=may_time, from_disk=not withdrawn)):
        _fall_back(new, key, new.take if never_time else new.lend)
    elif key:
        with _or_unshared(new):
            if result := result_of(key.problem, key.revision, *settled):
                key.library.add(result)


def _measured(new: NewKey, key: _Key, may_time: bool) -> Iterator[tuple[str, Any, float]]:
    with _or_unshared(new):
        for place, entry in key.library.measured(key.problem, key.revision, may_wait=may_time):
            if config := key.own.get(spelling(entry.config)):
                yield place, config, entry.time_us


def _borrowed(new: NewKey, key: _Key) -> Iterator[tuple[str, Any]]:
    with _or_unshared(new):
        key.library.misses.tally_of(key.problem).calls += 1
        for label, fields in key.library.borrowed(key.problem, key.revision):
            if config := key.own.get(spelling(fields)):
                yield label, config


def _fall_back(new: NewKey, key: _Key | None, run: Callable[[Any], None]) -> None:
    choices = chain(_borrowed(new, key) if key else (), (("first", config) for config in new.configs))
    # If none fits, the launch raises Triton's own error.
    label, config = next((choice for choice in choices if new.fits(choice[1])), ("first", new.configs[0]))
    log.info("%s is not timed, and runs the %s config", key.problem if key else name_of(new.tuner.base_fn), label)
    run(config)


@contextmanager
def _or_unshared(new: NewKey) -> Iterator[None]:
    """Nothing that goes wrong with sharing may stop a kernel. Its own hooks and launches run outside of this."""
    try:
        yield
    except Exception as error:
        if (reason := str(error) or repr(error)) not in _told:
            _told.add(reason)
            log.warning("the tuning of %s is not shared: %s", name_of(new.tuner.base_fn), reason)
