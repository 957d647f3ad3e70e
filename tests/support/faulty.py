"""A fake GPU on which chosen configs misbehave, and builds that do."""

import os
import signal
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support.fakes import FakeTimer
from tilebook.kernels.errors import CompileError, CudaError, InputError
from tilebook.kernels.runtime.cubins import Cubin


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

    def time_alternative(self, problem, config, rounds):
        if self.script.get("alternative") == "cannot be imported":
            raise ImportError("no module named humming")
        return self.time(problem, [config, "alternative"], rounds) if "alternative" in self.script else None

    def _next_time(self, config):
        self.rounds[config] += 1
        match self.script.get(config, 100):
            case "wrong":
                return 1  # so it would win if it were ever timed
            case [*times]:
                return times[: self.rounds[config]][-1]
            case time_us:
                return time_us


@dataclass(frozen=True)
class Scripted:
    """A build that compiles nothing. Each try adds its name to `folder/log`, and waits until `folder/gate` exists."""

    folder: Path
    name: str
    kills: int = 0
    """How many tries end in SIGKILL."""
    errors: int = 0

    def identity(self):
        return str(self)

    def compile(self):
        with (self.folder / "log").open("a") as log:
            print(self.name, file=log)
        while not (self.folder / "gate").exists():
            time.sleep(0.01)
        attempt = tried(self.folder).count(self.name)
        if attempt <= self.kills:
            os.kill(os.getpid(), signal.SIGKILL)
        if attempt <= self.errors:
            raise CompileError("the disk is full")
        return Cubin(self.name, 32, 0, "scripted", b"")


def tried(folder):
    log = folder / "log"
    return log.read_text().split() if log.exists() else []
