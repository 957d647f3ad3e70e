"""The descriptors through which TMA reads and writes tensors."""

import ctypes
import functools
from enum import Enum

from tilebook.kernels.runtime import driver
from tilebook.kernels.sizes import round_up

_SWIZZLE_BY_BYTES = {0: 0, 16: 0, 32: 1, 64: 2, 128: 3}  # CUtensorMapSwizzle
_PROMOTE_TO_256_BYTES = 3  # CUtensorMapL2promotion

UNUSED = bytes(driver.TENSOR_MAP_BYTES)


class Element(Enum):
    """A `CUtensorMapDataType` and its size."""

    FP8 = 0, 1
    FP32 = 7, 4
    BF16 = 9, 2
    INT64 = 5, 8


class Layout:
    """All of a tensor map but the address: planes of dense rows, and the box that is moved at a time.

    All tuples run outermost first, and a stride of 0 stands for a size of 1.
    """

    def __init__(
        self,
        device: int,
        element: Element,
        shape: tuple[int, int, int],
        strides: tuple[int, int],
        box: tuple[int, int],
        swizzled: bool = True,
    ) -> None:
        data_type, size = element.value
        row_bytes = strides[1] * size or round_up(shape[2] * size, 16)
        plane_bytes = strides[0] * size or shape[1] * row_bytes
        self.device, self.data_type = device, data_type
        self.arguments = (
            (ctypes.c_uint64 * 3)(*reversed(shape)),
            (ctypes.c_uint64 * 2)(row_bytes, plane_bytes),
            (ctypes.c_uint32 * 3)(box[1], box[0], 1),
            (ctypes.c_uint32 * 3)(1, 1, 1),
            0,  # not interleaved
            _SWIZZLE_BY_BYTES[box[1] * size if swizzled else 0],
            _PROMOTE_TO_256_BYTES,
            0,  # zeros outside the tensor
        )


layout_of = functools.lru_cache(maxsize=1 << 14)(Layout)
"""Gives equal layouts as one object, so that a weight's maps serve every m."""


# Servers call with the same few buffers again and again, and encoding takes longer than a launch.
@functools.lru_cache(maxsize=1 << 15)
def tensor_map(layout: Layout, address: int) -> bytes:
    return driver.encode_tensor_map(layout.device, layout.data_type, 3, ctypes.c_void_p(address), *layout.arguments)
