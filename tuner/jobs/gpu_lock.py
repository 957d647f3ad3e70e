"""Keeps two Tilebook processes from timing on one GPU, which would spoil the times of both."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pynvml
from filelock import FileLock, Timeout

from tilebook.kernels.errors import TilebookError
from tilebook.kernels.runtime.devices import Device
from tilebook.tuner.jobs.gpu_load import handle_of

_DEVICE_FILE = "/dev/nvidia{minor}"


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
