"""The CUDA driver, through cuda-bindings, with its errors raised. Importing this loads nothing."""

import ctypes
import functools
import uuid
from typing import Any

from tilebook.kernels.errors import CudaError
from tilebook.kernels.sizes import round_up

TENSOR_MAP_BYTES = 128


@functools.cache
def library() -> Any:
    try:
        from cuda.bindings import driver

        (status,) = driver.cuInit(0)
    except (ImportError, RuntimeError) as error:
        raise CudaError(f"no NVIDIA driver is installed: {error}") from error
    if status:
        raise CudaError(f"the NVIDIA driver found no usable GPU (CUDA error {status:d})")
    return driver


def failure(name: str, status: int) -> CudaError:
    _, text = library().cuGetErrorString(library().CUresult(status))
    return CudaError(f"{name}: {(text or b'unknown error').decode()} (CUDA error {status:d})")


def call(name: str, *arguments: object) -> Any:
    """Returns the function's result, if it has one."""
    returned = getattr(library(), name)(*arguments)
    if returned[0]:
        raise failure(name, returned[0])
    return returned[-1]


def version() -> str:
    """The newest CUDA that the driver runs, such as 13.0."""
    number = call("cuDriverGetVersion")
    return f"{number // 1000}.{number % 1000 // 10}"


def device_count() -> int:
    try:
        return int(call("cuDeviceGetCount"))
    except CudaError:
        return 0


def device_attribute(index: int, name: str) -> int:
    attribute = getattr(library().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call("cuDeviceGetAttribute", attribute, call("cuDeviceGet", index)))


def device_name(index: int) -> str:
    name: bytes = call("cuDeviceGetName", 256, call("cuDeviceGet", index))
    return name.partition(b"\0")[0].decode()


def device_uuid(index: int) -> str:
    # Only the second version tells MIG instances apart. CUDA 13 gave it the first one's name.
    name = "cuDeviceGetUuid_v2" if hasattr(library(), "cuDeviceGetUuid_v2") else "cuDeviceGetUuid"
    return f"GPU-{uuid.UUID(bytes=call(name, call('cuDeviceGet', index)).bytes)}"


@functools.cache
def primary_context(index: int) -> Any:
    """The context that torch uses for the device."""
    return call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", index))


class on_device:  # named as it reads in a `with`; a class, because a generator costs a microsecond each time
    """Makes the context that torch uses for a device current in this thread, and then restores the caller's."""

    __slots__ = ("_context",)

    def __init__(self, index: int) -> None:
        self._context = primary_context(index)

    def __enter__(self) -> None:
        call("cuCtxPushCurrent", self._context)

    def __exit__(self, *_: object) -> None:
        call("cuCtxPopCurrent")


def encode_tensor_map(device: int, *arguments: object) -> bytes:
    """Takes the arguments of `cuTensorMapEncodeTiled` as ctypes values.

    CUDA's documentation requires the map to lie on 64 bytes, and cuda-bindings (12.9 to 13.5) allocates it on 16.
    """
    memory = ctypes.create_string_buffer(TENSOR_MAP_BYTES + 64)
    aligned = round_up(ctypes.addressof(memory), 64)
    with on_device(device):
        if status := _libcuda().cuTensorMapEncodeTiled(ctypes.c_void_p(aligned), *arguments):
            raise failure("cuTensorMapEncodeTiled", status)
    return ctypes.string_at(aligned, TENSOR_MAP_BYTES)


@functools.cache
def _libcuda() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")
