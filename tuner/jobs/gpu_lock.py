"""Keeps two Tilebook processes from timing on one GPU, which would spoil the times of both."""

import tempfile
from pathlib import Path

from filelock import BaseFileLock, FileLock

from tilebook.kernels.runtime.devices import Device


def gpu_lock(device: Device) -> BaseFileLock:
    """The system releases it when its holder dies. It is the same for every user, database and cache."""
    return FileLock(Path(tempfile.gettempdir()) / f"tilebook-{device.uuid}.lock", mode=0o666)
