"""The GPUs in this machine."""

import functools
import json
import subprocess
import sys
from dataclasses import asdict, dataclass

from tilebook.kernels import gpus
from tilebook.kernels.errors import CudaError
from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime import driver

_PROBE_SECONDS = 60  # a driver without persistence mode takes seconds per GPU to start


@dataclass(frozen=True)
class Device:
    index: int
    """CUDA's ordinal among the visible devices."""
    uuid: str
    gpu: Gpu


@functools.cache
def device_at(index: int) -> Device:
    """Asks the driver once per device. This loads CUDA into the calling process."""
    attribute = functools.partial(driver.device_attribute, index)
    gpu = Gpu(
        name=driver.device_name(index),
        arch=10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR"),
        num_sms=attribute("MULTIPROCESSOR_COUNT"),
        smem_bytes=attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
    )
    gpus.register(gpu)
    return Device(index, driver.device_uuid(index), gpu)


@functools.cache
def dram_bytes_per_cycle(index: int) -> float:
    """DRAM's peak rate, for each cycle of an SM at its top clock. Memory moves data on both edges of its own."""
    attribute = functools.partial(driver.device_attribute, index)
    per_ms = 2 * attribute("MEMORY_CLOCK_RATE") * attribute("GLOBAL_MEMORY_BUS_WIDTH") / 8
    return per_ms / attribute("CLOCK_RATE")


@functools.cache
def visible_devices() -> tuple[Device, ...]:
    """The devices that CUDA would show this process, found by a child so that the caller stays free of CUDA."""
    try:
        probe = subprocess.run(
            [sys.executable, "-m", __name__], capture_output=True, text=True, timeout=_PROBE_SECONDS, check=True
        )
    except subprocess.SubprocessError as error:
        raise CudaError(f"could not list this machine's GPUs: {error}") from error
    devices = tuple(Device(row["index"], row["uuid"], Gpu(**row["gpu"])) for row in json.loads(probe.stdout))
    for device in devices:
        gpus.register(device.gpu)
    return devices


if __name__ == "__main__":
    print(json.dumps([asdict(device_at(index)) for index in range(driver.device_count())]))
