"""The real search over a fake GPU. Its times are made up, which is why it lives here and nowhere else."""

import os
import time
import zlib
from concurrent.futures import Future

from tilebook.kernels.gpus import H100
from tilebook.kernels.runtime.cubins import Cubin
from tilebook.kernels.runtime.devices import Device
from tilebook.tuner.measure.child import Child
from tilebook.tuner.search.tuner import Tuner

FAKE_H100 = Device(0, "GPU-00000000-fake", H100)


def fake_time_us(problem, config):
    """Steady for a problem and config, and between 10 and 20."""
    return 10 + zlib.crc32(f"{problem} {config}".encode()) % 1000 / 100


class FakeTimer:
    def __init__(self, seconds_per_problem=0.0, log=None):
        self.seconds_per_problem, self.log, self.is_new = seconds_per_problem, log, False

    def driver(self):
        return "fake driver"

    def check(self, problem, config):
        self.is_new = True

    def time(self, problem, configs, rounds):
        if self.is_new:
            self.is_new = False
            time.sleep(self.seconds_per_problem)
            if self.log:
                with self.log.open("a") as log:
                    print(problem, file=log)
        return [[fake_time_us(problem, config)] * rounds for config in configs]

    def time_alternative(self, problem, config, rounds):
        """As on a worker without the engine."""


class GatedTimer(FakeTimer):
    """Stays busy with one m for as long as `Site.hold` keeps its gate file, so that no test depends on speed."""

    def check(self, problem, config):
        self._pass(f"{problem.m}-check")
        return super().check(problem, config)

    def time(self, problem, configs, rounds):
        self._pass(problem.m)
        return super().time(problem, configs, rounds)

    def _pass(self, name):
        gate = self.log.parent / f"gate-{name}"
        if gate.exists():
            gate.with_name(f"held-{name}-{os.getpid()}").touch()
        while gate.exists():
            time.sleep(0.02)


class NoCompiler:
    def submit(self, build):
        future = Future()
        future.set_result(Cubin("fake", 32, 0, "fake compiler", b""))
        return future

    def compile_ahead(self, build):
        pass

    def forget(self):
        pass

    def close(self):
        pass


def fake_tuner(device=FAKE_H100, seconds_per_problem=0.0, log=None):
    return Tuner(device, Child("support.fakes:FakeTimer", seconds_per_problem, log), NoCompiler())
