"""Checks that every kernel makes of its tensors before a launch, and facts about their device."""

import functools
import os
from collections.abc import Callable, Collection

import torch

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import H100, Gpu
from tilebook.kernels.runtime.devices import device_at

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32, "fp8": torch.float8_e4m3fn}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

VECTOR_BYTES = 16
"""TMA and vector loads need addresses and strides that are multiples of this."""


def dtype_name(dtype: torch.dtype) -> str:
    return DTYPE_NAMES.get(dtype, str(dtype))


def gpu_of(device: torch.device) -> Gpu:
    """In Triton's interpreter the CPU plays an H100."""
    return H100 if device.type == "cpu" else device_at(device.index).gpu


def stream_getter(device: torch.device) -> Callable[[], int]:
    """A function that gives the device's current stream."""
    # The public call builds a Stream object, which takes longer than a launch. Inductor uses this one too.
    return functools.partial(torch._C._cuda_getCurrentRawStream, device.index)


def plane_strides(tensor: torch.Tensor) -> tuple[int, int, int]:
    """The strides of a matrix or a stack of them, by plane, row and column.

    torch leaves the stride of a dimension of size 1 arbitrary. Here it is 0, which passes every test of alignment.
    """
    strides = [stride if size > 1 else 0 for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]
    return strides[0] if len(strides) == 3 else 0, strides[-2], strides[-1]


def check_device(name: str, tensor: torch.Tensor) -> torch.device:
    """The device of a call's first tensor, which all the others must share."""
    _check_is_tensor(name, tensor)
    if not (tensor.is_cuda or (tensor.is_cpu and os.environ.get("TRITON_INTERPRET") == "1")):
        raise InputError(name, f"must be on a CUDA device, not {tensor.device} (TRITON_INTERPRET=1 allows the CPU)")
    return tensor.device


def check_tensor(
    name: str,
    tensor: torch.Tensor,
    device: torch.device,
    dtypes: Collection[torch.dtype],
    shape: tuple[int, ...] | None = None,
) -> None:
    _check_is_tensor(name, tensor)
    if tensor.dtype not in dtypes:
        raise InputError(name, f"must be {' or '.join(map(str, dtypes))}, not {tensor.dtype}")
    if tensor.device != device:
        raise InputError(name, f"is on {tensor.device}, but the first tensor is on {device}")
    if shape is not None and tensor.shape != shape:
        raise InputError(name, f"must have the shape {list(shape)}, not {list(tensor.shape)}")


def check_vector_rows(name: str, tensor: torch.Tensor) -> None:
    """Rows must be dense, start on 16 bytes, and not overlap."""
    if tensor.numel() == 0:
        return
    *outer, inner = tensor.stride()
    if inner != 1:
        raise InputError(name, f"its last dimension must have stride 1, not {inner}")
    if tensor.data_ptr() % VECTOR_BYTES:
        raise InputError(name, f"its address must be a multiple of {VECTOR_BYTES} bytes")
    for size, stride in zip(tensor.shape, outer, strict=False):
        if size > 1 and (stride < tensor.shape[-1] or stride * tensor.itemsize % VECTOR_BYTES):
            raise InputError(
                name, f"its rows must not overlap and must start on {VECTOR_BYTES} bytes, but its strides are {outer}"
            )


def _check_is_tensor(name: str, value: object) -> None:
    if not isinstance(value, torch.Tensor):
        raise InputError(name, f"must be a tensor, not {type(value).__name__}")
