"""Cubins loaded on a device, ready to launch."""

import functools
import itertools
import struct
import threading
from array import array
from collections.abc import Callable
from typing import Any

from tilebook.kernels.runtime import cubins, driver
from tilebook.kernels.sizes import round_up

Grid = tuple[int, int, int]


class Kernel:
    def __init__(self, build: cubins.Build, device: int, cubin: cubins.Cubin) -> None:
        self.cubin = cubin
        self._device = device
        with driver.on_device(device):
            module = driver.call("cuModuleLoadData", cubin.image)
            self._function = driver.call("cuModuleGetFunction", module, cubin.name.encode())
            smem_limit = driver.library().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            driver.call("cuFuncSetAttribute", self._function, smem_limit, cubin.smem_bytes)

        # A launch's memory holds the parameters, each starting on 8 bytes, and then a pointer to each for the driver.
        sizes = [struct.calcsize(f"={parameter}") for parameter in build.parameters]
        padded = (f"{parameter}{-size % 8}x" for parameter, size in zip(build.parameters, sizes, strict=True))
        self._layout = struct.Struct(f"={''.join(padded)}{len(sizes)}Q")
        self._offsets = list(itertools.accumulate((round_up(size, 8) for size in sizes[:-1]), initial=0))

    @functools.cache  # noqa: B019  # a kernel is never unloaded
    def max_clusters(self, cluster: int, smem_bytes: int) -> int:
        """How many clusters fit on the device at once. They cannot span GPCs, so some SMs may stay empty."""
        with driver.on_device(self._device):
            config = self._config((cluster, 1, 1), False, cluster, smem_bytes)
            return int(driver.call("cuOccupancyMaxActiveClusters", self._function, config))

    def bind(
        self, grid: Grid, pdl: bool, head: struct.Struct, *rest: object, cluster: int = 1, smem_bytes: int | None = None
    ) -> Callable[..., None]:
        """Lays out a launch, and returns a function that makes it, given a stream and the values that `head` packs.

        Those are the kernel's first values, and `rest` are the others. With `pdl`, the kernel may start while the one
        before it runs, and must itself wait where it has to. `smem_bytes` defaults to the cubin's.
        """
        values = array("B", bytes(self._layout.size))
        start, size = values.buffer_info()
        self._layout.pack_into(values, 0, *head.unpack(bytes(head.size)), *rest, *[start + at for at in self._offsets])
        pointers = start + size - 8 * len(self._offsets)
        config = self._config(grid, pdl, cluster, smem_bytes or self.cubin.smem_bytes)

        # This is most of an eager call's time, so it looks nothing up, and switches contexts only if it must.
        cuda, device, function = driver.library(), self._device, self._function
        get_context, launch, pack, lock = cuda.cuCtxGetCurrent, cuda.cuLaunchKernelEx, head.pack_into, threading.Lock()
        own_context, last_stream = int(driver.primary_context(device)), 0

        def send(stream: int, *first: object) -> None:
            nonlocal last_stream
            with lock:
                pack(values, 0, *first)
                if stream != last_stream:
                    config.hStream = last_stream = stream
                if int(get_context()[1]) == own_context:
                    (status,) = launch(config, function, pointers, 0)
                else:
                    with driver.on_device(device):
                        (status,) = launch(config, function, pointers, 0)
            if status:
                raise driver.failure("cuLaunchKernelEx", status)

        return send

    def _config(self, grid: Grid, pdl: bool, cluster: int, smem_bytes: int) -> Any:
        config, attributes = driver.library().CUlaunchConfig(), _attributes(cluster, pdl)
        config.gridDimX, config.gridDimY, config.gridDimZ = grid
        config.blockDimX, config.blockDimY, config.blockDimZ = self.cubin.threads, 1, 1
        config.sharedMemBytes, config.attrs, config.numAttrs = smem_bytes, attributes, len(attributes)
        return config


@functools.cache
def _attributes(cluster: int, pdl: bool) -> list[Any]:
    cuda = driver.library()
    clustered, programmatic = cuda.CUlaunchAttribute(), cuda.CUlaunchAttribute()
    clustered.id = cuda.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
    clustered.value.clusterDim.x, clustered.value.clusterDim.y, clustered.value.clusterDim.z = cluster, 1, 1
    programmatic.id = cuda.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
    programmatic.value.programmaticStreamSerializationAllowed = 1
    return [clustered] * (cluster > 1) + [programmatic] * pdl


_kernels: dict[tuple[cubins.Build, int], Kernel] = {}


def load(build: cubins.Build, device: int, cubin: cubins.Cubin | None = None) -> Kernel:
    """A kernel stays loaded for the life of the process, because a captured graph may hold it."""
    if kernel := _kernels.get((build, device)):
        return kernel
    return _kernels.setdefault((build, device), Kernel(build, device, cubin or cubins.fetch(build)))
