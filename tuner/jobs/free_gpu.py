"""Finds a GPU of this machine to tune on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tilebook.kernels.errors import TilebookError
from tilebook.kernels.runtime.devices import Device, visible_devices
from tilebook.tuner.jobs import gpu_load
from tilebook.tuner.jobs.gpu_lock import GpuHeld, gpu_lock


def devices_of_type(gpu: str) -> list[Device]:
    devices = visible_devices()
    if fitting := [device for device in devices if device.gpu.name == gpu]:
        return fitting
    present = "only " + " and ".join(sorted({device.gpu.name for device in devices})) if devices else "no GPU"
    raise TilebookError(f"tuning needs an {gpu}, and this machine has {present}; set TILEBOOK_URL to tune on a service")


@contextmanager
def first_free(devices: list[Device]) -> Iterator[Device]:
    in_use = False
    for device in devices:
        with ExitStack() as stack:
            try:
                stack.enter_context(gpu_lock(device))
            except GpuHeld:
                continue
            if not gpu_load.is_in_use(device):
                yield device
                return
        in_use = True
    if in_use:
        raise TilebookError(
            f"something else is using every {devices[0].gpu.name} here, which would distort the timings"
        )
    raise TilebookError(
        f"another Tilebook process holds every {devices[0].gpu.name} here; if it is `tilebook serve`, "
        "set TILEBOOK_URL to tune through it"
    )
