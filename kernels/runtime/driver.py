"""The few calls of the CUDA driver that Tilebook needs. Importing this loads nothing.

They go through ctypes, so that a launch is one foreign call on memory that was laid out beforehand.
"""

import ctypes
import functools
import uuid
from enum import IntEnum

from tilebook.kernels.errors import CudaError


class Attribute(IntEnum):
    """Values of `CUdevice_attribute`."""

    CLOCK_KHZ = 13
    MULTIPROCESSORS = 16
    MEMORY_CLOCK_KHZ = 36
    MEMORY_BUS_BITS = 37
    CAPABILITY_MAJOR = 75
    CAPABILITY_MINOR = 76
    SMEM_PER_CTA = 97


@functools.cache
def library() -> ctypes.CDLL:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise CudaError(f"no NVIDIA driver is installed: {error}") from error
    if status := cuda.cuInit(0):
        raise CudaError(f"the NVIDIA driver found no usable GPU (CUDA error {status})")
    return cuda


def failure(name: str, status: int) -> CudaError:
    text = ctypes.c_char_p()
    library().cuGetErrorString(status, ctypes.byref(text))
    return CudaError(f"{name}: {(text.value or b'unknown error').decode()} (CUDA error {status})")


def call(name: str, *arguments: object) -> None:
    if status := getattr(library(), name)(*arguments):
        raise failure(name, status)


def query(name: str, *arguments: object) -> int:
    """Calls a function that returns an int through its first argument."""
    value = ctypes.c_int()
    call(name, ctypes.byref(value), *arguments)
    return value.value


def create(name: str, *arguments: object) -> ctypes.c_void_p:
    """Calls a function that returns a handle through its first argument."""
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


def version() -> str:
    """The newest CUDA that the driver runs, such as 13.0."""
    number = query("cuDriverGetVersion")
    return f"{number // 1000}.{number % 1000 // 10}"


def device_count() -> int:
    try:
        return query("cuDeviceGetCount")
    except CudaError:
        return 0


def device_attribute(index: int, attribute: Attribute) -> int:
    return query("cuDeviceGetAttribute", int(attribute), query("cuDeviceGet", index))


def device_name(index: int) -> str:
    name = ctypes.create_string_buffer(256)
    call("cuDeviceGetName", name, len(name), query("cuDeviceGet", index))
    return name.value.decode()


def device_uuid(index: int) -> str:
    raw = ctypes.create_string_buffer(16)
    call("cuDeviceGetUuid_v2", raw, query("cuDeviceGet", index))
    return f"GPU-{uuid.UUID(bytes=raw.raw)}"


@functools.cache
def primary_context(index: int) -> ctypes.c_void_p:
    """The context that torch uses for the device."""
    return create("cuDevicePrimaryCtxRetain", query("cuDeviceGet", index))


class on_device:  # named as it reads in a `with`; a class, because a generator costs a microsecond each time
    """Makes the context that torch uses for a device current in this thread, and then restores the caller's."""

    __slots__ = ("_context",)

    def __init__(self, index: int) -> None:
        self._context = primary_context(index)

    def __enter__(self) -> None:
        call("cuCtxPushCurrent_v2", self._context)

    def __exit__(self, *_: object) -> None:
        call("cuCtxPopCurrent_v2", None)
