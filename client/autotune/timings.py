"""What Triton has timed, as a result."""

from collections.abc import Mapping
from typing import Any

import torch

from tilebook.client.autotune.naming import fields_of
from tilebook.client.autotune.revision import COMPILER
from tilebook.kernels.runtime import driver
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.books.results import MAX_TIME_US, MAX_TRIALS, MIN_TIME_US, Result, Trial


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
