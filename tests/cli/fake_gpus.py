"""The `tilebook` command on a machine with fake GPUs. `support.servers.Site` starts it.

FAKE_GPU names their type. Tuning ends the process at FAKE_FATAL_M, raises at FAKE_BROKEN_M and fails at FAKE_FAILING_M.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

from support.fakes import FAKE_H100, fake_tuner
from tilebook.kernels import devices, gpus
from tilebook.kernels.errors import CudaError
from tilebook.service import supervisor
from tilebook.tuner import keys, search
from tilebook.tuner.results import Failure

GPU = replace(FAKE_H100.gpu, name=os.environ.get("FAKE_GPU", FAKE_H100.gpu.name))
DEVICES = tuple(devices.Device(index, f"GPU-fake-{index}", GPU) for index in range(int(os.environ["FAKE_GPUS"])))


def make_tuner(device):
    tuner = fake_tuner(device, float(os.environ["FAKE_SECONDS"]), Path(os.environ["FAKE_LOG"]))
    tune = tuner.tune

    def tune_with_faults(problems, book):
        for outcome in tune(problems, book):
            m = str(outcome.problem.m)
            if m == os.environ.get("FAKE_FATAL_M"):
                os._exit(9)
            if m == os.environ.get("FAKE_BROKEN_M"):
                raise CudaError("the GPU fell off the bus")
            yield Failure(outcome.problem, "too [big]") if m == os.environ.get("FAKE_FAILING_M") else outcome

    tuner.tune = tune_with_faults
    return tuner


def worker_command(device, real=supervisor.worker_command):
    _python, _flag, _module, *arguments = real(device)
    return [sys.executable, __file__, *arguments]


if __name__ == "__main__":
    gpus.register(GPU)
    devices.visible_devices = keys.visible_devices = lambda: DEVICES
    search.Tuner = make_tuner
    supervisor.worker_command = worker_command

    from tilebook.cli import main

    main()
