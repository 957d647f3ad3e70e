"""Which config a kernel runs for a new key, and what Triton has timed as a result to share."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch

from tilebook.client.autotune import library, local
from tilebook.client.autotune.hook import NewKey
from tilebook.client.autotune.naming import fields_of, name_of, problem_of, spelling
from tilebook.client.autotune.revision import COMPILER, revision_of
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime import driver
from tilebook.kernels.runtime.devices import device_at
from tilebook.tuner.books.keys import default_gpu
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import MAX_TIME_US, MAX_TRIALS, MIN_TIME_US, Result, Trial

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


def result_of(problem: Problem, revision: str, winner: Any, timings: Mapping[Any, Any]) -> Result | None:
    """None if no config ran. The baseline is the first config, which is what runs untimed."""
    trials = [(config, _trial(config, timing)) for config, timing in timings.items()]
    best = next((trial for config, trial in trials if config is winner), None)
    if best is None or best.time_us is None:
        return None
    fastest = sorted((trial for _, trial in trials), key=lambda trial: trial.time_us or MAX_TIME_US)
    return Result(
        problem=problem,
        revision=revision,
        config=best.config,
        time_us=best.time_us,
        spread_us=best.spread_us or 0.0,
        baseline_us=trials[0][1].time_us,
        trials=tuple(fastest[:MAX_TRIALS]),
        compiler=COMPILER,
        driver=f"CUDA {driver.version()}" if torch.cuda.is_initialized() else "none",
    )


def _trial(config: Any, timing: Any) -> Trial:
    """Triton asks `do_bench` for milliseconds at the quantiles 0.5, 0.2 and 0.8. A kernel's own may give one number."""
    times_us = [1000 * float(each) for each in (timing if isinstance(timing, list | tuple) else [timing])]
    if not all(each < MAX_TIME_US for each in times_us):
        return Trial(fields_of(config), "compile_failed", reason="Triton could not compile it, or it is too big")
    # A book holds no shorter time, and a kernel's own `do_bench` may well return 0.
    return Trial(fields_of(config), "timed", max(times_us[0], MIN_TIME_US), (max(times_us) - min(times_us)) / 2)
