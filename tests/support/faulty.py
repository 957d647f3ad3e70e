"""A fake GPU on which chosen configs misbehave."""

import os
import signal
import time

from support.fakes import FakeRig
from tilebook.kernels.errors import CudaError, InputError


class FaultyRig(FakeRig):
    """`script` gives some configs a time in microseconds, or the name of a way to fail. The others take 100."""

    def __init__(self, script):
        super().__init__()
        self.script = script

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
            case "wrong":
                return "half of the elements differ"
        return None

    def time(self, problem, configs, rounds):
        if any(self.script.get(config) == "dies when timed" for config in configs):
            os._exit(3)
        # A wrong one would win if it were ever timed.
        return [
            [1 if self.script.get(config) == "wrong" else self.script.get(config, 100)] * rounds for config in configs
        ]
