"""An H100 that notes down each launch and runs none. It patches torch and the driver for the rest of the process.

Only the driver's library and the cubins are mocks, so a launch takes its real path from the tensors' checks onwards.
"""

import ctypes
import hashlib
import struct

import torch
from cuda.bindings import driver as cuda
from torch.overrides import TorchFunctionMode

from tilebook.kernels.gpus import H100
from tilebook.kernels.runtime import cubins, driver
from tilebook.kernels.runtime.triton_build import TritonBuild

DEVICE = torch.device("cuda", 0)

_ATTRIBUTES = {
    "COMPUTE_CAPABILITY_MAJOR": 9,
    "COMPUTE_CAPABILITY_MINOR": 0,
    "MULTIPROCESSOR_COUNT": H100.num_sms,
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": H100.smem_bytes,
    "CLOCK_RATE": 1_980_000,
    "MEMORY_CLOCK_RATE": 2_619_000,
    "GLOBAL_MEMORY_BUS_WIDTH": 5120,
}
_LAUNCH_CONFIG = struct.Struct("3I 3I I P P I")  # CUlaunchConfig
_LAUNCH_ATTRIBUTE = struct.Struct("I4x 3I52x")  # CUlaunchAttribute
_CLUSTER_DIMENSION, _PROGRAMMATIC_LAUNCH = 4, 6


class CudaTensors(TorchFunctionMode):
    """Tensors hold no memory, and say that they are on the GPU."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if func.__name__ == "__get__" and name in ("device", "is_cuda"):
            return DEVICE if name == "device" else True
        if name == "data_ptr":
            # The size tells most tensors apart, and does not depend on the order in which they were allocated.
            return (args[0].untyped_storage().nbytes() << 32) + args[0].storage_offset() * args[0].itemsize
        kwargs = kwargs or {}
        return func(*args, **kwargs | ({"device": "meta"} if "device" in kwargs else {}))


class MockDriver:
    def __init__(self):
        self.launches = []
        """Pairs of a build and what the driver was given."""
        self._builds = []
        driver.library = driver._libcuda = lambda: self
        cubins.fetch = self._fetch
        torch._C._cuda_getCurrentRawStream = lambda index: 0

    def _fetch(self, build):
        """A Triton kernel's shared memory is its compiler's choice, so it counts as part of the machine code."""
        sizes = (32 * build.warps, 0) if isinstance(build, TritonBuild) else (build.threads, build.smem_bytes)
        self._builds.append(build)
        return cubins.Cubin("kernel", *sizes, compiler="none", image=b"")

    def __getattr__(self, name):
        """The types are the real ones, and any other call succeeds."""
        return getattr(cuda, name) if name.startswith("CU") else lambda *_: (0, 0)

    def cuDeviceGetName(self, length, device):
        return 0, H100.name.encode() + b"\0  "

    def cuDeviceGetUuid_v2(self, device):
        return 0, cuda.CUuuid()

    def cuDeviceGetAttribute(self, attribute, device):
        return 0, _ATTRIBUTES[attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_")]

    def cuModuleGetFunction(self, module, name):
        return 0, len(self._builds)

    def cuOccupancyMaxActiveClusters(self, function, config):
        return 0, 120 // config.gridDimX  # clusters leave some SMs empty

    def cuTensorMapEncodeTiled(self, to, dtype, rank, address, *layout):
        fields = [dtype, rank, address.value, *(each if isinstance(each, int) else list(each) for each in layout)]
        ctypes.memmove(to, hashlib.sha256(str(fields).encode()).digest()[:8], 8)

    def cuLaunchKernelEx(self, config, function, pointers, extra):
        build = self._builds[function - 1]
        pointers = (ctypes.c_void_p * len(build.parameters)).from_address(pointers)
        *sizes, smem_bytes, _, first, count = _LAUNCH_CONFIG.unpack(
            ctypes.string_at(config.getPtr(), _LAUNCH_CONFIG.size)
        )
        listed = _LAUNCH_ATTRIBUTE.iter_unpack(ctypes.string_at(first, count * _LAUNCH_ATTRIBUTE.size))
        attributes = {name: values for name, *values in listed}
        arguments = [
            value[:8].hex() if isinstance(value, bytes) else value
            for layout, pointer in zip(build.parameters, pointers, strict=True)
            for value in struct.unpack(f"={layout}", ctypes.string_at(pointer, struct.calcsize(f"={layout}")))
        ]
        launch = {
            "grid": sizes[:3],
            "block": sizes[3:],
            "cluster": attributes.get(_CLUSTER_DIMENSION, [1, 1, 1]),
            "pdl": _PROGRAMMATIC_LAUNCH in attributes,
            "smem_bytes": smem_bytes,
            "arguments": arguments,
        }
        self.launches.append((build, launch))
        return (0,)
