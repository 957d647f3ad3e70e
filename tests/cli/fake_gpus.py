"""The `tilebook` command on a machine with fake GPUs. `support.servers.Site` starts it.

FAKE_GPU and FAKE_ARCH give their type.
Tuning ends the process at FAKE_FATAL_M, raises at FAKE_BROKEN_M and fails at FAKE_FAILING_M.
FAKE_REVISION, FAKE_HOST and FAKE_DEAD_SECONDS replace the kernels' revision, the host's name and a worker's time-out.
FAKE_REVISED names the only ops that get that revision. FAKE_ROUTED adds the op of `support.routed`.
"""

import os
import socket
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pynvml

from support.fakes import FAKE_H100, NoCompiler
from support.routed import ROUTED
from tilebook.kernels import gpus
from tilebook.kernels.errors import CudaError
from tilebook.kernels.runtime import devices
from tilebook.tuner.books.results import Failure
from tilebook.tuner.measure.child import Child
from tilebook.tuner.ops import OPS
from tilebook.tuner.search import tuner as tuner_module

GPU = replace(FAKE_H100.gpu, name=os.environ.get("FAKE_GPU", FAKE_H100.gpu.name), arch=int(os.getenv("FAKE_ARCH", 90)))
DEVICES = tuple(devices.Device(index, f"GPU-fake-{index}", GPU) for index in range(int(os.environ["FAKE_GPUS"])))


def make_tuner(device, real=tuner_module.Tuner):
    timer = Child("support.fakes:GatedTimer", float(os.environ["FAKE_SECONDS"]), Path(os.environ["FAKE_LOG"]))
    tuner = real(device, timer, NoCompiler())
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


def utilization(uuid):
    """The load of a fake GPU is the number in a file, if there is one."""
    file = Path(os.environ["FAKE_LOG"]).with_name(f"load-{uuid}")
    text = file.read_text() if file.exists() else "0"
    if not text.isdigit():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
    return SimpleNamespace(gpu=int(text))


def worker_command(real, device):
    _python, _flag, _module, *arguments = real(device)
    return [sys.executable, __file__, *arguments]


def replace_everywhere(real, fake):
    """In a fork, other modules have imported it already."""
    for name, module in list(sys.modules.items()):
        if name.startswith("tilebook.") and module and vars(module).get(real.__name__) is real:
            setattr(module, real.__name__, fake)


if __name__ == "__main__":
    gpus.register(GPU)
    replace_everywhere(devices.visible_devices, lambda: DEVICES)
    replace_everywhere(tuner_module.Tuner, make_tuner)
    pynvml.nvmlInit, pynvml.nvmlDeviceGetHandleByUUID = lambda: None, lambda uuid: uuid
    pynvml.nvmlDeviceGetUtilizationRates = utilization
    if sys.argv[1] in ("serve", "worker"):  # the other commands also run on a base install
        from tilebook.service.worker import supervisor

        replace_everywhere(supervisor.worker_command, partial(worker_command, supervisor.worker_command))
    if "FAKE_ROUTED" in os.environ:
        OPS[ROUTED.name] = ROUTED
    if "FAKE_REVISION" in os.environ:
        for op in os.environ.get("FAKE_REVISED", ",".join(OPS)).split(","):
            for space in OPS[op].spaces.values():
                type(space).revision = os.environ["FAKE_REVISION"]
    if "FAKE_HOST" in os.environ:
        socket.gethostname = lambda: os.environ["FAKE_HOST"]
    if "FAKE_DEAD_SECONDS" in os.environ:
        from tilebook.service.jobs import fleet

        fleet.DEAD_SECONDS = float(os.environ["FAKE_DEAD_SECONDS"])

    from tilebook.cli import main

    main()
