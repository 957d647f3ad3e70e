"""Cubins loaded on a device, ready to launch."""

import ctypes
import functools
import itertools
import struct
import threading
from collections.abc import Callable

from tilebook.kernels.runtime import cubins, driver
from tilebook.kernels.sizes import round_up

Grid = tuple[int, int, int]

_MAX_DYNAMIC_SMEM = 8  # of CUfunction_attribute
_CLUSTER_DIMENSION, _PROGRAMMATIC_LAUNCH = 4, 6  # of CUlaunchAttributeID

# CUlaunchConfig: grid, block, shared memory, stream, attributes and their count.
_CONFIG = struct.Struct("3I 3I I P P I")
_STREAM_OFFSET = struct.calcsize("3I 3I I 0P")
# Two of CUlaunchAttribute, each an id and a 64-byte union.
_ATTRIBUTES = struct.Struct("I4x 3I52x I4x I60x")


class Kernel:
    def __init__(self, build: cubins.Build, device: int, cubin: cubins.Cubin) -> None:
        self.cubin = cubin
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
        self._offsets = list(itertools.accumulate((round_up(size, 8) for size in sizes[:-1]), initial=0))

    @functools.cache  # noqa: B019  # a kernel is never unloaded
    def max_clusters(self, cluster: int, smem_bytes: int) -> int:
        """How many clusters fit on the device at once. They cannot span GPCs, so some SMs may stay empty."""
        with driver.on_device(self._device):
            config = self._config((cluster, 1, 1), False, cluster, smem_bytes)
            return driver.query("cuOccupancyMaxActiveClusters", self._function, config)

    def bind(
        self, grid: Grid, pdl: bool, head: struct.Struct, *rest: object, cluster: int = 1, smem_bytes: int | None = None
    ) -> Callable[..., None]:
        """Lays out a launch, and returns a function that makes it, given a stream and the values that `head` packs.

        Those are the kernel's first values, and `rest` are the others. With `pdl`, the kernel may start while the one
        before it runs, and must itself wait where it has to. `smem_bytes` defaults to the cubin's.
        """
        values = ctypes.create_string_buffer(self._layout.size)
        self._layout.pack_into(values, 0, *head.unpack(bytes(head.size)), *rest)
        start = ctypes.addressof(values)
        pointers = (ctypes.c_void_p * len(self._offsets))(*[start + offset for offset in self._offsets])
        config = self._config(grid, pdl, cluster, smem_bytes or self.cubin.smem_bytes)
        config_stream = ctypes.c_void_p.from_buffer(config, _STREAM_OFFSET)

        # This is most of an eager call's time, so it looks nothing up, and switches contexts only if it must.
        cuda, device, function = driver.library(), self._device, self._function
        get_context, launch, pack, lock = cuda.cuCtxGetCurrent, cuda.cuLaunchKernelEx, head.pack_into, threading.Lock()
        own_context, current_context = driver.primary_context(device).value, (ctypes.c_void_p * 1)()

        def send(stream: int, *first: object) -> None:
            with lock:
                pack(values, 0, *first)
                config_stream.value = stream
                get_context(current_context)
                if current_context[0] == own_context:
                    status = launch(config, function, pointers, None)
                else:
                    with driver.on_device(device):
                        status = launch(config, function, pointers, None)
            if status:
                raise driver.failure("cuLaunchKernelEx", status)

        return send

    def _config(self, grid: Grid, pdl: bool, cluster: int, smem_bytes: int) -> "ctypes.Array[ctypes.c_char]":
        # A launch names the attributes that it needs as a run of the two.
        first = ctypes.addressof(_attributes(cluster)) + (0 if cluster > 1 else _ATTRIBUTES.size // 2)
        config = ctypes.create_string_buffer(round_up(_CONFIG.size, 8))
        _CONFIG.pack_into(config, 0, *grid, self.cubin.threads, 1, 1, smem_bytes, 0, first, (cluster > 1) + pdl)
        return config


@functools.cache
def _attributes(cluster: int) -> "ctypes.Array[ctypes.c_char]":
    return ctypes.create_string_buffer(_ATTRIBUTES.pack(_CLUSTER_DIMENSION, cluster, 1, 1, _PROGRAMMATIC_LAUNCH, 1))


_kernels: dict[tuple[cubins.Build, int], Kernel] = {}


def load(build: cubins.Build, device: int, cubin: cubins.Cubin | None = None) -> Kernel:
    """A kernel stays loaded for the life of the process, because a captured graph may hold it."""
    if kernel := _kernels.get((build, device)):
        return kernel
    return _kernels.setdefault((build, device), Kernel(build, device, cubin or cubins.fetch(build)))
