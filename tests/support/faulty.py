"""A fake GPU on which chosen configs misbehave."""

import os
import signal
import time
from collections import Counter

from support.fakes import FakeTimer
from tilebook.kernels.errors import CompileError, CudaError, InputError


class FaultyTimer(FakeTimer):
    """`script` gives some configs a time in microseconds, or the name of a way to fail. The others take 100.

    A list gives the time of each round, and its last stands for all later ones.
    """

    def __init__(self, script):
        super().__init__()
        self.script, self.rounds = script, Counter()

    def check(self, problem, config):
        if problem.n > 100_000:
            raise InputError("shape", "too big for the GPU")
        match self.script.get(config):
            case "segfault":
                os.kill(os.getpid(), signal.SIGSEGV)
            case "hang":
                time.sleep(3600)
            case "cuda error":
                raise CudaError("an illegal memory access was encountered")
            case "does not load":
                raise CompileError("the cache is read-only")
            case "wrong":
                return "half of the elements differ"
        return None

    def time(self, problem, configs, rounds):
        if any(self.script.get(config) == "dies when timed" for config in configs):
            os._exit(3)
        return [[self._next_time(config) for _ in range(rounds)] for config in configs]

    def _next_time(self, config):
        self.rounds[config] += 1
        match self.script.get(config, 100):
            case "wrong":
                return 1  # so it would win if it were ever timed
            case [*times]:
                return times[: self.rounds[config]][-1]
            case time_us:
                return time_us
