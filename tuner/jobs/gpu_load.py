"""Whether something else is running kernels on a GPU.

This goes by the GPU's load while the caller runs nothing, not by its list of processes. In a container that list holds
ids that are not ours, so our own measuring child could not be told from a stranger. Idle, it adds no load.
"""

import functools
import logging
import time

import pynvml

from tilebook.kernels.runtime.devices import Device

_IDLE_PERCENT = 2  # what a desktop on the same GPU takes
# The driver averages over up to a second, so the caller's own last kernels show for that long.
_SETTLE_SECONDS = 3.0
_POLL_SECONDS = 0.1

logger = logging.getLogger(__name__)


def is_in_use(device: Device) -> bool:
    """Returns at once if the GPU is idle, and else after a few seconds. The caller must have no kernel running."""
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
