"""Cubins loaded on a device, ready to launch."""

import ctypes
import functools
import itertools
import struct
import threading

from tilebook.kernels import cubins, driver
from tilebook.kernels.sizes import round_up

Grid = tuple[int, int, int]

_MAX_DYNAMIC_SMEM = 8  # of CUfunction_attribute
_CLUSTER_DIMENSION, _PROGRAMMATIC_LAUNCH = 4, 6  # of CUlaunchAttributeID

# CUlaunchConfig: grid, block, shared memory, stream, attributes and their count.
_CONFIG = struct.Struct("3I 3I I P P I")
# Two of CUlaunchAttribute, each an id and a 64-byte union.
_ATTRIBUTES = struct.Struct("I4x 3I52x I4x I60x")


class Kernel:
    """Holds the memory that a launch passes to the driver, so that a launch only fills it in."""

    def __init__(self, build: cubins.Build, device: int) -> None:
        self.cubin = cubin = cubins.fetch(build)
        self._device = device
        with driver.on_device(device):
            module = driver.create("cuModuleLoadData", cubin.image)
            self._function = driver.create("cuModuleGetFunction", module, cubin.name.encode())
            driver.call("cuFuncSetAttribute", self._function, _MAX_DYNAMIC_SMEM, cubin.smem_bytes)

        # Each parameter starts on 8 bytes, and the driver gets a pointer to each.
        sizes = [struct.calcsize(f"={parameter}") for parameter in build.parameters]
        self._layout = struct.Struct(
            "=" + "".join(f"{parameter}{-size % 8}x" for parameter, size in zip(build.parameters, sizes, strict=True))
        )
        self._values = ctypes.create_string_buffer(self._layout.size)
        starts = itertools.accumulate(
            (round_up(size, 8) for size in sizes[:-1]), initial=ctypes.addressof(self._values)
        )
        self._pointers = (ctypes.c_void_p * len(sizes))(*starts)

        self._attributes = ctypes.create_string_buffer(
            _ATTRIBUTES.pack(_CLUSTER_DIMENSION, cubin.cluster, 1, 1, _PROGRAMMATIC_LAUNCH, 1)
        )
        # Launches name the attributes that they need as a run of these two.
        self._clustered = cubin.cluster > 1
        self._first_attribute = ctypes.addressof(self._attributes) + (0 if self._clustered else _ATTRIBUTES.size // 2)
        self._config = ctypes.create_string_buffer(round_up(_CONFIG.size, 8))
        self._lock = threading.Lock()

    @functools.cached_property
    def max_clusters(self) -> int:
        """How many clusters fit on the device at once. They cannot span GPCs, so some SMs may stay empty."""
        with self._lock, driver.on_device(self._device):
            self._configure((self.cubin.cluster, 1, 1), 0, False)
            return driver.query("cuOccupancyMaxActiveClusters", self._function, self._config)

    def launch(self, grid: Grid, stream: int, pdl: bool, *values: object) -> None:
        """With `pdl`, the kernel may start while the one before it runs, and must itself wait where it has to."""
        with self._lock, driver.on_device(self._device):
            self._layout.pack_into(self._values, 0, *values)
            self._configure(grid, stream, pdl)
            driver.call("cuLaunchKernelEx", self._config, self._function, self._pointers, None)

    def _configure(self, grid: Grid, stream: int, pdl: bool) -> None:
        cubin, count = self.cubin, self._clustered + pdl
        _CONFIG.pack_into(
            self._config, 0, *grid, cubin.threads, 1, 1, cubin.smem_bytes, stream, self._first_attribute, count
        )


@functools.cache
def load(build: cubins.Build, device: int) -> Kernel:
    """A kernel stays loaded for the life of the process, because a captured graph may hold it."""
    return Kernel(build, device)
