"""Finds a GPU that nothing else is using, and keeps other Tilebook processes from timing on it."""

import functools
import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pynvml
from filelock import FileLock, Timeout

from tilebook.kernels.errors import TilebookError
from tilebook.kernels.runtime.devices import Device, visible_devices

_DEVICE_FILE = "/dev/nvidia{minor}"

_IDLE_PERCENT = 2  # what a desktop on the same GPU takes
# The driver averages over up to a second, so the caller's own last kernels show for that long.
_SETTLE_SECONDS = 3.0
_POLL_SECONDS = 0.1

logger = logging.getLogger(__name__)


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
            if not is_in_use(device):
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


class GpuHeld(TilebookError):
    def __init__(self, path: Path | str) -> None:
        super().__init__(f"another Tilebook process holds this GPU ({path})")


@contextmanager
def gpu_lock(device: Device) -> Iterator[None]:
    """Raises `GpuHeld` at once if it is taken. The system releases it when its holder dies.

    It is the same for every user, database and cache. It locks the GPU's device file, which processes share whatever
    their temporary folder is, and also a file in that folder, since a MIG slice has no device file of its own.
    """
    import fcntl  # Windows lacks it, and its commands import this module too

    lock_file = Path(tempfile.gettempdir()) / f"tilebook-{device.uuid}.lock"
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_file, timeout=0, mode=0o666))
        except Timeout:
            raise GpuHeld(lock_file) from None
        with suppress(pynvml.NVMLError, OSError):
            path = _DEVICE_FILE.format(minor=pynvml.nvmlDeviceGetMinorNumber(handle_of(device)))
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise GpuHeld(path) from None
        yield


def is_in_use(device: Device) -> bool:
    """Returns at once if the GPU is idle, and else after a few seconds. The caller must have no kernel running.

    This goes by the GPU's load, not by its list of processes. In a container that list holds ids that are not ours, so
    our own measuring child could not be told from a stranger. Idle, it adds no load.
    """
    deadline = time.monotonic() + _SETTLE_SECONDS
    while True:
        settled = time.monotonic() >= deadline
        if _load_percent(device) <= _IDLE_PERCENT:
            return False
        if settled:
            return True
        time.sleep(_POLL_SECONDS)


def _load_percent(device: Device) -> int:
    try:
        return int(pynvml.nvmlDeviceGetUtilizationRates(handle_of(device)).gpu)
    except pynvml.NVMLError:
        _warn_once(device)  # a MIG slice has no such figure, and must still be tunable
        return 0


@functools.cache
def handle_of(device: Device) -> object:
    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByUUID(device.uuid)


@functools.cache
def _warn_once(device: Device) -> None:
    logger.warning("NVML does not report the load of GPU %d, so other work on it goes unnoticed", device.index)
